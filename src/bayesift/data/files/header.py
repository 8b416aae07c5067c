"""Finding the row of column names below any titles."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from statistics import median_high

from bayesift.data.names import listing
from bayesift.data.values import cells
from bayesift.errors import InputError

Row = Sequence[str]

_COLUMNS_JUDGED = 200
_BLANK = cells.MISSING | cells.DASHES


def find_header(rows: Sequence[Row]) -> int:
    """Which of a file's first rows names the columns: the fullest row of words above the numbers."""
    trimmed = {k: [cell.strip() for cell in row[:_COLUMNS_JUDGED]] for k, row in enumerate(rows)}
    trimmed = {k: row for k, row in trimmed.items() if any(row) or any(rows[k][_COLUMNS_JUDGED:])}
    if not trimmed:
        raise InputError("it is empty")
    body = list(trimmed.values())[len(trimmed) // 2 :]
    width = median_high(sum(map(bool, row)) for row in body)
    votes: Counter[int] = Counter()
    for row in body:
        votes.update({k: 1 if cells.is_number(cell) else -1 for k, cell in enumerate(row) if cell not in cells.MISSING})
    numeric = {k for k, vote in votes.items() if vote > 0}

    def words(row: Row) -> int:
        """How many of the numeric columns hold words in this row; 0 if any holds a number."""
        present = [cell for k, cell in enumerate(row) if k in numeric and cell not in _BLANK]
        worded = sum(not cells.is_measurement(cell) for cell in present)
        return worded if worded > len(present) / 2 and not any(map(cells.is_number, present)) else 0

    wide = [k for k, row in trimmed.items() if sum(map(bool, row)) > width / 2] or list(trimmed)
    header = wide[0]
    for k in wide[1:]:
        if not words(trimmed[k]):
            break
        gain = len(set(trimmed[k]) - {""}) - len(set(trimmed[header]) - {""})
        if gain > 0 or (gain == 0 and any(gap not in trimmed for gap in range(header, k))):
            header = k
    below = next((k for k in trimmed if k > header), None)
    if below is not None and words(trimmed[below]) > 1:
        examples = listing([cell for cell in trimmed[below] if cell not in _BLANK], 3)
        raise InputError(
            f"row {below + 1} holds words ({examples}) where the rows below it hold "
            "numbers, like a row of units or a second header. Keep one row of column names"
        )
    return header


def skipped(above: Sequence[Row]) -> list[str]:
    """A note on the rows above the header, if any holds something."""
    titles = [next(filter(str.strip, row)).strip() for row in above if any(map(str.strip, row))]
    return [f"Skipped what stands above the column names: {listing(titles, 3)}."] if titles else []
