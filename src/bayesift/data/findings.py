"""What a guard on input finds, and the one policy that says what follows from it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal, NamedTuple

from bayesift.errors import InputError
from bayesift.messages import Message


class Finding(NamedTuple):
    """Something doubtful in a table.

    A guard asks where the answer depends on what only the user knows, and its message says how to reply. It warns where
    the answer stands but may mislead, and makes a note of what hardly matters.
    """

    verdict: Literal["ask", "warn", "note"]
    message: Message
    leaves_out: tuple[str, ...] = ()
    """Columns that cannot be predictors. A guard never lists one that the user named."""


def answerable(findings: Iterable[Finding]) -> list[Finding]:
    """The findings beside which an answer can be given. The first that asks is raised."""
    found = []
    for finding in findings:
        if finding.verdict == "ask":
            raise InputError(finding.message)
        found.append(finding)
    return found
