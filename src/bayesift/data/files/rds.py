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
from bayesift.messages import Column, quote

_SECONDS = {"secs": 1, "mins": 60, "hours": 3600, "days": 86_400, "weeks": 604_800}
_PERIOD_SECONDS = {"year": 31_557_600, "month": 2_629_800, "day": 86_400, "hour": 3600, "minute": 60}
"""As lubridate converts them, with 365.25 days in a year."""
_PLAIN = {"AsIs", "labelled", "Surv", "glue", "matrix", "array", "numeric", "double", "integer", "logical", "character"}
"""Classes whose values are what is stored."""

Attributes = Mapping[str, Any]


class _Labelled(NamedTuple):
    """A column that haven imported with its value labels."""

    values: Any
    labels: dict[Any, str]


class _Unknown(NamedTuple):
    """An object whose storage may mean anything. That matters only if it is a column."""

    kind: str


class _Constructors(dict[Any, Any]):
    """rdata asks for a constructor for each of an object's classes in turn."""

    def get(self, name: Any, default: Any = None) -> Any:
        return super().get(name, self._other)

    def _other(self, values: Any, attributes: Attributes) -> Any:
        classes = list(attributes["class"])
        if any(name in self for name in classes):
            return NotImplemented
        return values if _PLAIN.issuperset(classes) else _Unknown(classes[0])


def read(path: Path, encoding: str | None) -> pd.DataFrame:
    return parse(content.unpacked(path), encoding)


def parse(data: bytes, encoding: str | None = None) -> pd.DataFrame:
    """From the bytes that R's `serialize` gives."""
    with needing("files", "An R file"):
        import rdata

    constructors = _Constructors(
        {
            "data.frame": _frame,
            "factor": _factor,
            "ts": lambda values, _: values,
            "Date": lambda days, _: Clock(_SECONDS["days"], "1970-01-01").read(_floats(days)),
            "POSIXct": _moments,
            "POSIXlt": _clock_times,
            "difftime": lambda counts, attributes: Clock(_SECONDS[attributes["units"][0]]).read(_floats(counts)),
            **dict.fromkeys(("Duration", "Interval", "Period", "ITime"), _span),
            "integer64": _long_integers,
            "haven_labelled": _with_labels,
        }
    )
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # rdata warns of each class that it reads as its base type.
            frame = rdata.conversion.convert(
                _with_named_labels(rdata.parser.parse_data(data, extension=".rds")),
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


def _with_named_labels(parsed: Any) -> Any:
    """rdata drops the names of a vector of text, and keeps those of a list. So labels of text become lists."""
    from rdata.parser import RObjectType

    for column in parsed.object.value if parsed.object.info.type == RObjectType.VEC else ():
        pairs = column.attributes
        while pairs is not None and pairs.info.type == RObjectType.LIST:
            name, (value, pairs) = (pairs.tag.referenced_object or pairs.tag).value.value, pairs.value
            if name == b"labels" and value.info.type == RObjectType.STR:
                value.info.type = RObjectType.VEC
    return parsed


def _factor(codes: Any, attributes: Attributes) -> pd.Categorical:
    """After `addNA`, R counts the missing values as a level of their own."""
    levels = ["(NA)" if level is None else str(level) for level in attributes["levels"]]
    places = np.nan_to_num(_floats(codes)).clip(min=0).astype(int) - 1
    return pd.Categorical.from_codes(places, pd.Index(levels), ordered="ordered" in attributes["class"])


def _zone(attributes: Attributes) -> str:
    """Without a zone R shows the reader's own, which says nothing of the table."""
    return str(attributes.get("tzone", [""])[0] or "UTC")


def _moments(seconds: Any, attributes: Attributes) -> Any:
    moments = pd.DatetimeIndex(Clock(1, "1970-01-01").read(_floats(seconds)))
    return moments.tz_localize("UTC").tz_convert(_zone(attributes)).array


def _clock_times(parts: Attributes, attributes: Attributes) -> Any:
    year, month, day, hour, minute, second = (
        _floats(parts[name]) for name in ["year", "mon", "mday", "hour", "min", "sec"]
    )
    months = Clock(_PERIOD_SECONDS["month"], "1900-01", months=1).read(12 * year + month)
    local = pd.DatetimeIndex(months + Clock(1).read(((24 * (day - 1) + hour) * 60 + minute) * 60 + second))
    return local.tz_localize(_zone(attributes), _floats(parts["isdst"]) > 0, "shift_forward").array


def _span(seconds: Any, attributes: Attributes) -> np.ndarray:
    """A period keeps its larger units in attributes."""
    larger = (length * _floats(attributes[unit]) for unit, length in _PERIOD_SECONDS.items() if unit in attributes)
    return Clock(1).read(sum(larger, _floats(seconds)))


def _long_integers(storage: Any, _: Attributes) -> Any:
    """bit64 keeps each in the bits of a double, and the least of them means missing."""
    values = np.array(storage, np.float64).view(np.int64)
    return pd.arrays.IntegerArray(values, values == np.iinfo(np.int64).min)


def _with_labels(values: Any, attributes: Attributes) -> _Labelled:
    """The values that SPSS declares missing are missing."""
    column, labels = pd.Series(values if values.dtype.kind in "UO" else _floats(values)), attributes.get("labels")
    is_missing = column.isin(list(attributes.get("na_values", ())))
    if "na_range" in attributes:
        is_missing |= column.between(*attributes["na_range"])
    if labels is None or isinstance(labels, Mapping):
        meanings = {code: str(label) for label, code in (labels or {}).items()}
    else:
        meanings = dict(zip(labels.values.tolist(), labels[labels.dims[0]].values.tolist(), strict=True))
    return _Labelled(column.mask(is_missing).array, meanings)


def _frame(columns: Attributes, attributes: Attributes) -> pd.DataFrame:
    from rdata.conversion import dataframe_constructor

    plain: dict[str, Any] = {}
    labels = {}
    for name, column in columns.items():
        name = str(name)
        if isinstance(column, _Unknown):
            raise InputError(
                "Column {column} has the R class {kind}, which is not read. Convert it, as with as.numeric or"
                " as.character, or drop it.",
                column=Column(name),
                kind=quote(column.kind),
            )
        if isinstance(column, _Labelled):
            column, labels[name] = column
        if not isinstance(column, pd.api.extensions.ExtensionArray | np.ndarray | list):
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
