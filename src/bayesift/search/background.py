"""Whether an analysis has a background, and the model about which that is expanded."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from bayesift.arrays import Model
from bayesift.errors import InputError
from bayesift.families.base import RESIDUAL, evaluate, new_point
from bayesift.messages import Setting
from bayesift.scores.evidence import AutoEvidence, Background, Conventional, Evidence
from bayesift.scores.problem import Problem
from bayesift.scores.space import Space
from bayesift.search.sampling.samplers import RjMcmc
from bayesift.search.settings import Settings

_OFFERED = 12
"""At each step of the climb, so many terms are tried."""
_ROUGH = 0.1


def evidence_for(settings: Settings) -> Evidence:
    """The evidence that was given, with what `background` says. The automatic one decides once it sees the table."""
    evidence, wanted = settings.evidence, settings.background
    has_prices = settings.costs is not None and bool(settings.costs.prices.any())
    obstacles = {
        "A background reads every candidate, so it cannot go with {@costs}. Leave one of them out.": has_prices,
        "A background is integrated out of each model, which {rjmcmc} cannot do. Leave one of them out.": isinstance(
            settings.search, RjMcmc
        ),
        "A background goes with the conventional prior. Leave {@evidence} out, or else {@background}.": not isinstance(
            evidence, AutoEvidence | Conventional
        ),
    }
    obstacle = next((text for text, applies in obstacles.items() if applies), None)
    if obstacle and (wanted is True or isinstance(evidence, Background)):
        raise InputError(obstacle, about="background", rjmcmc=Setting("search", "rjmcmc"))
    if isinstance(evidence, Background):
        return evidence if wanted else Conventional(evidence.g, evidence.baseline)
    if wanted is True:
        return Background(evidence.g, evidence.baseline) if isinstance(evidence, Conventional) else Background()
    if isinstance(evidence, AutoEvidence):
        return replace(evidence, allows_background=bool(wanted) and not obstacle)
    return evidence


def climb(space: Space, problem: Problem, model: Model) -> Model:
    """Drops a term or adds one for as long as the probability rises."""
    likelihood, terms = problem.family.likelihood, problem.study.terms
    point, model = new_point(likelihood), space.add(space.forced, *model)
    while True:
        batch, _ = problem.fit_models([model], _ROUGH)
        evaluate(likelihood, likelihood.offset + batch.beta @ likelihood.x[batch.columns], point)
        squares = (likelihood.x[:-1] @ point.rows[RESIDUAL, : likelihood.n]) ** 2
        strength = np.maximum.reduceat(squares, terms.starts[:-1])
        strength[list(model)] = -1.0
        offered = space.rules.free[np.argsort(-strength[space.rules.free], kind="stable")[:_OFFERED]].tolist()
        others = [space.add(model, term) for term in offered]
        others += [space.drop(model, term) for term in model if term not in space.forced]
        models = [model, *(other for other in others if other != model and space.allows(other))]
        values = problem.fit_models(models, _ROUGH)[0].log_bayes_factor + [space.log_prior(own) for own in models]
        best = int(values.argmax())
        if not -math.inf < values[best] > values[0] + _ROUGH:
            return model
        model = models[best]
