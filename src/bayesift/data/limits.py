"""The largest input that is accepted. Anything larger is refused before memory is taken for it."""

from bayesift.errors import InputError
from bayesift.messages import Column, say

ROWS = 50_000_000
COLUMNS = 1_000_000
"""Of a table, and of the design matrix."""
CELLS = 1_000_000_000
"""Rows times columns of a table."""
BUILT_CELLS = 250_000_000
"""Rows times the design columns made from factors, splines and interactions."""
LEVELS = 1_000
"""Of one factor, and the design columns of one term."""
LARGEST = 1e100
"""Of a value. Beyond it or its inverse, sums of squares overflow or vanish."""
FORMULA_LENGTH = 100_000
FORMULA_DEPTH = 30
FORMULA_TERMS = 20_000
"""Interactions that one formula may expand to."""
SPLINE_DF = 20
FILE_BYTES = 4 << 30
"""Of a table's file, after unpacking."""
LINE_LENGTH = 1 << 25
SHEET_CELLS = 30_000_000
"""Of the rectangle that a workbook's sheet spans."""
PACKING_RATIO = 200
PACKING_ALLOWANCE = 64 << 20
"""A compressed file may unpack to this many bytes, or to PACKING_RATIO times its size if that is more."""
SAVED_BYTES = 2 << 30
"""Of a saved fit, after unpacking."""


def check(size: int, limit: int, what: str, advice: str, about: str | None = None, **facts: object) -> None:
    """Refuse a size above its limit. `what` and `advice` are templates, and `what` has a {} where the size goes."""
    if size > limit:
        raise InputError(
            "{what}; the limit is {limit:,}. {advice}",
            about=about,
            what=say(what.replace("{}", "{size:,}"), about=None, size=size, **facts),
            limit=limit,
            advice=say(advice, about=None, **facts),
        )


def check_shape(rows: int, columns: int) -> None:
    """Refuse a table with too many rows, columns or cells."""
    check(rows, ROWS, "The table has {} rows", "Analyse a sample, or merge identical rows and use {@weights}.")
    check(columns, COLUMNS, "The table has {} columns", "Keep only the columns that could matter.")
    check(rows * columns, CELLS, "The table has {} cells", "Analyse fewer rows or columns.")


def check_levels(name: str, levels: int) -> None:
    advice = "Merge them into fewer, or leave the column out with {@exclude}; in a Cox model it could be {@strata}."
    check(levels, LEVELS, "Column {column} has {} levels", advice, column=Column(name))


def check_unpacked(size: int, packed: int) -> None:
    """Refuse compressed content that is too large, or that swells as no real table does."""
    limit = min(FILE_BYTES, max(PACKING_ALLOWANCE, PACKING_RATIO * packed))
    check(size, limit, "It unpacks to {} bytes or more", "If it is a real table, save it without compression.")
