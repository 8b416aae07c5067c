"""Whether the data want a curve that was not offered."""

from __future__ import annotations

import math

import numpy as np

from bayesift.arrays import Model
from bayesift.assess.folds import narrowed
from bayesift.data.children.child import only_piece, with_children
from bayesift.data.children.curves import curve
from bayesift.inference.state import State
from bayesift.runtime.workers import Workers
from bayesift.scores.children import RARITY
from bayesift.scores.problem import Problem
from bayesift.search.analysis import Analysis

_CLEAR_ODDS = 20.0
_CLEAR_SIZE = 0.002
"""In log Bayes factor per event. A smaller bend would change no prediction that matters."""
_MOST_TESTED, _MOST_ROWS, _MOST_SECONDS = 40, 20_000, 0.3
_ROUGH = 0.1


def wanted_curves(state: State) -> Model:
    """The candidates whose curve would be nearly sure to join the best model, the clearest first."""
    return state.once("wanted_curves", "This", _wanted_curves)


def _wanted_curves(analysis: Analysis) -> Model:
    study, best, inclusion = analysis.study, analysis.found.models[0], analysis.found.inclusion
    terms, stride = study.terms, -(-study.x.shape[1] // _MOST_ROWS)
    seconds = 3 * analysis.problem.seconds_per_fit(analysis.problem.width_of(best) + 4) / stride
    # A column that the best model reads in some other way already, as through a spline, is left alone.
    reads = [name for term in best if term not in terms.parents or term in terms.kinds for name in terms.sources[term]]
    bent = {terms.parents[term][0] for term, kind in terms.kinds.items() if kind == "curve"}
    tested = []
    for term in np.argsort(-inclusion[: terms.n_candidates], kind="stable")[: 10 * _MOST_TESTED].tolist():
        piece, is_alone = only_piece(study, term), reads.count(terms.sources[term][0]) == (term in best)
        if (
            piece
            and not piece.levels
            and term not in bent
            and is_alone
            and analysis.space.allows(analysis.space.add(best, term))
        ):
            tested.append(term)
        if len(tested) >= min(_MOST_TESTED, _MOST_SECONDS / seconds):
            break
    if (
        not tested
        or analysis.problem.width_of(best) + 8 > analysis.problem.family.n_units // stride
        or seconds > _MOST_SECONDS
    ):
        return ()

    kept = tuple(sorted({*best, *tested}))
    small = narrowed(study, kept).take(np.arange(0, study.x.shape[1], stride))
    n_scarce = analysis.problem.family.n_scarce / stride
    curves = [child for term in tested if (child := curve(small, kept.index(term), n_scarce))]
    if not (curves := [child for child in curves if child.name not in small.terms.names]):
        return ()
    base = tuple(map(kept.index, best))
    straight = [tuple(sorted({*base, *child.parents})) for child in curves]
    curved = [(*model, term) for term, model in enumerate(straight, len(kept))]
    with Workers(1, False, local=True):
        problem = Problem(with_children(small, curves), ties=analysis.settings.ties)
        scores = problem.fit_models([base, *straight, *curved], _ROUGH)[0].log_bayes_factor
    if not math.isfinite(scores[0]):
        return ()
    without, with_curve = scores[1:].reshape(2, -1)
    # A parent that is not in the best model has the prior against it too.
    entry = np.where([model == base for model in straight], 0.0, math.log1p(analysis.problem.n_free / (len(base) + 1)))
    gains = with_curve - np.logaddexp(without, np.where(entry > 0, scores[0] + entry, -np.inf))
    hurdle = max(math.log(_CLEAR_ODDS * RARITY["curve"].odds_against(len(curves))), _CLEAR_SIZE * n_scarce)
    return tuple(kept[curves[at].parents[0]] for at in np.argsort(-gains, kind="stable") if gains[at] > hurdle)
