"""Sampling the models, their coefficients and the missing cells together."""
