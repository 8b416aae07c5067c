"""What a column's cells hold: numbers, levels, dates or identifiers."""
