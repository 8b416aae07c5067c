"""One reader for each kind of file, what they share, and the safe writing of results."""
