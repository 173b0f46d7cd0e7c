"""The explorer: a JSON API over a collection or a study, and its browser client."""
