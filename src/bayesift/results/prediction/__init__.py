"""Predictions and survival curves for new rows, with their bands."""
