"""A result, tied to the data and the set-up that made it."""

from __future__ import annotations

import itertools
import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

import bayesift as bs
from bayesift.app.call import Call
from bayesift.app.form import Form
from bayesift.app.wording import Mistake, number
from bayesift.choices import outcome_of

if TYPE_CHECKING:
    from bayesift.arrays import Floats
    from bayesift.present.adjusted import AdjustedEffect
    from bayesift.present.validation import BaseValidation

_MOST_GROUPS, _MOST_GROUPINGS = 50, 300
_REQUESTS = ("by", "check_time", "times", "description", "exposure", "compared", "effect_by", "effect_times")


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


@dataclass(eq=False)
class AppResult:
    fit: bs.Posterior | bs.Decision
    origin: str
    """The name of its data, or of the file that it was saved in."""
    code: str
    basis: Basis = field(default_factory=Basis)
    note: str = ""
    """What is known of an example's columns."""
    patient: dict[str, str] = field(default_factory=dict)
    """The values typed under Predict, by column. Only analyses of one table share them."""
    units: dict[str, str] = field(default_factory=dict)
    groupings: dict[str, str] = field(default_factory=dict)
    """The menu of columns that a validation can leave out one value at a time."""
    codes: dict[str, list[float]] = field(default_factory=dict)
    requests: dict[str, str] = field(default_factory=lambda: dict.fromkeys(_REQUESTS, ""))
    """What the controls of the Results and Download steps hold."""
    cohort_validation: BaseValidation | None = None
    """The second cohort's, while that is the validation last asked for."""

    @classmethod
    def of_run(cls, call: Call, basis: Basis) -> AppResult:
        table, taken = call.source, {call.outcome_columns["outcome"], call.outcome_columns.get("time")}
        names = [c.name for c in table.columns.values() if 2 <= c.distinct <= _MOST_GROUPS and c.name not in taken]
        groupings = {"": "Random fifths"} | {name: f"Each value of {name}" for name in names[:_MOST_GROUPINGS]}
        return cls(
            fit=call.run(),
            origin=table.name,
            code=call.code(),
            basis=basis,
            note=table.note,
            patient=table.patient,
            units=table.units,
            groupings=groupings,
            codes=table.codes(),
        )

    @property
    def has_data(self) -> bool:
        return bool(self.groupings)

    @property
    def has_times(self) -> bool:
        return outcome_of(self.fit.family).has_times

    @property
    def has_chart(self) -> bool:
        predicts_risk = outcome_of(self.fit.family).has_events
        return predicts_risk and isinstance(self.fit, bs.Posterior) and bool(self.fit.best_model)

    def times(self) -> Floats | None:
        """Those of the chart and the report, in order. None leaves them to the library."""
        return self._times_in("times")

    def _times_in(self, control: str) -> Floats | None:
        typed = [text for text in re.split(r";|,?\s+", self.requests[control]) if text]
        return np.unique([number(text, control, "each time", thousands=True) for text in typed]) if typed else None

    @property
    def variables(self) -> dict[str, str]:
        """The menu of those whose adjusted effect can be asked for, with any that are in every model first."""
        record = self.fit._record
        forced = [name for term in record.terms.forced for name in record.terms.sources[term]]
        return {name: name for name in [*forced, *itertools.islice(self.fit.encoder.variables, _MOST_GROUPINGS)]}

    def adjusted_effect(self) -> AdjustedEffect:
        assert isinstance(self.fit, bs.Posterior)
        asked = self.requests
        values = [value.strip() for value in asked["compared"].split(";") if value.strip()] or None
        exposure = asked["exposure"] or next(iter(self.variables))
        return self.fit.adjusted_effect(exposure, values, self._times_in("effect_times"), asked["effect_by"] or None)

    def validate(self, **how: Any) -> BaseValidation:
        if typed := self.requests["check_time"].strip():
            how["horizon"] = number(typed, "check_time", "the time", thousands=True)
        return self.fit.validate(**how)

    def validations(self) -> list[BaseValidation]:
        """The one last asked for, which is run if need be, and then all others that have been."""
        asked = self.cohort_validation
        if asked is None and self.has_data:
            asked = self.validate(by=self.requests["by"] or None)
        others: list[BaseValidation] = [
            found for found in self.fit.validations if asked is None or found.design != asked.design
        ]
        return others if asked is None else [asked, *others]

    def report_html(self) -> str:
        description = self.requests["description"].strip() or self.note or None
        if isinstance(self.fit, bs.Posterior) and self.has_times:
            return self.fit.report_html(description=description, units=self.units, times=self.times())
        return self.fit.report_html(description=description, units=self.units)

    def file_name(self, download: str) -> str:
        """Such as "veteran-report.html" for "report.html"."""
        stem = re.sub(r"\.[A-Za-z]\w{0,7}\b", "", self.origin)
        stem = re.sub(r"\W+", "-", stem).strip("-")[:80] or "bayesift"
        return f"{stem}.bayesift" if download == "fit.bayesift" else f"{stem}-{download}"
