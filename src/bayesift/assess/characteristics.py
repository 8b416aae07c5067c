"""Who was analysed: a paper's first table, and the length of follow-up."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from bayesift.arrays import Floats, Ints
from bayesift.data.disclosure import FEWEST_PATIENTS
from bayesift.data.names import counted, resolve
from bayesift.data.study import Study
from bayesift.data.values import cells, columns
from bayesift.data.values.variables import quantiles
from bayesift.errors import InputError
from bayesift.inference.record import Record
from bayesift.inference.state import State

_MOST_VARIABLES = 40
_MOST_LEVELS = 20
_FEWEST_TO_SHARE = 17
"""In a report, so many rows keep the quartiles from lying beyond the fifth most extreme, whatever the weights."""
_QUARTILES = {"median": 0.5, "q1": 0.25, "q3": 0.75}
_COLUMNS = ["variable", "level", "group", "n", "missing", "count", "percent", *_QUARTILES]


@dataclass(frozen=True)
class Description:
    table: pd.DataFrame
    sizes: dict[str, int]
    median_follow_up: float | None
    unit: Literal["row", "subject", "trial"]
    n_not_shown: int
    """The variables that the default choice left out."""
    n_dropped: int
    """The rows that were dropped for missing values."""
    hides_groups: bool


def characteristics(state: State, variables: Sequence[str] | None) -> Description:
    study, n_not_shown = state.data("The table of characteristics").study, 0
    record, encoder = state.record, state.record.encoder
    if variables is None:
        names = _leading(state.record)
        n_not_shown = len(encoder.variables) - len(names)
        # Many strata, such as matched sets, are labels of patients and no characteristic.
        if encoder.n_strata <= _MOST_LEVELS and not encoder.withheld_strata:
            names += encoder.strata_columns
    else:
        known = [*encoder.variables, *encoder.strata_columns]
        names = [known[k] for k in resolve(variables, known, "variable")]
    if not names:
        raise InputError("Name at least one variable.")
    rows, groups, unit, follow_up = study.outcome.classes()
    if record.shareable and follow_up is not None and follow_up > (record.counts.last_time or 0):
        follow_up = None
    hides_groups = record.shareable and bool(_is_few(np.array([own.sum() for own in groups.values()])).any())
    if hides_groups:
        # Without a small group's column, the others would still give it away by subtraction.
        groups = {"all": groups["all"]}
    described = {name: _describe(study, name, rows, groups, record.shareable) for name in names}
    found = [{"variable": name, **row} for name, lines in described.items() for row in lines]
    n_dropped = 0
    if dropped := study.dropped:
        n_dropped = int(dropped.weights.sum())
        weights_in = {"all": dropped.weights, "event": dropped.with_event}
        weights_in |= dict.fromkeys(("censored", "no event"), dropped.without_event)
        for row in found:
            if (lacking := dropped.gaps.get(row["variable"])) is not None and row["group"] in weights_in:
                row["missing"] += int(weights_in[row["group"]] @ lacking)
    sizes = {group: int(weights.sum()) for group, weights in groups.items()}
    return Description(
        pd.DataFrame(found, columns=_COLUMNS), sizes, follow_up, unit, n_not_shown, n_dropped, hides_groups
    )


def _leading(record: Record) -> list[str]:
    """What the forced and the most probable terms read, in the table's order."""
    terms = [*record.terms.forced, *np.argsort(-record.found.inclusion, kind="stable").tolist()]
    chosen = set(list(dict.fromkeys(name for term in terms for name in record.terms.sources[term]))[:_MOST_VARIABLES])
    return [name for name in record.encoder.variables if name in chosen]


def _describe(
    study: Study, name: str, rows: Ints, groups: dict[str, Floats], shareable: bool
) -> Iterator[dict[str, Any]]:
    """A number with only two values, both whole, is counted, like a factor."""
    column, variables = study.frame[name], study.encoder.variables
    if name in variables.factors or name not in variables:
        yield from _counts(columns.factor(column).take(rows), groups, shareable)
        return
    values = columns.block(column.to_frame(), [0])[0, rows]
    known = ~np.isnan(values)
    if shareable and known.any() and not np.nanstd(columns.numbers(column)):
        # The few who differed have been given everyone else's value, so a count would be untrue.
        return
    if known.any() and np.isin(values[known], np.round([np.nanmin(values), np.nanmax(values)])).all():
        codes, distinct = pd.factorize(values, sort=True)
        yield from _counts(columns.Factor(codes, tuple(map(cells.label, distinct.tolist()))), groups, shareable)
        return
    for group, weights in groups.items():
        used = (weights > 0) & known
        n, found = int(weights[used].sum()), {}
        if (used.sum() >= _FEWEST_TO_SHARE) if shareable else (n >= FEWEST_PATIENTS):
            quartiles = quantiles(values[None, used], weights[used], list(_QUARTILES.values()))[0]
            found = dict(zip(_QUARTILES, quartiles, strict=True))
        yield {"level": "", "group": group, "n": n, "missing": int(weights.sum()) - n, **found}


def _counts(factor: columns.Factor, groups: dict[str, Floats], shareable: bool) -> Iterator[dict[str, Any]]:
    counts = pd.DataFrame({group: factor.counts(weights) for group, weights in groups.items()}, list(factor.levels))
    ranked = counts["all"][counts["all"] > 0].sort_values(ascending=False, kind="stable")
    n_named = _MOST_LEVELS - 1 if len(ranked) > _MOST_LEVELS else len(ranked)
    while shareable and n_named and _is_few(np.array([ranked.iloc[n_named - 1], ranked.iloc[n_named:].sum()])).any():
        n_named -= 1
    if n_named < len(ranked):
        is_named = counts.index.isin(ranked.index[:n_named])
        others = f"({counted(len(ranked) - n_named, 'other level' if n_named else 'level')})"
        counts = pd.concat([counts[is_named], counts[~is_named].sum().to_frame(others).T])
    # One small cell hides the variable's cells in every group, since the rest would give it away by subtraction.
    is_hidden = shareable and _is_few(counts.to_numpy()).any()
    for group, weights in groups.items():
        n = int(counts[group].sum())
        shared = {"group": group, "n": n, "missing": int(weights.sum()) - n}
        for level, count in counts[group].items():
            count = np.nan if is_hidden and group != "all" else count
            yield {"level": level, "count": count, "percent": 100 * count / n if n else np.nan, **shared}


def _is_few(counts: Floats) -> np.ndarray:
    return (counts > 0) & (counts < FEWEST_PATIENTS)
