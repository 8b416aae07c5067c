"""Finding the row of column names below any titles and comments."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from statistics import median_high

from bayesift.data.names import listing
from bayesift.data.values import cells
from bayesift.errors import InputError
from bayesift.messages import Message, say

Cells = Sequence[str]
"""The text of one row."""

_COLUMNS_JUDGED = 200


def is_comment(text: str) -> bool:
    return text.startswith(("#", "//", "!", "%", "* ", "/*", "-- "))


def find_header(rows: Sequence[Cells]) -> int:
    """Which of a file's first rows names the columns: the fullest row of words above the numbers."""
    trimmed = {k: [cell.strip() for cell in row[:_COLUMNS_JUDGED]] for k, row in enumerate(rows)}
    trimmed = {k: row for k, row in trimmed.items() if any(row) or any(rows[k][_COLUMNS_JUDGED:])}
    if not trimmed:
        raise InputError("It is empty.")
    comments = list(takewhile(lambda k: is_comment(trimmed[k][0]), trimmed))
    rest = list(trimmed)[len(comments) :]
    if not rest:
        return comments[0]
    body = [trimmed[k] for k in rest[len(rest) // 2 :]]
    width = median_high(sum(map(bool, row)) for row in body)
    numeric = _numeric_columns(body)

    def words(row: Cells) -> int:
        """How many of the numeric columns hold words in this row; 0 if any holds a number."""
        present = [cell for k, cell in enumerate(row) if k in numeric and not _is_blank(cell)]
        worded = sum(not cells.is_measurement(cell) for cell in present)
        return worded if worded > len(present) / 2 and not any(map(cells.is_number, present)) else 0

    wide = [k for k in rest if sum(map(bool, trimmed[k])) > width / 2] or rest
    header = wide[0]
    if comments and not words(trimmed[header]) and words(trimmed[comments[-1]]):
        return comments[-1]  # The header itself starts like a comment, as "# of nodes" does.
    for k in wide[1:]:
        if not words(trimmed[k]):
            break
        gain = len(set(trimmed[k]) - {""}) - len(set(trimmed[header]) - {""})
        if gain > 0 or (gain == 0 and any(gap not in trimmed for gap in range(header, k))):
            header = k
    below = next((k for k in trimmed if k > header), None)
    if below is not None and words(trimmed[below]) > 1:
        raise InputError(
            "Row {row} holds words ({examples}) where the rows below it hold numbers, like a row of units or a "
            "second header. Keep one row of column names.",
            row=below + 1,
            examples=listing([cell for cell in trimmed[below] if not _is_blank(cell)], 3),
        )
    return header


def _is_blank(cell: str) -> bool:
    return cells.is_missing(cell) or cells.is_unknown(cell)


def _numeric_columns(rows: Sequence[Cells]) -> set[int]:
    votes: Counter[int] = Counter()
    for row in rows:
        votes.update({k: 1 if cells.is_number(cell) else -1 for k, cell in enumerate(row) if not _is_blank(cell)})
    return {k for k, vote in votes.items() if vote > 0}


def skipped(above: Sequence[Cells]) -> list[Message]:
    """A note on the rows above the header, if any holds something."""
    titles = [next(filter(str.strip, row)).strip() for row in above if any(map(str.strip, row))]
    return [say("Skipped what stands above the column names: {titles}.", titles=listing(titles, 3))] if titles else []
