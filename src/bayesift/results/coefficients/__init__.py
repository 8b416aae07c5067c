"""The posterior of the coefficients: its distributions, draws from it, and tables of effects."""
