"""Where a table's gaps are, and how much information they cost."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints
from bayesift.data.disclosure import FEWEST_PATIENTS
from bayesift.data.saved import DesignSizes, require_shape
from bayesift.data.study import Study
from bayesift.inference.state import State, kept
from bayesift.search.analysis import Analysis

_MOST_PATTERNS, _MOST_PATTERN_COLUMNS = 15, 30
_MOST_ROWS = 1500


@dataclass(frozen=True)
class GapSummary:
    """Rows are counted with their weights."""

    columns: tuple[str, ...]
    """Those with gaps, from the most to the fewest."""
    counts: Ints
    incomplete_rows: int
    patterns: NDArray[np.bool_]
    """The commonest sets of gaps, by the leading columns. Each is shared by five patients or more."""
    pattern_counts: Ints
    information_lost: Floats
    """By term: the share of what complete data would say about its effect that the gaps take away."""
    drawn: bool
    """False where the table is so wide that its gaps were filled once."""

    def check_saved(self, sizes: DesignSizes) -> None:
        require_shape((len(self.columns),), self.counts)
        require_shape((len(self.pattern_counts), min(len(self.columns), _MOST_PATTERN_COLUMNS)), self.patterns)
        require_shape((sizes.terms,), self.information_lost)


def gap_summary(state: State) -> GapSummary | None:
    """None unless gaps were imputed."""
    has_gaps = state.has("gaps") or (state.has_data and state.analysis.study.gaps is not None)
    return _summarise(state) if has_gaps else None


@kept("gaps", "The summary of the gaps")
def _summarise(state: State) -> GapSummary:
    analysis = state.analysis
    study, gaps = analysis.study, analysis.study.gaps
    assert gaps is not None
    weights = study.outcome.weights
    counts = np.einsum("cr,r->c", gaps.missing, weights).astype(np.int64)
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    leading = gaps.missing[order[:_MOST_PATTERN_COLUMNS]]
    _, first, which = np.unique(2 ** np.arange(len(leading)) @ leading, return_index=True, return_inverse=True)
    patients = np.bincount(np.unique([which, study.outcome.patient], axis=1)[0])
    sizes = np.bincount(which, weights).astype(np.int64)
    commonest = np.argsort(-sizes, kind="stable")
    commonest = commonest[patients[commonest] >= FEWEST_PATIENTS][:_MOST_PATTERNS]
    return GapSummary(
        columns=tuple(gaps.names[k] for k in order),
        counts=counts[order],
        incomplete_rows=int(weights @ gaps.missing.any(axis=0)),
        patterns=leading.T[first[commonest]],
        pattern_counts=sizes[commonest],
        information_lost=_information_lost(analysis),
        drawn=analysis.samples_gaps,
    )


def _information_lost(analysis: Analysis) -> Floats:
    """A term's information is its variation beyond the best model's other terms. Expected values keep part of it."""
    study, gaps = analysis.study, analysis.study.gaps
    assert gaps is not None
    lost = np.zeros(len(study.terms.names))
    if analysis.imputation is None or not analysis.samples_gaps:
        shares = dict(zip(gaps.names, gaps.missing.mean(axis=1), strict=True))
        return np.array([max(shares.get(name, 0.0) for name in sources) for sources in study.terms.sources])
    rows = np.random.RandomState(0).permutation(study.x.shape[1])[:_MOST_ROWS]
    drawn = study.take(np.sort(rows))
    expected, owners = analysis.imputation.expected_study(drawn), study.terms.owners
    for term in np.unique(owners[(expected.x != drawn.x).any(axis=1)]).tolist():
        others = np.isin(owners, analysis.space.drop(analysis.found.models[0], term))
        whole, left = (_variation(table, owners == term, others) for table in (drawn, expected))
        lost[term] = np.clip(1 - left / whole, 0, 1) if whole > 0 else 0.0
    return lost


def _variation(study: Study, own: NDArray[np.bool_], others: NDArray[np.bool_]) -> float:
    weights = study.outcome.weights
    target, given = (
        (study.x[columns] - np.average(study.x[columns], axis=1, weights=weights)[:, None]) * np.sqrt(weights)
        for columns in (own, others)
    )
    given /= np.maximum(np.linalg.norm(given, axis=1, keepdims=True), 1e-300)
    explained = np.linalg.solve(given @ given.T + 1e-9 * np.eye(len(given)), given @ target.T).T @ given
    return float(np.sum((target - explained) ** 2))
