"""Parquet files."""

from __future__ import annotations

from pathlib import Path

import pandas as pd
import pyarrow.parquet

from bayesift.data import limits
from bayesift.errors import InputError


def read(path: Path) -> pd.DataFrame:
    """The table, with any named index that pandas stored as ordinary columns."""
    with path.open("rb") as file:
        try:
            table = pyarrow.parquet.ParquetFile(file)
            facts = table.metadata
            limits.check_shape(facts.num_rows, facts.num_columns)
            size = sum(facts.row_group(k).total_byte_size for k in range(facts.num_row_groups))
            limits.check_unpacked(size, path.stat().st_size)
            frame = table.read().to_pandas()
        except pyarrow.ArrowException as error:
            raise InputError("It is damaged, or not a Parquet file ({error}). Save it again.", error=error) from error
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(named) if named else frame
