"""What a file said beyond its cells. It travels with the frame, and with each of its columns, in `attrs`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from bayesift.messages import Message

if TYPE_CHECKING:
    import pandas as pd

_KEY = "bayesift"

Codebook = Mapping[str, Mapping[str, float]]
"""For each labelled column, the code that each label stands for."""


class _Provenance(dict[str, object]):
    """pandas copies `attrs` at every step and writes them to Parquet as JSON.

    So this is shared instead of copied, and passes for an empty dict.
    """

    notes: tuple[Message, ...] = ()
    codebook: Codebook
    name: str | None = None

    def __deepcopy__(self, memo: object) -> _Provenance:
        return self


def file_notes(frame: pd.DataFrame) -> list[Message]:
    """How the frame's file was read."""
    return list(getattr(frame.attrs.get(_KEY), "notes", ()))


def file_name(frame: pd.DataFrame) -> str | None:
    """That of the file that the frame was read from, without its folder."""
    return getattr(frame.attrs.get(_KEY), "name", None)


def codebook(data: pd.DataFrame | pd.Series) -> Codebook:
    return getattr(data.attrs.get(_KEY), "codebook", {})


def annotated(
    frame: pd.DataFrame, notes: Iterable[Message] = (), codes: Codebook | None = None, name: str | None = None
) -> pd.DataFrame:
    """The same table with further notes and labelled codes. The frame that is given does not change."""
    provenance = _Provenance()
    provenance.notes = (*file_notes(frame), *notes)
    provenance.codebook = {**codebook(frame), **(codes or {})}
    provenance.name = name or file_name(frame)
    frame = frame.copy(deep=False)
    frame.attrs = {**frame.attrs, _KEY: provenance}
    return frame
