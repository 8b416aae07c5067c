"""Writing to a terminal or a pipe in the words of the command line, whatever the text holds and whoever listens."""

from __future__ import annotations

import io
import os
import re
import shlex
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from bayesift.errors import InputError, InputWarning
from bayesift.messages import Fact, InPython, Member, Setting

BAD_INPUT, INTERRUPTED = 2, 130

# Escape sequences, line rewinds and changes of writing direction would let a name redraw the screen.
_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_MEMBERS = {
    "validate()": "--validate",
    "sensitivity()": "--sensitivity",
    "equation()": "the equation in --report",
    **dict.fromkeys(("inclusion", "models", "notes"), "--json"),
}
_FLAGS = {"by": "--validate-by"}


def in_options(fact: Fact) -> str:
    """A message's fact as the command line puts it: `event_value=2` is `--event-value 2`."""
    match fact:
        case Setting(keyword, value) if value is None or value is True:
            return flag(keyword)
        case Setting(keyword, tuple(values)):
            return shlex.join([flag(keyword), *map(str, values)])
        case Setting(keyword, value):
            return shlex.join([flag(keyword), str(value)])
        case Member(code):
            return _MEMBERS.get(code, f"{fact} in Python")
        case InPython(otherwise=otherwise):
            return otherwise
    return str(fact)


def flag(keyword: str) -> str:
    return _FLAGS.get(keyword, "--" + keyword.replace("_", "-"))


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
