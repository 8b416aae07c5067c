"""Terms and formulas, and how rows become design columns."""
