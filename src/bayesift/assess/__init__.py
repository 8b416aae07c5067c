"""How far a result can be trusted: validation, diagnostics, sensitivity and comparison."""
