"""The release. It has a module of its own so that any layer can read it without importing the public names."""

__version__ = "0.3.0"
