"""How far a result can be trusted: assumptions, other priors, rows left out, and comparisons."""
