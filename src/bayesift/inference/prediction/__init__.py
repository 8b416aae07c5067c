"""The one route from rows to draws of their predictions, and the summaries of those draws."""
