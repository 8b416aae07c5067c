"""A model as whole points, for use on paper."""
