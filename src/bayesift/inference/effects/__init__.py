"""What the draws of the coefficients say about each term and each variable."""
