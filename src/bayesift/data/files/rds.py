"""A data frame that R saved with saveRDS. The file is parsed as data, and nothing in it is run."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesift.data.files import content
from bayesift.data.files.statistical import Clock, labelled
from bayesift.errors import InputError, needing

_SECONDS = {"secs": 1, "mins": 60, "hours": 3600, "days": 86_400, "weeks": 604_800}


class _Labelled(NamedTuple):
    """A column that haven imported with its value labels."""

    values: Any
    labels: dict[Any, str]


def read(path: Path, encoding: str | None) -> pd.DataFrame:
    with needing("files", "An R file"):
        import rdata

    constructors: dict[Any, Any] = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        "data.frame": _frame,
        "Date": lambda days, _: Clock(_SECONDS["days"], "1970-01-01").read(_floats(days)),
        "POSIXct": lambda seconds, _: Clock(1, "1970-01-01").read(_floats(seconds)),
        "difftime": lambda counts, attributes: Clock(_SECONDS[attributes["units"][0]]).read(_floats(counts)),
        "haven_labelled": _with_labels,
    }
    data = content.unpacked(path)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # rdata warns of each class that it reads as its base type.
            frame = rdata.conversion.convert(
                rdata.parser.parse_data(data, extension=".rds"),
                constructors,
                default_encoding=encoding,
                force_default_encoding=encoding is not None,
            )
    except InputError:
        raise
    except Exception as error:  # rdata has no error class of its own.
        raise InputError(
            "It is damaged, or not a data frame from saveRDS ({error}). Save it again.", error=str(error)[:100]
        ) from error
    if not isinstance(frame, pd.DataFrame):
        raise InputError("It holds an R object that is not a data frame. Save it with saveRDS(as.data.frame(x), file).")
    return frame


def _floats(values: Any) -> np.ndarray:
    return np.ma.filled(np.ma.asarray(values).astype(float), np.nan)


def _with_labels(values: Any, attributes: Mapping[str, Any]) -> _Labelled:
    labels = attributes.get("labels")
    if labels is None:
        return _Labelled(values, {})
    return _Labelled(values, dict(zip(labels.values.tolist(), labels[labels.dims[0]].values.tolist(), strict=True)))


def _frame(columns: Mapping[str, Any], attributes: Mapping[str, Any]) -> pd.DataFrame:
    from rdata.conversion import dataframe_constructor

    plain: dict[str, Any] = {}
    labels = {}
    for name, column in columns.items():
        name = str(name)
        if isinstance(column, _Labelled):
            column, labels[name] = column
        if not isinstance(column, pd.Categorical | np.ndarray | list):
            column = np.asarray(column)
        if isinstance(column, np.ndarray) and column.ndim == 2:
            # A matrix, as scale() and Surv() leave, gives one column for each of its own.
            names = [name] if column.shape[1] == 1 else [f"{name}.{k + 1}" for k in range(column.shape[1])]
            plain.update(zip(names, column.T, strict=True))
        elif isinstance(column, np.ndarray) and column.dtype.kind == "m":
            plain[name] = pd.array(column)  # rdata would take a bare array of durations for integers.
        else:
            plain[name] = column
    return labelled(dataframe_constructor(plain, attributes).reset_index(drop=True), labels)
