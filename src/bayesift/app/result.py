"""A result, tied to the data and the set-up that made it."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pandas as pd

import bayesift as bs
from bayesift.app.call import Call
from bayesift.app.form import Form
from bayesift.app.source import Source
from bayesift.app.wording import Mistake, number, times
from bayesift.choices import outcome_of
from bayesift.data.disclosure import FEWEST_PATIENTS

if TYPE_CHECKING:
    from bayesift.assess.measures import ValidationDesign
    from bayesift.present.adjusted import AdjustedEffect
    from bayesift.present.validation import BaseValidation

_MOST_GROUPS, _MOST_GROUPINGS = 200, 300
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
    asked_times: dict[str, str] = field(default_factory=dict)
    """The times typed under Predict."""
    cohort: pd.DataFrame | None = None
    """The second cohort, if one was uploaded."""
    cohort_validation: BaseValidation | None = None
    """Its scores, while they are the validation last asked for."""

    @classmethod
    def of_run(cls, call: Call, basis: Basis) -> AppResult:
        table, fit = call.source, call.run()
        return cls(
            fit,
            table.name,
            call.code(),
            basis,
            table.note,
            table.patient,
            table.units,
            _groupings(fit, table),
            table.codes(),
        )

    @classmethod
    def of_fit(cls, fit: bs.Posterior | bs.Decision, origin: str, code: str, basis: Basis) -> AppResult:
        """A private copy has its rows, so all that a run allows can be taken up again."""
        study = fit.study if isinstance(fit, bs.Decision) else fit._state.analysis.study if fit.has_data else None
        if study is None:
            return cls(fit, origin, code, basis)
        table = Source.of(origin, study.frame, code)
        return cls(fit, origin, code, basis, groupings=_groupings(fit, table), codes=table.codes())

    @property
    def has_data(self) -> bool:
        return bool(self.groupings)

    @property
    def may_be_shared(self) -> bool:
        """Whether it has enough rows and clusters for a saved fit that gives none of them away."""
        groups = self.fit._record.counts.groups if isinstance(self.fit, bs.Posterior) else None
        return min(self.fit.n_rows, groups or FEWEST_PATIENTS) >= FEWEST_PATIENTS

    @property
    def has_times(self) -> bool:
        return outcome_of(self.fit.family).has_times

    @property
    def has_chart(self) -> bool:
        predicts_risk = outcome_of(self.fit.family).has_events
        return predicts_risk and isinstance(self.fit, bs.Posterior) and bool(self.fit.best_model)

    def times(self) -> list[float] | None:
        """Those of the chart and of the report alike."""
        from bayesift.present.equation import round_times

        if not isinstance(self.fit, bs.Posterior) or not self.has_times:
            return None
        return self._times_in("times") or round_times(self.fit._predictor("best")).tolist()

    def _times_in(self, control: str) -> list[float] | None:
        assert isinstance(self.fit, bs.Posterior)
        last = self.fit.follow_up if self.fit._record.regression.has_baseline else None
        return times(self.requests[control], control, math.inf if last is None else last) or None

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

    def score_cohort(self) -> BaseValidation:
        """By any groups that are chosen, and in place of its earlier scores."""
        by = {"by": self.requests["by"]} if self.requests["by"] and isinstance(self.fit, bs.Posterior) else {}
        found = self.validate(data=self.cohort, **by)
        self.forget_cohorts(lambda design: design != found.design and design.cohort == found.design.cohort)
        return found

    def forget_cohorts(self, is_unwanted: Callable[[ValidationDesign], bool] = lambda _: True) -> None:
        kept = self.fit._state.validations if isinstance(self.fit, bs.Posterior) else self.fit._validations
        for design in [design for design in kept if design.cohort is not None and is_unwanted(design)]:
            del kept[design]

    @property
    def has_cohorts(self) -> bool:
        return self.cohort is not None or any(found.design.cohort is not None for found in self.fit.validations)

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


def _groupings(fit: bs.Posterior | bs.Decision, table: Source) -> dict[str, str]:
    """A number with many values is a measurement, unless it is the clusters' code."""
    roles = fit.coding.columns
    taken, clusters = (
        {fit.coding.outcome, roles.get("time")},
        {*fit.coding.cluster_columns, *fit.encoder.strata_columns},
    )
    names = [
        column.name
        for column in table.columns.values()
        if 2 <= column.distinct <= _MOST_GROUPS and column.name not in taken
        if column.kind != "number" or column.distinct <= 2 or column.name in clusters or table.may_be_codes(column)
    ]
    return {"": "Random parts"} | {name: f"Each value of {name}" for name in names[:_MOST_GROUPINGS]}
