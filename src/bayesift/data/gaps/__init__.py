"""Missing cells as unknowns: where they are, and how the columns go together."""
