"""Occam's window: only the models near the best count."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from bayesift.data.names import counted
from bayesift.errors import InputError
from bayesift.messages import say
from bayesift.scores.space import Space
from bayesift.search.base import SearchResult
from bayesift.search.enumerate import summarise
from bayesift.search.found import KEPT_MODELS
from bayesift.search.tally import WeightSums


def occams_window(result: SearchResult, space: Space, window: float) -> SearchResult:
    """Keeps the models within a factor `window` of the most probable, and renormalises over them."""
    found, slope, rng = result.found, space.rules.slope, np.random.default_rng(0)
    log_weight = result.best.log_weight(slope)
    inside = result.best[log_weight >= log_weight.max() - math.log(window)]
    if len(inside) == KEPT_MODELS:
        raise InputError(
            "A window of {window:g} holds over {most:,} models. Narrow it, or leave it out.",
            about="evidence",
            window=window,
            most=KEPT_MODELS,
        )
    tally = WeightSums.of(inside, slope, (space.n_terms, len(found.sizes)), rng)
    kept, best = summarise(tally, space, rng, found.n_scored, found.converged, found.warnings)
    among = " among those that the chains visited" if found.chains else ""
    note = say(
        "Occam's window keeps the {models} within a factor {window:g} of the best{among}.",
        models=counted(len(best), "model"),
        window=window,
        among=among,
    )
    kept = replace(kept, method=found.method, chains=found.chains, sweeps=found.sweeps, trace=found.trace)
    kept = replace(kept, mc_error=found.mc_error, notes=(*found.notes, note))
    return SearchResult(kept, best, result.efficient, result.interrupted)
