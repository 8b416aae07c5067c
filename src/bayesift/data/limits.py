"""The largest input that is accepted. Anything larger is refused before memory is taken for it."""

from bayesift.errors import InputError

ROWS = 50_000_000
COLUMNS = 1_000_000
"""Of a table, and of the design matrix."""
CELLS = 1_000_000_000
"""Rows times columns of a table."""
BUILT_CELLS = 250_000_000
"""Rows times the design columns made from factors, splines and interactions."""
LEVELS = 1_000
"""Of one factor, and the design columns of one term."""
FORMULA_LENGTH = 100_000
FORMULA_DEPTH = 30
FORMULA_TERMS = 20_000
"""Interactions that one formula may expand to."""
SPLINE_DF = 20
FILE_BYTES = 4 << 30
"""Of a table's file, after unpacking."""
PACKING_RATIO = 200
PACKING_ALLOWANCE = 64 << 20
"""A compressed file may unpack to this many bytes, or to PACKING_RATIO times its size if that is more."""
SAVED_BYTES = 2 << 30
"""Of a saved fit, after unpacking."""


def check(size: int, limit: int, what: str, advice: str) -> None:
    """Refuse a size above its limit. `what` has a {} where the size goes."""
    if size > limit:
        raise InputError(f"{f'{size:,}'.join(what.rsplit('{}', 1))}; the limit is {limit:,}. {advice}")


def check_shape(rows: int, columns: int) -> None:
    """Refuse a table with too many rows, columns or cells."""
    check(rows, ROWS, "The table has {} rows", "Analyse a sample, or merge identical rows and use `weights`.")
    check(columns, COLUMNS, "The table has {} columns", "Keep only the columns that could matter.")
    check(rows * columns, CELLS, "The table has {} cells", "Analyse fewer rows or columns.")
