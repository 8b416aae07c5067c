"""Checks on the table as a whole: gaps, leaks of the outcome and redundant columns."""
