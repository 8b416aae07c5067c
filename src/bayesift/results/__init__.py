"""What an analysis returns: tables, predictions, plots, reports and saved files."""
