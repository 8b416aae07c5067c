"""A result, tied to the data and the set-up that made it."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

from bayesift.app.call import Call
from bayesift.app.form import Form
from bayesift.app.mistakes import Mistake


@dataclass(frozen=True)
class Basis:
    """What the Data and Set up steps hold at one moment. It keeps no table alive."""

    table: object = None
    """The identity of the table."""
    code: str | None = None
    """None while the form is incomplete."""

    @classmethod
    def of(cls, form: Form | None) -> Basis:
        if form is None:
            return cls()
        try:
            return cls(form.source.identity, Call.of(form).code())
        except Mistake:
            return cls(form.source.identity)


@dataclass(frozen=True, eq=False)
class AppResult:
    fit: Any
    """A Posterior or a Decision."""
    origin: str
    """The name of its data, or of the file that it was saved in."""
    code: str
    basis: Basis = field(default_factory=Basis)
    note: str = ""
    """What is known of an example's columns."""
    patient: dict[str, str] = field(default_factory=dict)
    """The values typed under Predict, by column. Only analyses of one table share them."""
    checks: dict[str, Any] = field(default_factory=dict)
    """The slow checks that the visitor has asked for, as keywords for the report."""

    def file_name(self, download: str) -> str:
        """Such as "veteran-report.html" for "report.html"."""
        stem = re.sub(r"\.[A-Za-z]\w{0,7}\b", "", self.origin)
        stem = re.sub(r"\W+", "-", stem).strip("-")[:80] or "bayesift"
        return f"{stem}.bayesift" if download == "fit.bayesift" else f"{stem}-{download}"
