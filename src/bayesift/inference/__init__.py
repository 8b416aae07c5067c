"""From the posterior over models to effects, predictions and their bands."""
