"""Who was analysed: a paper's first table, and the length of follow-up."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesift.arrays import Floats, Ints
from bayesift.assess.metrics import by_subject
from bayesift.data.names import counted, resolve
from bayesift.data.study import Study, Survival
from bayesift.data.values import cells, columns
from bayesift.data.values.variables import quantiles
from bayesift.errors import InputError
from bayesift.inference.hazard import kaplan_meier_before
from bayesift.inference.record import Record
from bayesift.inference.state import State
from bayesift.present.findings import ranked
from bayesift.present.text import Block, Paragraph, Printable, Table, number

_MOST_VARIABLES = 40
_MOST_LEVELS = 20
_FEWEST_VALUES = 5
"""With fewer, the quartiles would be worked out from the smallest and the largest value."""
_FEWEST_TO_SHARE = 17
"""In a report, so many rows keep the quartiles from lying beyond the fifth most extreme, whatever the weights."""
_QUARTILES = {"median": 0.5, "q1": 0.25, "q3": 0.75}
_COLUMNS = ["variable", "level", "group", "n", "missing", "count", "percent", *_QUARTILES]


@dataclass(frozen=True, repr=False)
class Characteristics(Printable):
    """The rows analysed, as they were before any gap was filled. It prints as a paper would set it."""

    table: pd.DataFrame
    """By `variable`, `level` and `group`: `n`, `missing`, and `count` and `percent` or `median`, `q1` and `q3`."""
    sizes: dict[str, int]
    """Of each group: "all", then "event" and "censored" or "no event" where the outcome has classes."""
    median_follow_up: float | None
    """For Cox regression, by reverse Kaplan-Meier. None also if that curve stays above one half."""
    notes: tuple[str, ...]

    def in_words(self) -> pd.DataFrame:
        """Each cell as "53 (46 to 61)" or "290 (42.3%)", with a column for each group and one for what is missing."""
        shown = {}
        for group, rows in self.table.groupby("group", sort=False):
            heading = f"{str(group).capitalize()} (n = {self.sizes[str(group)]:,})"
            shown[heading] = [_cell(row) for row in rows.to_dict("records")]
        overall = self.table[self.table["group"] == "all"]
        shown["Missing"] = np.where(
            overall["variable"].duplicated(), "", overall["missing"].map("{:,}".format)
        ).tolist()
        names = overall["variable"] + (": " + overall["level"]).where(overall["level"] != "", "")
        return pd.DataFrame(shown, pd.Index(names, name="variable"))

    def _blocks(self) -> list[Block]:
        table = self.in_words()
        return [
            Table(["Variable", *table], list(table.itertuples()), "<" + ">" * table.shape[1], CAPTION),
            *map(Paragraph, self.notes),
        ]


CAPTION = "Median (quartiles), or count (percentage of those with a value)."


def _cell(row: dict[Any, Any]) -> str:
    if row["level"]:
        return f"{row['count']:,.0f} ({row['percent']:.1f}%)" if row["n"] else "–"
    return "–" if np.isnan(row["median"]) else "{} ({} to {})".format(*(number(row[name], 3) for name in _QUARTILES))


def characteristics(state: State, variables: Sequence[str] | None) -> Characteristics:
    study, notes = state.data("The table of characteristics").study, []
    record, outcome = state.record, study.outcome
    encoder = record.encoder
    if variables is None:
        names = _leading(state.record)
        if left := len(encoder.variables) - len(names):
            notes.append(f"These are the variables of the most probable terms. Not shown: {counted(left, 'variable')}.")
        # Many strata, such as matched sets, are labels of patients and no characteristic.
        if encoder.n_strata <= _MOST_LEVELS and not encoder.withheld_strata:
            names += encoder.strata_columns
    else:
        known = [*encoder.variables, *encoder.strata_columns]
        names = [known[k] for k in resolve(variables, known, "variable")]
    if not names:
        raise InputError("Name at least one variable.")
    rows, follow_up = np.arange(len(study.frame)), None
    if isinstance(outcome, Survival):
        subjects = by_subject(outcome)
        rows, weights, event = (subjects[name].to_numpy() for name in ("first_row", "weight", "event"))
        groups = {"all": weights, "event": weights * event, "censored": weights * ~event}
        follow_up = _median_follow_up((subjects["time"] - subjects["entry"].clip(lower=0)).to_numpy(), event, weights)
        if record.shareable and follow_up is not None and follow_up > (record.counts.last_time or 0):
            follow_up = None
        length = "not reached" if follow_up is None else number(follow_up)
        notes.append(f"The median follow-up, by reverse Kaplan-Meier, is {length}.")
        notes += ["Each subject counts once, with the values of the first interval."] * (outcome.subject is not None)
    else:
        groups = {"all": outcome.weights * (1 if outcome.trials is None else outcome.trials)}
        if outcome.kind == "binary":
            groups |= {"event": outcome.weights * outcome.y, "no event": groups["all"] - outcome.weights * outcome.y}
        notes += ["Each trial counts once."] * (outcome.trials is not None)
    described = {name: _describe(study, name, rows, groups, record.shareable) for name in names}
    found = [{"variable": name, **row} for name, lines in described.items() for row in lines]
    sizes = {group: int(weights.sum()) for group, weights in groups.items()}
    return Characteristics(pd.DataFrame(found, columns=_COLUMNS), sizes, follow_up, tuple(notes))


def _leading(record: Record) -> list[str]:
    """What the forced and the most probable terms read, in the table's order."""
    terms = [*record.terms.forced, *ranked(record).tolist()]
    chosen = set(list(dict.fromkeys(name for term in terms for name in record.terms.sources[term]))[:_MOST_VARIABLES])
    return [name for name in record.encoder.variables if name in chosen]


def _median_follow_up(time: Floats, event: np.ndarray, weights: Floats) -> float | None:
    """Schemper and Smith (1996). Where the curve rests at one half, the middle of that stretch."""
    times = np.unique(time[~event])
    reversed_ = Survival(time, ~event, weights, np.zeros(len(time), np.int64))
    curve = kaplan_meier_before(reversed_, np.nextafter(times, np.inf))
    ends = np.concatenate([times[curve < 0.5 + slack][:1] for slack in (1e-9, -1e-9)])
    return float(ends.mean()) if len(ends) else None


def _describe(
    study: Study, name: str, rows: Ints, groups: dict[str, Floats], shareable: bool
) -> Iterator[dict[str, object]]:
    """A number with only two values, both whole, is counted, like a factor."""
    column, variables = study.frame[name], study.encoder.variables
    if name in variables.factors or name not in variables:
        yield from _counts(columns.factor(column).take(rows), groups)
        return
    values = columns.block(column.to_frame(), [0])[0, rows]
    known = ~np.isnan(values)
    if known.any() and np.isin(values[known], np.round([np.nanmin(values), np.nanmax(values)])).all():
        codes, distinct = pd.factorize(values, sort=True)
        # A rare value, unless it is only a code, would be a patient's extreme.
        if not shareable or np.ptp(distinct) <= 1 or np.bincount(codes[known]).min() >= _FEWEST_VALUES:
            yield from _counts(columns.Factor(codes, tuple(map(cells.label, distinct.tolist()))), groups)
            return
    for group, weights in groups.items():
        used = (weights > 0) & known
        n, found = int(weights[used].sum()), {}
        if (used.sum() >= _FEWEST_TO_SHARE) if shareable else (n >= _FEWEST_VALUES):
            quartiles = quantiles(values[None, used], weights[used], list(_QUARTILES.values()))[0]
            found = dict(zip(_QUARTILES, quartiles, strict=True))
        yield {"level": "", "group": group, "n": n, "missing": int(weights.sum()) - n, **found}


def _counts(factor: columns.Factor, groups: dict[str, Floats]) -> Iterator[dict[str, object]]:
    counts = pd.DataFrame({group: factor.counts(weights) for group, weights in groups.items()}, list(factor.levels))
    if len(counts) > _MOST_LEVELS:
        common = counts.index.isin(counts["all"].nlargest(_MOST_LEVELS - 1).index)
        rest = counts[~common].sum().to_frame(f"({(~common).sum():,} other levels)").T
        counts = pd.concat([counts[common], rest])
    for group, weights in groups.items():
        n = int(counts[group].sum())
        shared = {"group": group, "n": n, "missing": int(weights.sum()) - n}
        for level, count in counts[group].items():
            yield {"level": level, "count": count, "percent": 100 * count / n if n else np.nan, **shared}
