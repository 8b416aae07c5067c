"""The analysis of a competing cause."""

from __future__ import annotations

from dataclasses import replace

from bayesift.data.study import ChildRequest, Study
from bayesift.messages import quote, say
from bayesift.search.analysis import Analysis
from bayesift.search.sampling.samplers import Gibbs
from bayesift.search.settings import Settings
from bayesift.search.strategies import Auto

RARE = 20
"""A cause with fewer events can support only a term or two, and a search through larger models would be wasted."""
_FEW_CANDIDATES = 30


def analyse_cause(study: Study, of_event: Settings) -> Analysis:
    """With the settings of the event, except that a cause which is not rare makes its own automatic choices."""
    given, n_events = of_event.as_given or of_event, study.n_events or 0
    settings = replace(of_event, evidence=given.evidence, model_prior=given.model_prior)
    if n_events < RARE:
        most, search = 1 if n_events < RARE / 2 else 2, of_event.search
        if isinstance(search, Auto) and study.terms.n_candidates > _FEW_CANDIDATES and study.x.any():
            search = Gibbs(search.tolerance, search.sweeps, search.chains, search.max_seconds)
        most = most if of_event.max_size is None else min(most, of_event.max_size)
        settings = replace(of_event, max_size=most, search=search, **vars(ChildRequest()))
        note = say(
            "Cause {label} has only {n} events, so its models hold no children and at most {most} of the candidates.",
            label=quote(study.coding.event_label),
            n=n_events,
            most=most,
        )
        study = replace(study, notes=study.notes or (note,))
    analysis = Analysis(study, settings, benefit_only=False)
    if analysis.interrupted:
        raise KeyboardInterrupt
    return analysis
