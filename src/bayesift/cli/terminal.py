"""Writing to a terminal or a pipe, whatever the text holds and whoever is listening."""

from __future__ import annotations

import io
import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from bayesift.cli.wording import in_options
from bayesift.errors import InputError, InputWarning

BAD_INPUT, INTERRUPTED = 2, 130

# Escape sequences, line rewinds and changes of writing direction would let a name redraw the screen.
_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def prepare() -> None:
    """Let a character that the terminal lacks appear as its escape."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def show(text: str) -> None:
    """Print a result."""
    _send(sys.stdout, _visible(text) + "\n")


def tell(text: str) -> None:
    """Print a message beside the results."""
    _send(sys.stderr, _visible(text) + "\n")


@contextmanager
def telling_warnings() -> Iterator[None]:
    """The warnings about input that arise inside are printed as plain messages."""
    with warnings.catch_warnings(record=True, action="always", category=InputWarning) as caught:
        yield
    for warning in (entry.message for entry in caught):
        if isinstance(warning, InputWarning):
            tell(f"Warning: {warning.message.worded(in_options)}")


def export(table: str) -> None:
    """Print CSV: to a pipe or a file as it stands, in UTF-8."""
    if sys.stdout.isatty():
        return show(table.rstrip("\n"))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", newline="")
    return _send(sys.stdout, table)


def _visible(text: str) -> str:
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def _send(stream: TextIO, text: str) -> None:
    try:
        stream.write(text)
        stream.flush()
    except OSError as error:
        # Python flushes again at exit, and would complain then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        # A reader that has seen enough, such as `head`, is no reason to leave files unwritten.
        if not isinstance(error, BrokenPipeError):
            raise InputError("Cannot write the output: {reason}.", reason=error.strerror) from None
