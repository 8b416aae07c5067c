"""The baseline hazard of a saved fit or a report.

How a step moves with the coefficients tells who was at risk in it. So beside being pooled, a step says less the fewer
patients it rests on, and every number is rounded to the precision of the Monte Carlo noise.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Floats
from bayesift.inference.baseline import PRECISION, Baseline, compress, log_increments, usual_increments
from bayesift.inference.hazard import Deaths
from bayesift.inference.mixture import Draws
from bayesift.inference.noise import DRAWS, evenly
from bayesift.inference.pooling import Pooling
from bayesift.runtime.workers import Workers

_FEWEST_FOR_CURVATURE = 30
"""With fewer at risk a step is linear in the coefficients. That shows the patients' mean, but not their spread."""
_FEWEST_EFFECTIVE = 3.0
"""If one or two patients carry nearly all the risk, even the mean would be theirs. The step then does not move."""
_MOST_SLOPES = 100
_COMPONENT_GRID = 16


def pooled_baseline(
    pooling: Pooling, deaths: Deaths, x: NDArray[np.float32], draws: Draws, workers: Workers
) -> Baseline:
    """Each step is a knot. The arguments are those of `Baseline.of`."""
    sets, count = deaths.sets, len(pooling.end)
    step = pooling.step_of(sets.stratum, sets.time)
    kept = step >= 0
    risks, rise, variance = usual_increments(deaths, x, draws)
    total = np.bincount(step[kept], rise[kept], count)
    shape = np.maximum(np.round(total**2 / np.bincount(step[kept], variance[kept], count)), 1.0)

    def crowd(risk: Floats) -> Floats:
        """Kish's effective number of rows at risk, as a harmonic mean over each step's hazard."""
        concentration = deaths.rates(risk**2) / deaths.rates(risk) ** 2
        return total / np.bincount(step[kept], (rise * concentration[deaths.starts[:-1]])[kept], count)

    few, dominated = crowd(np.ones(len(x))) < _FEWEST_FOR_CURVATURE, ~(crowd(risks) >= _FEWEST_EFFECTIVE)
    # The walk covers whole strata, so each stratum's events beyond its last step make a knot that is thrown away.
    _, knot = np.unique(np.where(kept, step, count) + (count + 1) * sets.stratum, return_inverse=True)
    step_of_knot = np.empty(knot.max() + 1, np.int64)
    step_of_knot[knot] = step
    knot_shape = np.append(shape, 0.0)[step_of_knot]

    def blurred() -> Iterator[Floats]:
        linear = _linear_functions(draws)
        for knots, moves in log_increments(deaths, x, knot, draws, knot_shape, workers) if count else ():
            steps = step_of_knot[knots]
            moves, steps = moves[steps >= 0], steps[steps >= 0]
            moves[few[steps]] = moves[few[steps]] @ linear @ linear.T
            moves[dominated[steps]] = moves[dominated[steps]].mean(axis=1, keepdims=True)
            if len(steps):
                yield moves

    level, loadings, components = compress(blurred(), shape)
    unit = PRECISION / np.sqrt(shape)
    return Baseline(
        last_time=pooling.last_time,
        starts=pooling.starts,
        time=pooling.end,
        knot=np.arange(count),
        share=np.ones(count),
        level=np.floor(level / unit + evenly(count)) * unit,
        shape=shape,
        loadings=loadings,
        components=(np.round(components * _COMPONENT_GRID) / _COMPONENT_GRID).astype(np.float32),
        begin=pooling.begin,
        whole_times=pooling.whole_times,
    )


def _linear_functions(draws: Draws) -> Floats:
    """Draws by an orthonormal basis of the constant and the coefficients, or of those that vary most."""
    squares = np.bincount(draws.place.ravel(), draws.values.ravel() ** 2, len(draws.columns) + 1)[:-1]
    varying = np.argsort(draws.mean() ** 2 - squares / DRAWS, kind="stable")[:_MOST_SLOPES]
    return np.linalg.qr(np.column_stack([np.ones(DRAWS), draws.dense(varying)]))[0]
