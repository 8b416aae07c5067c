"""From a path or any frame to a pandas frame."""

from __future__ import annotations

import os

import pandas as pd

from bayesift.data import cells


def read_table(data: object, sheet: str | int | None = None) -> pd.DataFrame:
    if isinstance(data, str | os.PathLike):
        return pd.read_csv(data, keep_default_na=False, na_values=list(cells.MISSING))
    if not isinstance(data, pd.DataFrame):
        import narwhals

        data = narwhals.from_native(data, eager_only=True).to_pandas()  # type: ignore[call-overload]
    assert isinstance(data, pd.DataFrame)
    return data.set_axis(data.columns.astype(str), axis=1)
