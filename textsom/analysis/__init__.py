"""Row selections, named groups, and statistical profiles that compare two selections."""
