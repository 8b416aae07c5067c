"""Writing files without ever leaving half of one, or overwriting an input."""

from __future__ import annotations

import io
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from bayesift.errors import InputError
from bayesift.messages import printable, quote, say

if TYPE_CHECKING:
    import pandas as pd

_TABLES_READ: set[Path] = set()
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_SIGNED_NUMBER = re.compile(r"[+-]\d*\.?\d+(?:[eE][+-]?\d+)?")


def _refusal(path: str | os.PathLike[str], reason: object) -> InputError:
    return InputError("Cannot write '{path}': {reason}. Choose another path.", path=printable(path), reason=reason)


def _target(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def protect(path: str | os.PathLike[str]) -> None:
    """Remember a table that has been read, so that no report or saved fit ever takes its place."""
    _TABLES_READ.add(_target(path))


def check_writable(path: str | os.PathLike[str], inputs: Iterable[object] = ()) -> None:
    """Refuse a path that cannot be written, or is a table that was read, or is among `inputs`."""
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise InputError("{@path} must be the name of a file, not {given}.", given=quote(path))
    try:
        target = _target(path)
        for source in inputs:
            if isinstance(source, str | os.PathLike):
                other = _target(source)
                if other == target or (target.exists() and other.exists() and target.samefile(other)):
                    raise _refusal(
                        path, say("that would overwrite '{source}', which this analysis uses", source=source)
                    )
        if target in _TABLES_READ and target.exists():
            raise _refusal(path, "that would overwrite a table that has been read as input")
        if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
            raise _refusal(path, "it is a folder")
        if target.exists() and not target.is_file():
            raise _refusal(path, "it is not an ordinary file")
        if not target.parent.is_dir():
            raise _refusal(path, say("there is no folder '{folder}'", folder=Path(path).parent))
        if target.exists() and not os.access(target, os.W_OK):
            raise _refusal(path, "the file is read-only")
        tempfile.TemporaryFile(dir=target.parent).close()
    except OSError as error:
        raise _refusal(path, error.strerror) from error


@contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only once it is complete.

    The content is gathered in memory, so a process that is killed while it works leaves nothing on the disk. One that
    is killed in the last moment leaves a draft in plain view, with a name that says what it is.
    """
    check_writable(path)
    target = _target(path)
    draft = target.with_name(f"{target.name[:50]}.{secrets.token_hex(4)}.partial")
    try:
        yield (content := io.BytesIO())
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(content.getbuffer())
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise _refusal(path, error.strerror or error) from error
    finally:
        draft.unlink(missing_ok=True)


def defuse(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run. A tuple of terms is joined by " + "."""
    if isinstance(cell, tuple | list):
        cell = " + ".join(map(str, cell))
    if isinstance(cell, str) and _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell


def to_csv(frame: pd.DataFrame, index: bool = True, float_format: str | None = None) -> str:
    """The frame as CSV in which no name or cell is a spreadsheet formula."""
    safe = frame.reset_index(allow_duplicates=True) if index else frame.copy(deep=False)
    for position, dtype in enumerate(safe.dtypes):
        if dtype.kind not in "biufmM":
            safe.isetitem(position, safe.iloc[:, position].astype(object).map(defuse))
    header = [defuse(name) for name in safe.columns]
    return safe.to_csv(index=False, header=header, float_format=float_format, lineterminator="\n")
