"""A decision in words and pictures."""
