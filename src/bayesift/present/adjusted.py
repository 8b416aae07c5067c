"""An adjusted effect as users get it: its table, what it was adjusted for, and what it assumes."""

from __future__ import annotations

import pandas as pd

from bayesift.arrays import Model
from bayesift.data.names import join
from bayesift.inference.effects.confounders import Adjustment
from bayesift.inference.effects.standardised import EVERYONE, EffectEstimates
from bayesift.inference.record import Record
from bayesift.messages import Message, say
from bayesift.present.document import Block, Paragraph, Table
from bayesift.present.render import Printable
from bayesift.present.text import amount, interval, percent

_POOR_OVERLAP = 1 / 3
_MOST_NAMED = 20


class AdjustedEffect(Printable):
    """The effect of one variable, adjusted for what predicts the outcome and for what predicts the variable.

    Attributes:
        table: A row for each `measure`, `time` and `group`, with the `estimate`, `lower` and `upper` for a `value`
            against the `reference`. The measures are "ratio", "difference" and, for survival, "restricted_mean".
            The group of all the rows is "all".
        confounders: By term that was adjusted for, the `reason`.
        assumptions: What must hold for this to be the effect of changing the variable.
        warnings: Such as that the groups hardly overlap.
    """

    def __init__(self, numbers: EffectEstimates, record: Record) -> None:
        self._numbers, self._record = numbers, record
        self.column, self.by, self.level = numbers.request.column, numbers.request.by, numbers.request.level
        self.table = numbers.table.drop(columns="n")
        self.confounders = _reasons(numbers.adjustment, record, self.column)
        self.messages = (*cautions(numbers.adjustment, record, self.column), *numbers.warnings)
        self.warnings = [str(message) for message in self.messages]
        self.assumptions = assumptions(self.column)
        self.title = f"Adjusted effect of {self.column}"

    def heading(self, measure: str) -> str:
        """What a measure is called for this outcome."""
        family = self._record.regression
        if measure == "ratio":
            return (family.ratio or "effect on the mean").capitalize()
        if measure == "restricted_mean":
            return "Mean time gained"
        if family.predicts_risk:
            return "Risk difference"
        return "Difference in the mean grade" if self._record.coding.grades else "Difference in the mean"

    def labels(self) -> pd.DataFrame:
        """For each row of the table: the time, the comparison and the group in words, where they tell rows apart."""
        table = self.table
        labels = {
            "Time": ["" if pd.isna(time) else f"by time {amount(time)}" for time in table["time"]],
            "Comparison": table["value"] + " against " + table["reference"],
            "Group": ["All" if group == EVERYONE else f"{self.by} {group}" for group in table["group"]],
        }
        return pd.DataFrame(labels, table.index).drop(columns=[] if self.by else ["Group"])

    def in_a_sentence(self) -> str:
        """For all the rows, the first comparison and the last time."""
        table = self.table[self.table["group"] == EVERYONE]
        table = table[table["value"] == table["value"].iloc[0]].drop_duplicates("measure", keep="last")
        if not self._record.regression.ratio:
            table = table.head(1)
        labels = self.labels().loc[table.index]
        parts = [
            f"the {self.heading(row.measure).lower()} {time}".strip()
            + f" is {interval(row.estimate, row.lower, row.upper)}"
            for row, time in zip(table.itertuples(), labels["Time"], strict=True)
        ]
        return f"Adjusted for confounding, and for {self.column} {labels['Comparison'].iloc[0]}, {join(parts)}."

    def tables(self) -> list[Block]:
        """The estimates, and how to read them."""
        labels, table, reading = self.labels(), self.table, self._reading()
        if labels["Comparison"].nunique() == 1:
            reading.insert(0, f"For {self.column} {labels.pop('Comparison').iloc[0]}.")
        names = (table["measure"].map(self.heading) + " " + labels.pop("Time")).str.strip()
        texts = [interval(*ends) for ends in table[["estimate", "lower", "upper"]].to_numpy()]
        header = ["Measure", *labels, f"Estimate ({100 * self.level:g}% interval)"]
        names = names.mask(names == names.shift(), "")
        rows = list(zip(names, *(labels[name] for name in labels), texts, strict=True))
        return [
            *(Paragraph(warning, "warning") for warning in self.messages),
            Table(header, rows, "<" * (len(header) - 1) + ">", " ".join(reading)),
            Paragraph(self._adjusted_for()),
        ]

    def _blocks(self) -> list[Block]:
        return [Paragraph(self.title, "title"), *self.tables(), Paragraph(self.assumptions, "note")]

    def _reading(self) -> list[str]:
        record, numbers, sentences = self._record, self._numbers, []
        if (self.table["measure"] == "difference").any():
            sentences.append("A difference compares the same patients, all given one value and then all the other.")
        if record.regression.is_survival:
            competing = ", whether or not another cause came first" if record.coding.competing else ""
            sentences.append(f"The time gained is time free of the event{competing}.")
        kinds = {record.terms.kinds.get(term) for term in _reading(numbers.adjustment.model, record, self.column)}
        if "varying" in kinds:
            sentences.append("The hazard ratio changes with time, and this is its average over the events.")
        if self.by:
            how = "has its own coefficients" if numbers.fits_each_group else "differs by the model's interaction"
            sentences.append(f"Each subgroup {how}.")
        return sentences

    def _adjusted_for(self) -> str:
        if self.confounders.empty:
            return f"No other candidate predicts the outcome or {self.column}, so there was nothing to adjust for."
        by_reason = self.confounders.groupby("reason", sort=False).groups
        parts = [f"{join(list(terms), most=_MOST_NAMED)} ({reason})" for reason, terms in by_reason.items()]
        return f"Adjusted for {'; '.join(parts)}."


def assumptions(name: str) -> str:
    return (
        f"This is the effect of changing {name} only if the candidates hold all that decides both it and the outcome,"
        " if none of them is a result of it, and if the model has their effects in the right shape."
    )


def cautions(adjustment: Adjustment, record: Record, name: str) -> list[Message]:
    """What makes an adjusted effect less sure than its interval says."""
    found = []
    if adjustment.unmatched > _POOR_OVERLAP:
        found.append(
            say(
                "The groups hardly overlap: {share} of the rows have no like among those with other values of {name}."
                " Its adjusted effect rests on the model's shape there. Leave out any candidate that follows from it.",
                share=percent(adjustment.unmatched),
                name=name,
            )
        )
    if not adjustment.is_complete:
        template = "More candidates predict {name} than these data can adjust for, so some confounding may remain."
        found.append(say(template, name=name))
    if record.settings.evidence.keeps_from_zero:
        template = (
            "This {@evidence} pushes every effect away from zero, that of {name} too. The conventional one does not."
        )
        found.append(say(template, name=name))
    return found


def _reading(model: Model, record: Record, name: str) -> list[int]:
    return [term for term in model if name in record.terms.sources[term]]


def _reasons(adjustment: Adjustment, record: Record, name: str) -> pd.DataFrame:
    own, reasons = _reading(adjustment.model, record, name), {}
    for term in adjustment.model:
        predicted = {"the outcome": adjustment.for_outcome, name: adjustment.for_exposure}
        what = " and ".join(target for target, terms in predicted.items() if term in terms)
        if term not in own:
            reasons[record.terms.names[term]] = f"predicts {what}" if what else "in every model"
    return pd.DataFrame({"reason": list(reasons.values())}, pd.Index(list(reasons), dtype=str, name="term"))
