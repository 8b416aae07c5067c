"""The same analysis under other evidences and model priors, and under any other distribution."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, get_args

import pandas as pd

from bayesift.choices import EvidenceName
from bayesift.inference.state import State
from bayesift.inference.tables import term_index
from bayesift.scores.priors import Sparse
from bayesift.search.analysis import Analysis
from bayesift.search.sampling.samplers import RjMcmc
from bayesift.search.settings import Settings
from bayesift.search.strategies import Auto

_MOST_FOR_UNIFORM = 100
"""The uniform prior expects half of the terms in a model, which on wide data is no one's belief."""
_WIDE_SEARCH = Auto(tolerance=0.03, max_seconds=20)
"""Some priors mix slowly on wide data, and a comparison of priors needs less precision than the analysis itself."""


def sensitivity(state: State, evidence: Sequence[Any] | None, model_prior: Sequence[Any] | None) -> pd.DataFrame:
    if not state.has_data and evidence is None and model_prior is None and state.sensitivity is not None:
        return state.sensitivity.copy()
    analysis, record = state.data("A sensitivity analysis"), state.record
    own, free = analysis.settings, record.terms.n_candidates - len(record.terms.forced)
    families = record.regression.alternatives if evidence is None and model_prior is None else ()
    if evidence is None:
        evidence = [name for name in get_args(EvidenceName) if name not in ("auto", record.evidence)]
    if model_prior is None:
        priors = {"scott-berger": True, "uniform": free <= _MOST_FOR_UNIFORM}
        model_prior = [name for name, sensible in priors.items() if sensible and name != record.model_prior]
        if free > 2 and not isinstance(own.model_prior, Sparse):
            model_prior = [*model_prior, Sparse(min(max(free // 5, 1), 5))]
    search = own.search
    if isinstance(search, RjMcmc):
        # Reversible jump does not work under every evidence.
        search = Auto(**vars(search))
    if analysis.problem.is_wide and search == Auto():
        search = _WIDE_SEARCH
    variants = [replace(own, evidence=choice, background="auto", search=search) for choice in _listed(evidence)]
    variants += [replace(own, model_prior=choice, search=search) for choice in _listed(model_prior)]
    labels, columns = [_label(own, record.found.converged, [])], [record.found.inclusion]
    repeats = [(name, replace(own, search=search)) for name in families if name != record.family]
    for family, settings in [*repeats, *((record.family, settings) for settings in variants)]:
        other = Analysis(analysis.study.under(family), settings, benefit_only=False)
        if other.interrupted:
            raise KeyboardInterrupt
        if family == record.family:
            labels.append(_label(other.settings, other.found.converged, labels))
        else:
            labels.append(f"{family} distribution{'' if other.found.converged else ' (not converged)'}")
        columns.append(other.found.inclusion)
    table = state.sensitivity = pd.DataFrame(columns, labels, term_index(record)).T
    return table.copy()


def _listed(choices: Any) -> Sequence[Any]:
    return choices if isinstance(choices, list | tuple) else [choices]


def _label(settings: Settings, converged: bool, taken: list[str]) -> str:
    prior = settings.model_prior
    size = f"({prior.expected_size:g})" if isinstance(prior, Sparse) else ""
    mark = "" if converged else " (not converged)"
    label = f"{settings.evidence.name}, {prior.name}{size}{mark}"
    return label if label not in taken else f"{settings.evidence!r}, {prior!r}{mark}"
