"""From a file to its bytes, and from bytes to text."""

from __future__ import annotations

import bz2
import codecs
import gzip
import io
import lzma
import re
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

from bayesift.data import limits
from bayesift.errors import InputError
from bayesift.messages import Message, Setting, quote, say

_OPENERS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZh9": bz2.open, b"\xfd7zXZ": lzma.open}
_CHUNK = 1 << 22
_UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_WINDOWS = ["cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp932", "cp949", "gb18030", "big5"]
_LINES_SAMPLED = 2000


def unpacked(path: Path) -> bytes:
    """The file's bytes, without any compression."""
    advice = "Keep fewer rows or columns, or save it as Parquet."
    limits.check(path.stat().st_size, limits.FILE_BYTES, "It has {} bytes", advice)
    packed = path.read_bytes()
    opener = next((opener for signature, opener in _OPENERS.items() if packed.startswith(signature)), None)
    if opener is None:
        return packed
    source, target = io.BytesIO(packed), io.BytesIO()
    with opener(source) as file:
        while target.write(file.read(_CHUNK)):
            limits.check_unpacked(target.tell(), source.tell())
    return target.getvalue()


def check_encoding(encoding: object) -> None:
    try:
        "a".encode(encoding)  # type: ignore[arg-type]
    except (LookupError, TypeError, ValueError):
        raise InputError(
            "{@encoding} must name a text encoding, such as utf-8, cp1250 or gbk, not {given}.", given=quote(encoding)
        ) from None


def as_utf8(data: bytes, encoding: str | None, notes: list[Message]) -> bytes:
    """The text as UTF-8 without a byte-order mark. Plain ASCII is not copied, since the file may be large."""
    encoding = encoding or encoding_of(data, notes)
    if codecs.lookup(encoding).name == "utf-8" and data.isascii():
        return data
    return data.decode(encoding).removeprefix("\ufeff").encode()


def encoding_of(data: bytes, notes: list[Message]) -> str:
    """The encoding that chardet finds. Anything but Unicode is a guess, and gets a note."""
    import chardet

    sample = _prose(data)
    encoding = chardet.detect(sample, max_bytes=len(sample) + 1, include_encodings=_UNICODE + _WINDOWS)["encoding"]
    if encoding is None:
        raise InputError("It is not text. Save it as CSV (UTF-8), or give it the ending of its format, such as .dta.")
    if codecs.lookup(encoding).name not in _UNICODE:
        notes.append(
            say(
                "The file's text was read as {encoding}, as in {example}. If that is garbled, give {@encoding}.",
                encoding=encoding,
                example=quote(sample.decode(encoding, "replace")[:30]),
            )
        )
    return encoding


def _prose(data: bytes) -> bytes:
    """The distinct cells that are not ASCII. chardet's models are of prose, and a table's digits mislead them."""
    if b"\0" in data[:100]:
        return data
    if data.isascii():
        return b""
    lines = islice((line for line in io.BytesIO(data) if not line.isascii()), _LINES_SAMPLED)
    cells = dict.fromkeys(re.split(rb"[,;\t\r\n]", b"\n".join(lines)))
    return b" ".join(cell for cell in cells if not cell.isascii())


def undecodable() -> InputError:
    return InputError(
        "Its text is in another encoding than was assumed. Name it, as in {example}, or save it as CSV (UTF-8).",
        example=Setting("encoding", "cp1250"),
    )
