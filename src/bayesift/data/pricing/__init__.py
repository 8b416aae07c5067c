"""Price lists, and what a model costs."""
