"""Results in words and pictures: one document model for the terminal, notebook, report and app."""
