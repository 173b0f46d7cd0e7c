"""Collections: the manifest, the build job, updates, and the public `Collection` class."""
