"""The package version, in a module that every layer can import without a cycle."""

__version__ = "0.1.0"
