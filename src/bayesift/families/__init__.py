"""All that is particular to a kind of regression. Start at `family.py`."""
