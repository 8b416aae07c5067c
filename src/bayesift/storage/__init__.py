"""Saved results: one codec, and the migrations from earlier formats."""
