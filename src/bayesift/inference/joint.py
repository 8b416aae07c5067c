"""How terms enter models together: as sets, as the terms of one variable, and as stand-ins for each other."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesift.arrays import Model
from bayesift.data.study import ChildKind
from bayesift.inference.record import Record, flatten
from bayesift.inference.state import State, kept

if TYPE_CHECKING:
    pass

_CANDIDATES = 150
"""Stand-ins are sought among this many terms of middling probability."""
_ROWS = 5000
"""Their correlations are taken from about this many rows."""
_ALIKE = 0.6
"""The least correlation between stand-ins."""
_HEADINGS: dict[ChildKind, str] = {"curve": "bends", "pair": "interacts", "varying": "varies"}


def any_and_all(record: Record, terms: Sequence[int]) -> tuple[float, float]:
    """The probabilities that any, and that all, of the terms are in.

    An enumeration's kept models count exactly. The rest of the posterior is estimated from the sampled models.
    """
    found, own = record.found, record.found.inclusion[list(terms)]

    def shares(models: Sequence[Model], weights: np.ndarray) -> np.ndarray:
        owner, held = flatten(models)
        counts = np.bincount(owner[np.isin(held, terms)], minlength=len(models))
        return np.array([weights @ (counts > 0), weights @ (counts == len(terms))])

    rest, mass, both = found.sample, 1.0, np.zeros(2)
    if not found.chains:
        listed = set(found.models)
        both = shares(found.models, found.probability)
        rest, mass = [model for model in rest if model not in listed] or rest, max(0, 1 - found.probability.sum())
    some, every = both + shares(rest, np.full(len(rest), mass / len(rest)))
    # The terms' own probabilities are known better than the sample knows them, and they bound both answers.
    every = min(max(every, own.sum() - len(own) + 1), own.min())
    some = own.sum() - every if len(own) == 2 else min(max(some, own.max()), own.sum())
    return float(np.clip(some, 0, 1)), float(np.clip(every, 0, 1))


def terms_by_variable(record: Record) -> dict[str, list[int]]:
    """For each of the table's columns, the terms that read it."""
    found: dict[str, list[int]] = {}
    for term, sources in enumerate(record.terms.sources):
        for name in sources:
            found.setdefault(name, []).append(term)
    return found


def variables(record: Record) -> pd.DataFrame:
    """A child's column is there if that kind was offered, and is missing for a variable that could have none."""
    terms, reading = record.terms, terms_by_variable(record)

    def chance(chosen: list[int]) -> float:
        # A term that needs another of these adds nothing to the chance that any is in.
        chosen = [term for term in chosen if set(chosen).isdisjoint(terms.parents.get(term, ()))]
        if len(chosen) > 1:
            return any_and_all(record, chosen)[0]
        return float(record.found.inclusion[chosen[0]]) if chosen else np.nan

    table = pd.DataFrame(
        {"probability": list(map(chance, reading.values()))}, pd.Index(reading, dtype=str, name="variable")
    )
    for kind, heading in _HEADINGS.items():
        if kind in terms.kinds.values():
            table[heading] = [
                chance([term for term in own if terms.kinds.get(term) == kind]) for own in reading.values()
            ]
    if screened := list(dict.fromkeys(name for term in terms.screened for name in terms.sources[term])):
        table.loc[screened, _HEADINGS["pair"]] = table.loc[screened, _HEADINGS["pair"]].fillna(0.0)
    return table


@kept("stand_ins", "This")
def stand_ins(state: State) -> list[tuple[Model, float]]:
    """Sets of correlated terms that take each other's place, with the probability that any of each set is in."""
    record, inclusion, study = state.record, state.record.found.inclusion, state.analysis.study
    middling = np.flatnonzero((inclusion > min(0.02, 4 * inclusion.mean())) & (inclusion < 0.9))
    middling = middling[middling < record.terms.n_candidates]
    terms = middling[np.argsort(-inclusion[middling], kind="stable")[:_CANDIDATES]]
    terms = terms[np.diff(record.terms.starts)[terms] <= 20]
    if len(terms) < 2:
        return []
    columns, step = record.columns_of(terms), -(-study.x.shape[1] // _ROWS)
    with np.errstate(all="ignore"):
        covariance = np.cov(study.x[columns, ::step], aweights=study.outcome.weights[::step], ddof=0)
        correlation = np.nan_to_num(
            np.abs(covariance) / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
        )
    firsts = np.flatnonzero(np.diff(record.terms.owners[columns], prepend=-1))
    alike = np.maximum.reduceat(np.maximum.reduceat(correlation, firsts), firsts, axis=1) > _ALIKE
    if alike.sum() == len(terms):
        return []
    owner, held = flatten(record.found.sample)
    member = np.array([np.bincount(owner[held == term], minlength=len(record.found.sample)) > 0 for term in terms])
    groups, taken = [], set[int]()
    for leader in range(len(terms)):
        group, covered = [leader], member[leader]
        for other in np.flatnonzero(alike[leader]).tolist():
            apart = np.mean(covered & member[other]) < 0.6 * covered.mean() * member[other].mean()
            if apart and other > leader and taken.isdisjoint((leader, other)):
                group, covered = [*group, other], covered | member[other]
        if len(group) > 1 and covered.mean() > max(0.4, inclusion[terms[leader]] + 0.1):
            taken.update(group)
            model = tuple(sorted(terms[group].tolist()))
            groups.append((model, any_and_all(record, model)[0]))
    return groups
