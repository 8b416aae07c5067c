"""How terms enter models together: as sets, as the terms of one variable, and as stand-ins for each other."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints, Model
from bayesift.data.study import ChildKind
from bayesift.inference.record import Record, flatten
from bayesift.inference.state import State, kept

COVERAGE = 0.95
"""Of a credible set."""
_CANDIDATES, _LEAST_PROBABILITY, _WIDEST = 300, 0.001, 20
"""Stand-ins are sought among so many terms, with more than this probability and no more than this many columns."""
_ROWS = 5000
"""Their correlations are taken from about this many rows."""
_ALIKE = 0.5
"""The least correlation between stand-ins."""
_APART = 0.6
"""They are in a model together at most this often, as a share of what chance would give."""
_WORTH_NAMING, _LIKELY_SET, _CLEAR_GAIN = 0.02, 0.4, 0.1
"""Short of `COVERAGE`: what each term must add, what the set must have, and what it must add to its leader."""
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
    """Sets of correlated terms that take each other's place, with the probability that any of each set is in.

    A set grows from its likeliest term, by whichever other adds most, until it has `COVERAGE`. If it never does, it
    keeps only the terms that add much.
    """
    record, inclusion = state.record, state.record.found.inclusion
    unsure = np.flatnonzero((inclusion > _LEAST_PROBABILITY) & (inclusion < COVERAGE))
    unsure = unsure[(unsure < record.terms.n_candidates) & (np.diff(record.terms.starts)[unsure] <= _WIDEST)]
    terms = unsure[np.argsort(-inclusion[unsure], kind="stable")[:_CANDIDATES]]
    if len(terms) < 2:
        return []
    alike, (owner, held) = _correlations(state, terms) > _ALIKE, flatten(record.found.sample)
    member = np.array([np.bincount(owner[held == term], minlength=len(record.found.sample)) > 0 for term in terms])
    groups, is_free = [], np.ones(len(terms), dtype=bool)
    for leader in np.flatnonzero(inclusion[terms] > _WORTH_NAMING).tolist():
        group = _grown(leader, member, alike, is_free) if is_free[leader] else []
        if len(group) > 1:
            probability = any_and_all(record, terms[group].tolist())[0]
            if probability > max(_LIKELY_SET, min(inclusion[terms[leader]] + _CLEAR_GAIN, COVERAGE)):
                is_free[group] = False
                groups.append((tuple(sorted(terms[group].tolist())), probability))
    return sorted(groups, key=lambda found: found[1] < COVERAGE)


def _grown(leader: int, member: NDArray[np.bool_], alike: NDArray[np.bool_], is_free: NDArray[np.bool_]) -> list[int]:
    """`member` says which sampled models hold each term. Every two terms of the set are alike."""
    group, gains, covered, allowed = [leader], [1.0], member[leader], alike[leader] & is_free
    while covered.mean() < COVERAGE:
        others = np.flatnonzero(allowed)
        added, shares = (member[others] & ~covered).mean(axis=1), member[others].mean(axis=1)
        # Terms that merely come and go independently are no stand-ins.
        added[shares - added >= _APART * covered.mean() * shares] = 0.0
        if not added.any():
            return [term for term, gain in zip(group, gains, strict=True) if gain > _WORTH_NAMING]
        best = int(others[added.argmax()])
        group, gains = [*group, best], [*gains, added.max()]
        covered, allowed = covered | member[best], allowed & alike[best]
    return group


def _correlations(state: State, terms: Ints) -> Floats:
    """Between every two of the terms: the largest in size between their columns."""
    record, study = state.record, state.analysis.study
    columns, step = record.columns_of(terms), -(-study.x.shape[1] // _ROWS)
    with np.errstate(all="ignore"):
        covariance = np.cov(study.x[columns, ::step], aweights=study.outcome.weights[::step], ddof=0)
        sizes = np.nan_to_num(np.abs(covariance) / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal())))
    firsts = np.flatnonzero(np.diff(record.terms.owners[columns], prepend=-1))
    return np.maximum.reduceat(np.maximum.reduceat(sizes, firsts), firsts, axis=1)


def credible_sets(state: State) -> pd.DataFrame:
    record = state.record
    sure = [term for term in range(record.terms.n_candidates) if record.found.inclusion[term] >= COVERAGE]
    sets: list[tuple[Model, float]] = [
        ((term,), record.found.inclusion[term]) for term in sure if term not in record.terms.forced
    ]
    sets += [found for found in stand_ins(state) if found[1] >= COVERAGE]
    names = pd.Series([record.names(model) for model, _ in sets], dtype=object)
    return pd.DataFrame({"terms": names, "probability": np.array([probability for _, probability in sets], float)})
