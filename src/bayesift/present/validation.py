"""A validation as users get it: its numbers, and the same in words."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesift.data.names import counted
from bayesift.inference.record import Record
from bayesift.inference.state import State
from bayesift.messages import quote, say
from bayesift.present.document import Block, Paragraph, Prose, Table, table
from bayesift.present.render import Printable
from bayesift.present.text import amount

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
        self.net_benefit, self.groups = curves.net_benefit, numbers.groups
        self.messages, self.notes = tuple(messages), tuple(map(str, messages))

    @abstractmethod
    def with_errors(self) -> pd.DataFrame:
        """The scores, with their standard errors under names that end in `_se`."""

    @abstractmethod
    def _scores_table(self) -> Table: ...

    def _blocks(self) -> list[Block]:
        notes = [Paragraph(note, "note") for note in self.messages]
        return [Paragraph(self.title, "title"), self._scores_table(), *notes]


class Validation(BaseValidation):
    """A posterior's scores on rows that it was not fitted to. It prints as a short summary.

    Attributes:
        scores: By "average", "best" and "full": `log_score`, and `rmse` or else `auc`, `brier`, `calibration_slope`
            and `observed_expected`. Survival times and grades also have `concordance`.
        errors: The scores' standard errors.
    """

    def __init__(self, numbers: ValidationScores, state: State) -> None:
        pricing = state.record.pricing
        messages = [*numbers.notes, *_explanations(numbers, state.record)]
        super().__init__(numbers, messages)
        assert numbers.errors is not None
        self.scores, self.errors, self.group_scores = numbers.scores, numbers.errors, tuple(numbers.scores)
        self.headline = state.default_using if state.default_using in self.scores.index else self.scores.index[0]
        self.full_is_over_budget = pricing is not None and pricing.full_is_over_budget

    def in_words(self) -> pd.DataFrame:
        """Each score as "0.865 (0.021)", under its heading. A full model that is over the budget says so."""
        cells = {HEADINGS[name]: _with_errors(self.scores[name], self.errors[name]) for name in self.scores}
        words = pd.DataFrame(cells, self.scores.index)
        return words.rename(index={"full": "full (over budget)"}) if self.full_is_over_budget else words

    def with_errors(self) -> pd.DataFrame:
        return self.scores.join(self.errors.add_suffix("_se"))

    def _scores_table(self) -> Table:
        words = self.in_words().T
        return table(words, "Standard errors are in brackets.", dict.fromkeys(words, str), index="Model")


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
        return f"External validation on {name} ({counted(design.n_rows, 'row')}{events})"
    if design.by is not None:
        return f"Validation by {quote(design.by)}, with the selection repeated without each of {design.folds} groups"
    return f"{design.folds}-fold cross-validation, with the selection repeated in each fold"


def _with_errors(scores: pd.Series, errors: pd.Series) -> list[str]:
    """To the second digit of the typical error."""
    typical = errors.fillna(0).median()
    form = f",.{max(1 - int(np.floor(np.log10(typical))), 0)}f" if 1e-7 < typical < 1e7 else ".4g"

    def cell(score: float, error: float) -> str:
        if not np.isfinite(score):
            return "–"
        return f"{score:{form}} ({error:{form}})" if np.isfinite(error) else f"{score:{form}}"

    return list(map(cell, scores, errors))


def _explanations(numbers: ValidationScores, record: Record) -> Iterator[Prose]:
    if (horizon := numbers.design.horizon) is not None:
        likelihood = "cross-validated" if numbers.design.cohort is None else "cohort's"
        score = "partial likelihood per event" if record.regression.has_baseline else "likelihood per patient"
        yield (
            "The AUC, the Brier score, observed / expected, the calibration and the net benefit are for the risk by"
            f" time {amount(horizon)}. The log score is the {likelihood} {score}."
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
