"""The search for the set of terms with the highest expected utility."""
