"""The saved-file format: a zip of one JSON document and the .npy arrays that it points to. Nothing is pickled."""

from __future__ import annotations

import io
import json
import math
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
from cattrs.errors import CattrsError

from bayesift.data import limits
from bayesift.data.files.output import atomic
from bayesift.data.saved import DesignSizes
from bayesift.errors import InputError
from bayesift.messages import Member
from bayesift.storage import codec, migrations
from bayesift.storage.contents import SavedDecision, SavedPosterior
from bayesift.storage.private import PrivateDecision, PrivatePosterior
from bayesift.storage.sharing import check_shareable
from bayesift.version import __version__

SavedResult = SavedPosterior | SavedDecision | PrivatePosterior | PrivateDecision

FORMAT = 3
MAX_DOCUMENT_BYTES = limits.SAVED_BYTES // 8
"""JSON takes many times its own size once it is parsed."""

_DOCUMENT_RATIO = 40
_DOCUMENT = "bayesift.json"
_ARRAY = "$array"
_KINDS: dict[str, type[SavedResult]] = {
    "posterior": SavedPosterior,
    "decision": SavedDecision,
    "private posterior": PrivatePosterior,
    "private decision": PrivateDecision,
}
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(ValueError, TypeError, LookupError, AttributeError, ArithmeticError, SyntaxError, CattrsError),
)


def write(path: str | os.PathLike[str], saved: SavedResult) -> None:
    """The file appears only once it is complete."""
    members: dict[str, bytes] = {}
    is_private = isinstance(saved, PrivatePosterior | PrivateDecision)
    if not is_private:
        check_shareable(codec.classes_in(saved))
    # A design can be nearly all zeros, and would pack more tightly than a file is allowed to.
    packing = zipfile.ZIP_STORED if is_private else zipfile.ZIP_DEFLATED

    def set_aside(value: np.ndarray | np.generic) -> object:
        if isinstance(value, np.generic):
            return value.item()
        name, buffer = f"arrays/{len(members)}.npy", io.BytesIO()
        np.lib.format.write_array(buffer, np.array(value, order="C"), version=(1, 0), allow_pickle=False)
        members[name] = buffer.getvalue()
        return {_ARRAY: name}

    kind = next(name for name, known in _KINDS.items() if isinstance(saved, known))
    document = {"format": FORMAT, "written_by": __version__, "kind": kind, "content": codec.encode(saved)}
    text = json.dumps(document, default=set_aside).encode()
    _check_size(path, len(text), len(text) + sum(map(len, members.values())))
    with atomic(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, member in {_DOCUMENT: text, **members}.items():
            archive.writestr(zipfile.ZipInfo(name), member, packing, compresslevel=1)


@contextmanager
def reading(path: str | os.PathLike[str]) -> Iterator[SavedResult]:
    """What a file holds, in today's format. Whatever its damage raises, here or in the block, is one InputError."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(
            "{load} takes the path of a saved fit, not a {kind}.", load=Member("load"), kind=type(path).__name__
        )
    try:
        file = open(os.path.expanduser(path), "rb")  # noqa: SIM115
    except OSError as error:
        raise InputError("Cannot open {path}: {reason}.", path=repr(os.fspath(path)), reason=error.strerror) from None
    try:
        with file:
            document = _read(file, path)
        kind = document["kind"]
        saved = codec.decode(migrations.upgrade(document["content"], kind, document["format"]), _KINDS[kind])
        codec.check(saved, DesignSizes(len(saved.record.terms.names), len(saved.record.terms.columns)))
        yield saved
    except _Refused:
        raise
    except _DAMAGE as error:
        raise InputError(
            "{path} is damaged, or is not a fit saved by bayesift. "
            "Copy the file again, or repeat the analysis and save it.",
            path=repr(os.fspath(path)),
        ) from error


class _Refused(InputError):
    """The file may be sound, and the message says why it is not opened."""


def _check_size(path: str | os.PathLike[str], document: int, total: int) -> None:
    for size, limit in ((total, limits.SAVED_BYTES), (document, MAX_DOCUMENT_BYTES)):
        if size > limit:
            raise _Refused(
                "{path} needs {size:,} MB unpacked, over the limit of {limit:,} MB for a saved fit.",
                path=repr(os.fspath(path)),
                size=size >> 20,
                limit=limit >> 20,
            )


def _read(file: IO[bytes], path: str | os.PathLike[str]) -> dict[str, Any]:
    with zipfile.ZipFile(file) as archive:
        unread = {member.filename: member for member in archive.infolist()}
        unpacked = sum(member.file_size for member in unread.values())
        _check_size(path, unread[_DOCUMENT].file_size, unpacked)
        packed = os.fstat(file.fileno()).st_size
        too_tight = unpacked > max(limits.PACKING_ALLOWANCE, limits.PACKING_RATIO * packed)
        if too_tight or unread[_DOCUMENT].file_size > max(limits.PACKING_ALLOWANCE // 4, _DOCUMENT_RATIO * packed):
            raise ValueError("packed more tightly than any fit")

        def take(name: str) -> bytes:
            # Each member is read once and no further than its declared size, so the size check holds.
            member = unread.pop(name)
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError("unknown compression")
            with archive.open(member) as stream:
                return stream.read(member.file_size)

        def fetch(node: dict[str, object]) -> object:
            name = node.get(_ARRAY)
            return _parse_array(take(name)) if isinstance(name, str) and name in unread else node

        document = json.loads(take(_DOCUMENT), object_hook=fetch)
    if document["format"] > FORMAT:
        raise _Refused(
            "{path} was saved by a newer bayesift ({writer}, file format {format}); this is {version}. Upgrade bayesift"
            " to open it.",
            path=repr(os.fspath(path)),
            writer=repr(document["written_by"]),
            format=document["format"],
            version=__version__,
        )
    return document


def _parse_array(member: bytes) -> np.ndarray:
    """Unlike `np.load`, this takes no more memory than the member holds, whatever its header claims."""
    stream = io.BytesIO(member)
    np.lib.format.read_magic(stream)
    shape, fortran, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.kind not in "biuf" or fortran:
        raise ValueError("not a plain array of numbers")
    return np.frombuffer(member, dtype, math.prod(shape), stream.tell()).reshape(shape).copy()
