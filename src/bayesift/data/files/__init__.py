"""One reader for each kind of file, and what they share: finding the header and typing the columns."""

NOTES = "bayesift_notes"
"""The key in a frame's `attrs` for sentences on how its file was read."""
