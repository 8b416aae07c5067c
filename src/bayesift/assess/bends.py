"""Whether the data want a curve that was not offered."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from bayesift.arrays import Model
from bayesift.data.children import only_piece, with_children
from bayesift.data.curves import curve
from bayesift.data.study import Study, Terms
from bayesift.inference.state import State, kept
from bayesift.runtime.workers import Workers
from bayesift.scores.children import RARITY
from bayesift.scores.problem import Problem

_CLEAR_ODDS = 20.0
_CLEAR_SIZE = 0.002
"""In log Bayes factor per event. A smaller bend would change no prediction that matters."""
_MOST_TESTED, _MOST_ROWS, _MOST_SECONDS = 40, 20_000, 0.3
_ROUGH = 0.1


@kept("wanted_curves", "This")
def wanted_curves(state: State) -> Model:
    """The candidates whose curve would be nearly sure to join the best model, the clearest first."""
    analysis = state.analysis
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

    involved = tuple(sorted({*best, *tested}))
    small = _narrowed(study, involved).take(np.arange(0, study.x.shape[1], stride))
    n_scarce = analysis.problem.family.n_scarce / stride
    curves = [child for term in tested if (child := curve(small, involved.index(term), n_scarce))]
    if not (curves := [child for child in curves if child.name not in small.terms.names]):
        return ()
    base = tuple(map(involved.index, best))
    straight = [tuple(sorted({*base, *child.parents})) for child in curves]
    curved = [(*model, term) for term, model in enumerate(straight, len(involved))]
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
    return tuple(involved[curves[at].parents[0]] for at in np.argsort(-gains, kind="stable") if gains[at] > hurdle)


def _narrowed(study: Study, model: Model) -> Study:
    """The study with only this model's terms, none of them forced. It cannot encode new rows."""
    terms, place = study.terms, {term: k for k, term in enumerate(model)}
    spans = [range(terms.starts[term], terms.starts[term + 1]) for term in model]
    columns = [column for span in spans for column in span]
    narrow = Terms(
        names=tuple(terms.names[term] for term in model),
        columns=tuple(terms.columns[column] for column in columns),
        starts=np.cumsum([0, *map(len, spans)]),
        forced=(),
        parents={
            place[t]: tuple(place[p] for p in terms.parents[t] if p in place) for t in model if t in terms.parents
        },
        sources=tuple(terms.sources[term] for term in model),
    )
    if changing := [place[term] for term in model if terms.kinds.get(term) == "varying"]:
        narrow = replace(narrow, kinds=dict.fromkeys(changing, "varying"), periods=terms.periods)
    return replace(study, terms=narrow, x=study.x[columns])
