"""A validation as users get it: its numbers, and the same in words."""

from __future__ import annotations

import itertools
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

from bayesift.data.names import counted, join
from bayesift.inference.record import Record
from bayesift.inference.state import State
from bayesift.messages import quote, say
from bayesift.present.document import Block, Paragraph, Prose, Table, table
from bayesift.present.render import Printable
from bayesift.present.text import amount, interval, number, percent

if TYPE_CHECKING:
    from bayesift.assess.measures import ValidationDesign, ValidationScores


HEADINGS = {
    "concordance": "Concordance",
    "auc": "AUC",
    "rmse": "RMSE",
    "brier": "Brier score",
    "log_score": "Log score",
    "calibration_slope": "Calibration slope",
    "observed_expected": "Observed / expected",
    "gain": "Gain per case over collecting nothing",
}

MONEY_HEADINGS = {
    "utility": "Utility",
    "se": "Error",
    "gain": "Gain over nothing",
    "gain_se": "Its error",
    "auc": "AUC",
}


class BaseValidation(Printable):
    """What the validations of a posterior and of a decision have in common.

    Attributes:
        calibration: `using`, `predicted`, `observed`, `lower`, `upper` and `n`, for up to ten groups.
        calibration_curve: The same without `n`, along a smooth curve.
        spread: How many of the first model's predictions, `n`, lie from each `start` to its `end`.
        net_benefit: By threshold, a column for each `using`, and `all` and `none`. None unless risks are predicted.
        groups: With `by`, a row for each `group` and `using`: `n`, the scores, and their errors under `_se`.
        horizon: With a time to an event, the time by which risks are judged.
        landmark: The time at which the predictions were made, if not at entry.
        folds: How many times the analysis was repeated; 0 for another cohort.
        title: How the validation was done.
        notes: What was left out, and how to read the scores.
    """

    headline: str
    """The row of the scores that users would predict with."""
    group_scores: tuple[str, ...]
    """Those that `groups` can be plotted by, the main one first."""

    def __init__(self, numbers: ValidationScores, messages: Sequence[Prose]) -> None:
        self._numbers, design, curves = numbers, numbers.design, numbers.curves
        self.design, self.horizon, self.folds, self.title = design, design.horizon, design.folds, _title(design)
        self.landmark = design.landmark
        self.calibration, self.calibration_curve = curves.calibration, curves.calibration_curve
        self.net_benefit, self.spread, self.groups = curves.net_benefit, curves.spread, numbers.groups
        self.messages, self.notes = tuple(messages), tuple(map(str, messages))

    @abstractmethod
    def with_errors(self) -> pd.DataFrame:
        """The scores, with their standard errors under names that end in `_se`."""

    @abstractmethod
    def _scores_table(self) -> Table: ...

    def further_tables(self) -> list[Block]:
        """What a reader needs beside the scores."""
        return []

    def _blocks(self) -> list[Block]:
        notes = [Paragraph(note, "note") for note in self.messages]
        return [Paragraph(self.title, "title"), self._scores_table(), *self.further_tables(), *notes]


class Validation(BaseValidation):
    """A posterior's scores on rows that it was not fitted to. It prints as a short summary.

    Attributes:
        scores: By "average", "best" and "full": `log_score`, and `rmse` or else `auc`, `brier`, `calibration_slope`
            and `observed_expected`. Survival times and grades also have `concordance`.
        errors: The scores' standard errors.
        intervals: By `using` and `score`: the `estimate`, and the `lower` and `upper` ends of its 95% interval.
        cohorts: After validation on another cohort, by design column: the mean and the standard deviation in the
            `study` and in the `cohort`, their `standardised_difference`, and the share `missing` in the cohort.
    """

    def __init__(self, numbers: ValidationScores, state: State) -> None:
        pricing, self._counts = state.record.pricing, state.record.counts
        messages = [*numbers.notes, *_explanations(numbers, state.record)]
        super().__init__(numbers, messages)
        assert numbers.errors is not None
        self.scores, self.errors, self.group_scores = numbers.scores, numbers.errors, tuple(numbers.scores)
        self.intervals, self.cohorts = _intervals(self.scores, self.errors), _side_by_side(numbers, state.record)
        self.headline = state.default_using if state.default_using in self.scores.index else self.scores.index[0]
        self.full_is_over_budget = pricing is not None and pricing.full_is_over_budget

    def in_words(self) -> pd.DataFrame:
        """Each score with its interval, under its heading. A full model that is over the budget says so."""
        cells = {
            HEADINGS[name]: [_in_words(*self.intervals.loc[using, name]) for using in self.scores.index]
            for name in self.scores
        }
        words = pd.DataFrame(cells, self.scores.index)
        return words.rename(index={"full": "full (over budget)"}) if self.full_is_over_budget else words

    def in_a_sentence(self) -> str:
        """The main scores of the model that users would predict with."""
        own, design = self.in_words().iloc[self.scores.index.get_loc(self.headline)], self.design
        names = [next(iter(self.scores)), *self.scores.columns.intersection(["calibration_slope", "observed_expected"])]
        headings = [HEADINGS[name] for name in names if own[HEADINGS[name]] != "–"]
        parts = [f"{name if name.isupper() else name.lower()} is {own[name]}" for name in headings]
        where = "cross-validation" if design.by is None else f"validation by {design.by}"
        where = where if design.cohort is None else f"another cohort of {design.n_rows:,}"
        return f"In {where}, {join(parts) or 'no score could be worked out'}."

    def with_errors(self) -> pd.DataFrame:
        return self.scores.join(self.errors.add_suffix("_se"))

    def _scores_table(self) -> Table:
        words = self.in_words().T
        return table(words, "With 95% intervals.", dict.fromkeys(words, str), index="Model")

    def further_tables(self) -> list[Block]:
        if (cohorts := self.cohorts) is None:
            return []

        def described(name: str) -> list[str]:
            return [
                percent(mean) if is_share else f"{number(mean, 3)} ({number(sd, 2)})"
                for mean, sd, is_share in zip(cohorts[name], cohorts[f"{name}_sd"], is_level, strict=True)
            ]

        is_level = np.isclose(cohorts["study_sd"] ** 2, cohorts["study"] * (1 - cohorts["study"]), rtol=0.05)
        columns = {"Study": described("study"), "This cohort": described("cohort")}
        columns["Standardised difference"] = [
            f"{value:z.2f}".replace("-", "−") for value in cohorts["standardised_difference"]
        ]
        if cohorts["missing"].any():
            columns["Missing here"] = list(map(percent, cohorts["missing"]))
        sizes = {"Rows": (self._counts.rows, self.design.n_rows), "Events": (self._counts.events, self.design.n_events)}
        blanks = [""] * (len(columns) - 2)
        rows = [(name, f"{here:,}", f"{there:,}", *blanks) for name, (here, there) in sizes.items() if here is not None]
        rows += zip(cohorts.index, *columns.values(), strict=True)
        caption = "The two cohorts side by side: mean (standard deviation), or the share with a level."
        return [Table(["Variable", *columns], rows, "<" + ">" * len(columns), caption)]


class DecisionValidation(BaseValidation):
    """Money per case on rows that the search had not seen. It prints as its table.

    Attributes:
        scores: By what is collected: "chosen", "everything" (if it can be fitted) and "nothing". The columns are
            `utility`, its `gain` over collecting nothing, their standard errors `se` and `gain_se`, and `auc`.
        choices: What the search chose in each fold, as `terms` and `cutoff`, and its `utility` on the rows left out.
        utility: That of the chosen variables.
        gain: That of the chosen variables, over collecting nothing.
    """

    headline, group_scores = "chosen", ("gain",)

    def __init__(self, numbers: ValidationScores) -> None:
        super().__init__(numbers, numbers.notes)
        assert numbers.choices is not None
        self.scores, self.choices = numbers.scores, numbers.choices
        self.utility, self.gain = float(self.scores["utility"]["chosen"]), float(self.scores["gain"]["chosen"])

    def with_errors(self) -> pd.DataFrame:
        return self.scores

    def _scores_table(self) -> Table:
        shown = self.scores.rename(columns=MONEY_HEADINGS)
        formats = dict.fromkeys(shown, "{:z,.3f}".format)
        return table(shown, "Money per case, with standard errors.", formats, index="Collected")


def _title(design: ValidationDesign) -> str:
    if design.cohort is not None:
        name = quote(design.cohort) if design.cohort else "another cohort"
        events = "" if design.n_events is None else f", {counted(design.n_events, 'event')}"
        by = "" if design.by is None else f", by {quote(design.by)}"
        return f"External validation on {name} ({counted(design.n_rows, 'row')}{events}){by}"
    if design.by is not None:
        return f"Validation by {quote(design.by)}, with the selection repeated without each of {design.folds} groups"
    return f"{design.folds}-fold cross-validation, with the selection repeated in each fold"


def _intervals(scores: pd.DataFrame, errors: pd.DataFrame) -> pd.DataFrame:
    """A score between 0 and 1 is taken as normal in its log odds, and one that is only positive in its logarithm."""
    ends = {}
    for using, name in itertools.product(scores.index, scores):
        value, reach = scores[name][using], special.ndtri(0.975) * errors[name][using] * np.array([0.0, -1, 1])
        if name in ("concordance", "auc", "brier") and 0 < value < 1:
            ends[using, name] = special.expit(special.logit(value) + reach / (value * (1 - value)))
        elif name in ("observed_expected", "rmse") and value > 0:
            ends[using, name] = value * np.exp(np.clip(reach / value, -50, 50))
        else:
            ends[using, name] = value + reach
        ends[using, name][0] = value
    index = pd.MultiIndex.from_tuples(list(ends), names=["using", "score"])
    return pd.DataFrame(list(ends.values()), index, ["estimate", "lower", "upper"])


def _in_words(estimate: float, lower: float, upper: float) -> str:
    if np.isfinite(estimate) and not np.isfinite(lower + upper):
        return number(estimate).replace("-", "−")
    return interval(estimate, lower, upper) if np.isfinite(estimate) else "–"


def _side_by_side(numbers: ValidationScores, record: Record) -> pd.DataFrame | None:
    if numbers.cohort is None:
        return None
    study = pd.DataFrame({"study": record.centre, "study_sd": record.sd}, record.terms.columns)
    cohort = numbers.cohort.rename(columns={"mean": "cohort", "sd": "cohort_sd"})
    both = study.join(cohort[["cohort", "cohort_sd"]], how="inner").rename_axis("column")
    typical_sd = np.sqrt((both["study_sd"] ** 2 + both["cohort_sd"] ** 2) / 2)
    return both.assign(standardised_difference=(both["cohort"] - both["study"]) / typical_sd, missing=cohort["missing"])


def _explanations(numbers: ValidationScores, record: Record) -> Iterator[Prose]:
    if (horizon := numbers.design.horizon) is not None:
        likelihood = "cross-validated" if numbers.design.cohort is None else "cohort's"
        score = "partial likelihood per event" if record.regression.has_baseline else "likelihood per patient"
        yield (
            "The AUC, the Brier score, observed / expected, the calibration and the net benefit are for the risk by"
            f" time {amount(horizon)}."
        ) + (f" The log score is the {likelihood} {score}." if "log_score" in numbers.scores else "")
    if record.terms.periods and "calibration_slope" in numbers.scores:
        yield (
            "The calibration slope is that of the predicted log hazard at each event's own time, so it allows for the"
            " effects that change. It is not the slope of the risk by the horizon, which the calibration curve shows."
        )
    if "after" in record.coding.columns:
        yield "The concordance and the scores by that time take each event at the middle of its interval."
    if record.coding.grades:
        yield "The RMSE and the calibration are for the mean grade, with the grades counted as 0, 1, 2 and so on."
    if (landmark := numbers.design.landmark) is not None:
        yield f"Those who were at risk at time {amount(landmark)} were predicted from the values that they had then."
    elif record.counts.subjects not in (None, record.counts.rows):
        yield say(
            "Each subject was predicted from the values known at entry. Only the log score uses later ones, as they"
            " become known. To see what they are worth, give a later time as {@landmark}."
        )
    if record.regression.is_matched:
        yield (
            "People are compared within matched sets. The RMSE and the calibration are for each one's chance of being a"
            " case, given how many the set has. The log score is the conditional likelihood per set."
        )
    if "full" in numbers.scores.index and (pricing := record.pricing):
        over = ", which is over the budget" if pricing.full_is_over_budget else ""
        yield f"The full model costs {amount(pricing.full_cost)}{over}."
