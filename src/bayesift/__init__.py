"""Bayesian variable selection and model averaging for Cox regression and GLMs, with or without costs."""

from bayesift.errors import InputError

__version__ = "0.1.0"

__all__ = ["InputError"]
