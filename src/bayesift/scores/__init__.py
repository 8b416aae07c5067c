"""Models in, numbers out: evidence, model priors, costs and utility."""
