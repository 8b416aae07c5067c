"""The page that holds a report's sections."""

from __future__ import annotations

import datetime
import os
from collections.abc import Iterable
from pathlib import Path

from bayesift.data.files.output import atomic
from bayesift.errors import InputError
from bayesift.inference.record import BaseRecord
from bayesift.messages import Member, Setting, quote
from bayesift.present.document import Section
from bayesift.present.markup import fill
from bayesift.version import __version__


def render(title: str, subtitle: str, sections: Iterable[Section]) -> str:
    return fill(
        "page.html",
        title=title,
        subtitle=subtitle,
        sections=[section for section in sections if section.blocks],
        wording=str,
        version=__version__,
        date=datetime.date.today().isoformat(),
    )


def report(record: BaseRecord, analysis: str, sample: str, sections: Iterable[Section], title: str | None) -> str:
    """The report of a posterior or of a decision. Under the user's own `title`, the analysis is named below it."""
    subtitle = f"{analysis}. {sample}" if title else sample
    if record.data_file:
        subtitle += f" From {record.data_file}."
    return render(title or analysis, subtitle, sections)


def write(html: str, path: str | os.PathLike[str]) -> Path:
    with atomic(path) as file:
        file.write(html.encode())
    return Path(path)


def check_section(name: str, value: object, kind: type) -> None:
    """A slow section is asked for with True, or with what the method of its name returned."""
    if value is not None and not isinstance(value, (bool, kind)):
        raise InputError(
            "{keyword} must be True, False or what {method} returned, not {value}.",
            keyword=Setting(name),
            method=Member(f"{name}()"),
            value=quote(value),
        )
