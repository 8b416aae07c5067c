"""Expected utility: what a model's calls earn on rows that it has not seen, less what it costs."""
