"""Figures for a posterior, and the style that every figure of the package shares."""
