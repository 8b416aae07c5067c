"""What `Posterior` and `Decision` have in common: a record, a summary, a report and a saved file."""

from __future__ import annotations

import os
from abc import abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayesift.data.files.output import check_writable
from bayesift.inference.record import BaseRecord
from bayesift.messages import Message
from bayesift.present.render import Printable, write_page

if TYPE_CHECKING:
    from bayesift.storage.archive import SavedResult


class Result(Printable):
    """The result of an analysis, just run or loaded from a file."""

    def __init__(self, record: BaseRecord) -> None:
        self.always = record.names(record.terms.forced)
        self.coding, self.encoder = record.coding, record.encoder
        self.interrupted, self.versions = record.interrupted, dict(record.versions)
        self.warnings = [str(warning) for warning in record.warnings]
        self.messages: tuple[Message, ...] = (*record.warnings, *record.notes)
        self.notes = [str(message) for message in self.messages]

    def _add_note(self, note: Message) -> None:
        """One that is about this copy of the result, and so is no part of its record."""
        self.messages += (note,)
        self.notes.append(str(note))

    def report(self, path: str | os.PathLike[str], **options: Any) -> Path:
        """Write one self-contained HTML file. The options are those of `report_html`."""
        check_writable(path)
        return write_page(self.report_html(**options), path)

    @abstractmethod
    def report_html(self) -> str:
        """The report as text."""

    def save(self, path: str | os.PathLike[str], *, with_data: bool = False) -> None:
        """Write a file for `bayesift.load`.

        By default it may be shared: it holds no rows, so whatever it needs from them is worked out first.
        `with_data=True` writes a private copy instead, which holds every patient's row and loads as the very same fit.
        """
        from bayesift.storage import archive

        check_writable(path)
        archive.write(path, self._private() if with_data else self._shared())

    @abstractmethod
    def _shared(self) -> SavedResult: ...

    @abstractmethod
    def _private(self) -> SavedResult: ...
