"""The columns that make up the outcome, and their coding."""
