"""Curves and pairs in words, and contrasts as a table."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from bayesift.data.names import counted, join, resolve
from bayesift.data.study import ChildKind
from bayesift.errors import InputError
from bayesift.inference.record import Record
from bayesift.inference.state import Choice, State
from bayesift.messages import InPython, Setting, say
from bayesift.present.document import Prose
from bayesift.present.text import NEARLY_ONE, amount, percent
from bayesift.scores.children import RARITY

if TYPE_CHECKING:
    from bayesift.inference.effects.contrasts import Change, Subgroup

WORTH_LISTING = 0.05
"""A child with a lower probability is left out of summaries and figures, unless it is asked for."""


class _Sentences(NamedTuple):
    """What may be said of one kind of child."""

    none_offered: str
    none_likely: str
    likely: str
    how_to_draw: str = ""


_SENTENCES: dict[ChildKind, _Sentences] = {
    "curve": _Sentences(
        "No candidate has enough distinct values for a curve.",
        "No effect is more likely to bend than to be straight",
        "The effect is likely to bend for {names}, so no single slope describes it.{how}",
        " plot.effect() draws its shape.",
    ),
    "pair": _Sentences(
        "No two candidates could be paired.",
        "No two variables are more likely to interact than not",
        "Likely to interact, so that the effect of one depends on the other: {names}.",
    ),
    "varying": _Sentences(
        "There are too few events to tell whether any effect changes with time.",
        "No effect is more likely to change with time than to be constant",
        "The effect is likely to change with time for {names}, so a single hazard ratio is only its average.{how}",
        " plot.varying() draws it against time.",
    ),
}


def unlikely_children(record: Record) -> list[int]:
    return [term for term in record.terms.kinds if record.found.inclusion[term] < WORTH_LISTING]


def statements(state: State) -> list[Prose]:
    """Which effects bend and which variables interact or, if curves were not offered, where one is wanted."""
    record, settings = state.record, state.record.settings
    asked = {"curve": settings.curves, "pair": settings.interactions, "varying": settings.varying}
    sentences = [_statement(record, kind) for kind in _SENTENCES if asked[kind]]
    if settings.curves is not True and not record.interrupted:
        sentences += _wanted_curves(state)
    return sentences


def _statement(record: Record, kind: ChildKind) -> Prose:
    """Names each likely child of a kind by its parents, the most probable first."""
    terms, inclusion, words = record.terms, record.found.inclusion, _SENTENCES[kind]
    children = sorted((term for term in terms.kinds if terms.kinds[term] == kind), key=lambda term: -inclusion[term])
    if not children:
        return words.none_offered

    def named(child: int) -> str:
        return f"{' with '.join(record.names(terms.parents[child]))} ({percent(min(inclusion[child], NEARLY_ONE))})"

    if likely := [named(child) for child in children if inclusion[child] > 0.5]:
        return say(words.likely, names=join(likely, most=8), how=InPython(words.how_to_draw))
    if inclusion[children[0]] < WORTH_LISTING:
        return f"{words.none_likely}."
    return f"{words.none_likely}; the nearest is {named(children[0])}."


def _wanted_curves(state: State) -> list[Prose]:
    from bayesift.assess.bends import wanted_curves

    try:
        terms = wanted_curves(state)
    except InputError:
        return []
    if not terms:
        return []
    return [
        say(
            "The data clearly want a curve for {names}: a straight line misses much of {whose} effect. Repeat the"
            " analysis with {curves}.",
            names=join(state.record.names(terms), most=8),
            whose="its" if len(terms) == 1 else "each one's",
            curves=Setting("curves", True),
        )
    ]


def methods_sentence(record: Record) -> str:
    """For a paper, or nothing if no child terms were offered."""
    kinds, parts = list(record.terms.kinds.values()), []
    descriptions: dict[ChildKind, str] = {
        "curve": f"a smooth departure from linearity for {counted(kinds.count('curve'), 'numeric candidate')}",
        "pair": "two-way interactions",
    }
    if periods := record.terms.periods:
        cuts = join([amount(cut) for cut in periods.cuts])
        descriptions["varying"] = f"log hazard ratios with a trend over periods of follow-up that were cut at {cuts}"
    for kind, what in descriptions.items():
        if kind in kinds:
            rarity = RARITY[kind]
            factor = "" if rarity.per_child == 1 else f"{rarity.per_child:g}"
            parts.append(f"{what} (prior odds of 1 to {rarity.base:g} + {factor}m for each of m possible)")
    if not parts:
        return ""
    screen = " Only pairs that passed a score test were fitted, though all were counted in m."
    return (
        f"A model could also hold {join(parts)}, but only along with their parent terms, whose prior was unchanged."
        f"{screen if record.terms.screened else ''}"
    )


def contrast_table(state: State, choice: Choice, level: float, names: Sequence[str] | None) -> pd.DataFrame:
    """By default for every candidate, and for the children that are not unlikely."""
    from bayesift.inference.effects.contrasts import contrasts

    record = state.record
    if names is None:
        unlikely = set(unlikely_children(record)) if choice == "average" else set()
        terms = [term for term in range(len(record.terms.names)) if term not in unlikely]
    else:
        terms = resolve(names, record.terms.names, "term")
    found = contrasts(state, choice, level, terms)
    ends = np.array([(row.mean, row.lower, row.upper) for row in found]).reshape(-1, 3)
    if record.regression.ratio:
        with np.errstate(over="ignore"):
            ends = np.exp(ends)
    late = {term: ", last period against first" for term, kind in record.terms.kinds.items() if kind == "varying"}
    labels = [" × ".join(map(_worded, row.changes)) + late.get(row.term, "") + _where(row.subgroup) for row in found]
    table = pd.DataFrame(ends, pd.Index(labels, dtype=str, name="contrast"), ["effect", "lower", "upper"])
    table.insert(0, "probability", [row.probability for row in found])
    table.insert(0, "term", record.names(row.term for row in found))
    return table


def _where(subgroup: Subgroup) -> str:
    values = [f"{name} = {value if isinstance(value, str) else amount(value)}" for name, value in subgroup]
    return f", where {' and '.join(values)}" if values else ""


def _worded(change: Change) -> str:
    if change.level is not None:
        return f"{change.variable}[{change.level}]"
    if change.value is not None and change.reference is not None:
        return f"{change.variable}, {amount(change.value)} against {amount(change.reference)}"
    if change.doubling:
        return f"{change.variable}, per doubling"
    return change.variable if change.step is None else f"{change.variable}, per {amount(change.step)}"
