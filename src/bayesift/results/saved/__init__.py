"""Saved files: the container, and what goes into it."""
