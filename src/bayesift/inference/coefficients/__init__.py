"""The posterior of the coefficients: the normal distribution at each mode or, where that misleads, a Markov chain."""
