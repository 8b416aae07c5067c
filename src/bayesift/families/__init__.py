"""Likelihoods and their derivatives."""
