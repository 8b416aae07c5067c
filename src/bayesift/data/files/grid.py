"""From a grid of text cells to a frame of typed columns, a batch of rows at a time whatever the width."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, islice
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bayesift.arrays import Floats
from bayesift.data.files.header import Row
from bayesift.data.values import cells, columns
from bayesift.data.values.cells import Mark

_PLAIN_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_EXACT = 2.0**53
_LONG_CODE = r"^\d{16,}$"
_CELLS_JUDGED = 5000
_NARROW = 2000


class Batch(NamedTuple):
    """The cells of some whole rows, with null for a missing one: row after row ("C") or column after column."""

    cells: pa.Array
    order: Literal["C", "F"]


Batches = Callable[[], Iterable[Batch]]
"""Gives a table's batches, and may be called twice."""


def _trimmed(texts: pa.Array) -> pa.Array:
    texts = pc.utf8_trim_whitespace(texts)
    return pc.if_else(pc.is_in(texts, pa.array(sorted(cells.MISSING))), None, texts)


def flatten(rows: Iterable[Row]) -> Batch:
    """Rows of equal length as one batch."""
    return Batch(_trimmed(pa.array(list(chain.from_iterable(rows)), pa.string())), "C")


class Grid:
    """A table's cells, sorted into numbers and text. The file's bytes can be let go before the frame is made."""

    def __init__(self, names: Sequence[str], batches: Batches, sample: Sequence[Row], usual: Mark | None) -> None:
        """`sample` is the first rows, and `usual` the decimal mark to assume if no cell proves one."""
        self.names, self.usual = list(names), usual
        self.marks = cells.decimal_marks(cell.strip() for cell in islice(chain.from_iterable(sample), _CELLS_JUDGED))
        mark = usual if not self.marks else next(iter(self.marks)) if len(self.marks) == 1 else None
        self.is_text = np.zeros(len(names), dtype=bool)
        self.numbers, self.texts = _read(batches, self.is_text, mark)
        text_found_late = len({part.shape[1] for part in self.numbers}) > 1
        if text_found_late:
            del self.numbers, self.texts
            self.numbers, self.texts = _read(batches, self.is_text, mark)

    def into_frame(self) -> pd.DataFrame:
        """The typed table. The grid is used up."""
        block = np.empty((len(self.names) - self.is_text.sum(), sum(map(len, self.numbers))))
        done = 0
        while self.numbers:
            part = self.numbers.pop(0)
            block[:, done : done + len(part)] = part.T
            done += len(part)
        parts = _numeric_frames(block, np.flatnonzero(~self.is_text))
        if self.is_text.any():
            texts = pa.chunked_array(self.texts, pa.string())
            parts.append(_text_frame(texts, np.flatnonzero(self.is_text), self.names, self.marks, self.usual))
        pa.default_memory_pool().release_unused()
        frame = pd.concat(parts, axis=1)
        return frame.iloc[:, np.argsort(frame.columns.to_numpy())].set_axis(self.names, axis=1)


def _read(batches: Batches, is_text: NDArray[np.bool_], mark: Mark | None) -> tuple[list[Floats], list[pa.Array]]:
    """Each batch's numbers (rows by columns) and its other cells. Marks in `is_text` the columns found to be text."""
    numbers, texts = [], []
    for batch, order in batches():
        rows = len(batch) // len(is_text)
        spread = np.tile if order == "C" else np.repeat
        while True:
            values, failed = _cast(batch.filter(spread(~is_text, rows)) if is_text.any() else batch, mark)
            if values is not None:
                break
            is_text[np.flatnonzero(~is_text)[failed.reshape(rows, -1, order=order).any(axis=0)]] = True
        numbers.append(values.reshape(rows, len(is_text) - is_text.sum(), order=order))
        steps = (len(is_text), 1) if order == "C" else (1, rows)
        texts.append(batch.take(np.add.outer(np.arange(rows) * steps[0], np.flatnonzero(is_text) * steps[1]).ravel()))
    return numbers, texts


def _cast(texts: pa.Array, mark: Mark | None) -> tuple[Floats | None, NDArray[np.bool_]]:
    """The cells as numbers or, if some are not plain numbers, which those are."""

    def matching(pattern: str, if_missing: bool) -> NDArray[np.bool_]:
        return pc.match_substring_regex(texts, pattern).fill_null(if_missing).to_numpy(zero_copy_only=False)

    if mark != ".":
        texts = pc.replace_substring(_trimmed(texts), ".", "!")
    if mark == ",":
        texts = pc.replace_substring(texts, ",", ".")
    for _ in range(2):
        try:
            values = texts.cast(pa.float64()).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            texts = _trimmed(texts)
            if (failed := ~matching(_PLAIN_NUMBER, True)).any():
                return None, failed
        else:
            if (values >= _EXACT).any() and (codes := matching(_LONG_CODE, False)).any():
                return None, codes
            return values, np.empty(0, dtype=bool)
    return None, np.ones(len(texts), dtype=bool)


def _numeric_frames(block: Floats, positions: NDArray[np.intp]) -> list[pd.DataFrame]:
    """Columns labelled by position. Whole numbers become integers, except in a wide table, which stays one block."""
    maybe = np.flatnonzero((block[:, :20] == np.round(block[:, :20])).all(axis=1))
    whole = np.zeros(len(block), dtype=bool)
    if len(block) <= _NARROW:
        whole[maybe] = [((block[k] == np.round(block[k])) & (np.abs(block[k]) < _EXACT)).all() for k in maybe]
    if not whole.any():
        return [pd.DataFrame(block.T, columns=positions, copy=False)]
    return [
        pd.DataFrame(block[~whole].T, columns=positions[~whole], copy=False),
        pd.DataFrame(block[whole].astype(np.int64).T, columns=positions[whole], copy=False),
    ]


def _text_frame(
    texts: pa.ChunkedArray,
    positions: NDArray[np.intp],
    names: Sequence[str],
    marks: dict[Mark, str],
    usual: Mark | None,
) -> pd.DataFrame:
    """The columns that are not plain numbers. Those that are numbers after all, or true and false, become so."""
    rows = len(texts) // len(positions)
    order = np.arange(len(texts)).reshape(rows, len(positions)).T.ravel()
    by_column = _trimmed(texts.cast(pa.large_string()).take(order))
    found, numeric = {}, {}
    for k, position in enumerate(positions.tolist()):
        text = by_column.slice(k * rows, rows)
        found[position] = column = pd.Series(text, dtype="str", name=names[position])
        first = [cells.label(cell) for cell in text.drop_null().slice(0, 20).to_pylist()]
        if all(cell in cells.DASHES or cells.is_number(cell) for cell in first):
            spelt, _ = columns.spellings(column)
            if columns.kind_of_text(spelt) == "number" and not any(re.match(_LONG_CODE, t) for t in spelt.levels):
                numeric[position] = spelt
                marks = marks | cells.decimal_marks(spelt.levels)
        elif first[0].casefold() in cells.TRUTH:
            lower = column.str.lower()
            if lower.dropna().isin(list(cells.TRUTH)).all():
                found[position] = (lower == "true").astype("boolean").mask(lower.isna())
    for position, spelt in numeric.items():
        mark = next(iter(marks)) if len(marks) == 1 else None
        if not marks and not any("," in text for text in spelt.levels):
            mark = usual
        if len(cells.decimal_marks(spelt.levels)) < 2:
            found[position] = pd.Series(columns.parse(found[position], spelt, mark))
    return pd.DataFrame(found, copy=False)
