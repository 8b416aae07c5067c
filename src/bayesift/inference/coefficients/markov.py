"""A Markov chain on one model's exact posterior, for where the normal distribution at the mode will not do.

The coefficients are the mode plus `position` times `axes`, so that under the normal approximation the position is
standard normal. Axes along which that is roughly true move together by split Hamiltonian Monte Carlo (Shahbaba et
al. 2014): the normal's own dynamics are solved exactly for a quarter of a turn, and only the departure from it is
integrated numerically. Its cost hardly grows with the number of columns. Were the posterior normal, the new position
would be the momentum itself, so balanced momenta give nearly balanced draws.

A one-sided axis, such as that of a group without events, has a wall on one side and a long tail on the other. It moves
by slice sampling (Neal 2003), which needs no step size. Every move leaves the posterior exactly invariant.

A chain has an allowance of passes over the rows for each draw. If its warm-up shows that it would need more, it keeps
its draws less far apart, and then makes each move only some of the time. What is not moved keeps its last value.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.inference.coefficients.density import (
    Density,
    log_density,
    log_density_at,
    predictor,
    select,
    set_gradient,
)
from bayesift.runtime.jit import inline, kernel, routine
from bayesift.runtime.linalg import dot
from bayesift.runtime.simd import LANES, aligned_zeros, load, padded, store
from bayesift.runtime.structs import Matrix, Struct, pointer
from bayesift.runtime.workers import stop_flag

_FIRST_STEPS, _MOST_STEPS = 2, 40
_BRACKET = 6.0
"""The width of a slice's first bracket, in the inverse hyperbolic sine of the position: far enough for any tail."""
_SCALE_BRACKET = 2.0
_WHOLE_VECTOR = -1
"""In place of an axis: all the coefficients are multiplied by one factor."""
_SMALL_TABLE = 20_000
"""Up to this many operations a gradient, moves are cheap and posteriors wide, so draws are kept further apart."""
_SHORT_RUN = 64
"""With fewer draws than this, one may well follow its own mirror image."""
_WARM_UP_SHARE, _FEWEST_WARM_UP_MOVES = 0.25, 2
"""The share of its allowance after which a chain ends its warm-up early."""
_STAGE, _MOST_STAGES = 8.0, 16
"""The most that a stage of `_approach` changes any row's linear predictor."""
_CLEAR_FALL = 1.0
"""A fall in the log density that is far above its error."""
_PRECISION = 1 / 16
"""A Hamiltonian move's departure from its momentum is rounded to this. Exact, it would say too much about the rows."""


class CoefficientChain(Struct):
    density: Density
    stop: Ints
    generator: int
    next_double: Callable[[int], float]
    mode: Floats
    origin: Floats
    """The position at which every coefficient is zero."""
    axes: Floats
    """k axes of k coefficients each, one after another. Axis j moves coefficient j, and others with it."""
    one_sided: Ints
    n_one_sided: int
    steps: int
    allowance: float
    """Of passes over the rows, for each draw."""
    line_passes: int
    """How many the moves along lines have taken."""
    line_chance: float
    hamiltonian_chance: float
    """These two are the probabilities that a move of either kind is made when its turn comes."""
    value: float
    """The log density at `position`."""
    position: Floats
    beta: Floats
    momentum: Floats
    force: Floats
    """The gradient at `position` of the log density's departure from the normal's."""
    knows_force: int
    trial_position: Floats
    trial_beta: Floats
    trial_force: Floats
    rows: Matrix
    """The linear predictor at `position`, and its change along a line."""


def run_chains(
    density: Density,
    modes: Floats,
    axes: Floats,
    one_sided: Ints,
    starts: Ints,
    momenta: Floats,
    allowance: float,
    seed: int,
) -> Floats:
    """Positions, a row for each row of `momenta`. Posterior i has the rows from `starts[i]` to `starts[i + 1]`."""
    bits = np.random.PCG64(seed)
    names = ("position", "beta", "momentum", "force", "trial_position", "trial_beta", "trial_force")
    vectors = aligned_zeros(len(names), padded(density.k) + LANES)
    chain = CoefficientChain(
        density=density,
        allowance=allowance,
        stop=stop_flag(),
        generator=bits.ctypes.state_address,
        next_double=bits.ctypes.next_double,
        rows=aligned_zeros(2, density.scorer.family.n + LANES),
        **dict(zip(names, vectors, strict=True)),
    )
    origins = -np.linalg.solve(axes.swapaxes(1, 2), modes[:, :, None])[:, :, 0]
    positions = np.zeros(momenta.shape)
    given: list[Any] = [np.ascontiguousarray(values) for values in (modes, origins, axes, one_sided, starts, momenta)]
    _run(chain, positions, *given)
    if chain.stop[0]:
        raise KeyboardInterrupt
    return positions


@inline
def _uniform(chain: CoefficientChain) -> float:
    """Above 0, so that it has a logarithm."""
    return 1.0 - chain.next_double(chain.generator)


@inline
def _happens(chain: CoefficientChain, chance: float) -> bool:
    return chance >= 1 or _uniform(chain) < chance


@routine
def _coefficients_at(chain: CoefficientChain, position: Floats, beta: Floats) -> None:
    k = chain.density.k
    for j in range(k):
        beta[j] = chain.mode[j]
    for axis in range(k):
        along, length = chain.axes[axis * k :], position[axis]
        for j in range(k):
            beta[j] += length * along[j]


@routine
def _value_and_force(chain: CoefficientChain, position: Floats, force: Floats) -> float:
    density, k = chain.density, chain.density.k
    _coefficients_at(chain, position, chain.trial_beta)
    value = log_density_at(density, chain.trial_beta)
    set_gradient(density)
    for axis in range(k):
        force[axis] = dot(chain.axes[axis * k :], density.gradient, k) + position[axis]
    return value


@routine
def _hamiltonian_move(chain: CoefficientChain) -> bool:
    """Moves the axes that are not one-sided, from `chain.momentum`. Returns whether the move was accepted."""
    k, position, momentum, force = chain.density.k, chain.trial_position, chain.momentum, chain.trial_force
    if not chain.knows_force:
        chain.value, chain.knows_force = _value_and_force(chain, chain.position, chain.force), True
    for axis in range(k):
        position[axis], force[axis] = chain.position[axis], chain.force[axis]
    angle, value = 0.5 * math.pi / chain.steps, chain.value
    cosine, sine, energy = math.cos(angle), math.sin(angle), 0.5 * dot(momentum, momentum, k) - value
    for _ in range(chain.steps):
        for axis in range(k):
            if not chain.one_sided[axis]:
                here, speed = position[axis], momentum[axis] + 0.5 * angle * force[axis]
                position[axis], momentum[axis] = cosine * here + sine * speed, cosine * speed - sine * here
        value = _value_and_force(chain, position, force)
        if value == -math.inf:
            return False
        for axis in range(k):
            if not chain.one_sided[axis]:
                momentum[axis] += 0.5 * angle * force[axis]
    if not math.log(_uniform(chain)) < energy - (0.5 * dot(momentum, momentum, k) - value):
        return False
    for axis in range(k):
        chain.position[axis], chain.force[axis] = position[axis], force[axis]
    chain.value = value
    return True


@routine
def _open_line(chain: CoefficientChain, direction: Floats) -> None:
    predictor(chain.density, direction, chain.density.zeros, chain.rows[1])


@routine
def _value_along(chain: CoefficientChain, direction: Floats, length: float) -> float:
    """After `_open_line`, a point on the line costs one pass over the rows, however many columns there are."""
    density, here, along = chain.density, chain.rows[0], chain.rows[1]
    for i in range(0, density.scorer.family.n, LANES):
        store(density.eta, i, load(here, i) + load(along, i) * length)
    for j in range(density.k):
        chain.trial_beta[j] = chain.beta[j] + length * direction[j]
    chain.line_passes += 1
    return log_density(density, chain.trial_beta)


@routine
def _approach(chain: CoefficientChain, direction: Floats, length: float, needed: float) -> float:
    """As `_value_along`, but minus infinity as soon as it is clear that the value is below what is `needed`.

    Far beyond a wall, solving for frailties takes hundreds of times the usual work. So with them the point is
    approached in stages. The log density is concave, so once it falls it goes on falling at least as steeply.
    """
    density = chain.density
    has_frailties = density.scorer.family.is_grouped and not density.scorer.flat
    if has_frailties and not density.nonlocal_prior:
        largest = 0.0
        for i in range(density.scorer.family.n):
            largest = max(largest, abs(length * chain.rows[1][i]))
        for stage in range(1, math.ceil(min(largest / _STAGE, _MOST_STAGES))):
            share = stage * _STAGE / largest
            fall = chain.value - _value_along(chain, direction, share * length)
            if fall > _CLEAR_FALL and chain.value - fall / share < needed:
                return -math.inf
    return _value_along(chain, direction, length)


@routine
def _accept_along(chain: CoefficientChain, value: float) -> None:
    """Goes to the point that was last tried. The caller updates the position."""
    density = chain.density
    for i in range(0, density.scorer.family.n, LANES):
        store(chain.rows[0], i, load(density.eta, i))
    for j in range(density.k):
        chain.beta[j] = chain.trial_beta[j]
    chain.value, chain.knows_force = value, False


@routine
def _slice_move(chain: CoefficientChain, axis: int) -> None:
    """Along one axis on the scale of asinh(position) or, for the whole vector, on that of the factor's logarithm."""
    k, scales = chain.density.k, axis == _WHOLE_VECTOR
    direction = chain.beta if scales else chain.axes[axis * k :]
    here, width = (0.0, _SCALE_BRACKET) if scales else (math.asinh(chain.position[axis]), _BRACKET)
    _open_line(chain, direction)
    level = chain.value + math.log(math.cosh(here) * _uniform(chain))
    low = here - width * _uniform(chain)
    high = low + width
    while high - low > 1e-9:
        trial = low + (high - low) * _uniform(chain)
        length = math.expm1(trial) if scales else math.sinh(trial) - chain.position[axis]
        log_jacobian = k * trial if scales else math.log(math.cosh(trial))
        value = _approach(chain, direction, length, level - log_jacobian)
        if value + log_jacobian > level:
            _accept_along(chain, value)
            if scales:
                for j in range(k):
                    chain.position[j] += length * (chain.position[j] - chain.origin[j])
            else:
                chain.position[axis] += length
            return
        low, high = (trial, high) if trial < here else (low, trial)


@routine
def _sign_move(chain: CoefficientChain, axis: int) -> None:
    """A non-local prior has a mode on each side of zero, and no other move is sure to cross between them."""
    direction = chain.axes[axis * chain.density.k :]
    length = -2 * chain.beta[axis] / direction[axis]
    _open_line(chain, direction)
    value = _value_along(chain, direction, length)
    if math.log(_uniform(chain)) < value - chain.value:
        _accept_along(chain, value)
        chain.position[axis] += length


@routine
def _line_moves(chain: CoefficientChain) -> None:
    density = chain.density
    _coefficients_at(chain, chain.position, chain.beta)
    predictor(density, chain.beta, density.scorer.family.offset, chain.rows[0])
    for axis in range(density.k):
        # Half the time, so that two modes of equal height are not visited strictly in turn.
        if density.nonlocal_prior and axis >= density.scorer.flat and _happens(chain, chain.line_chance / 2):
            _sign_move(chain, axis)
        if chain.one_sided[axis] and _happens(chain, chain.line_chance):
            _slice_move(chain, axis)
    # Under complete separation the posterior fills a cone, along which the axes alone would creep.
    if chain.n_one_sided > 1 and _happens(chain, chain.line_chance):
        _slice_move(chain, _WHOLE_VECTOR)


@routine
def _move(chain: CoefficientChain) -> bool:
    """Every kind of move once. False if the Hamiltonian move was rejected."""
    if chain.n_one_sided or chain.density.nonlocal_prior:
        _line_moves(chain)
    if chain.n_one_sided == chain.density.k or not _happens(chain, chain.hamiltonian_chance):
        return True
    return _hamiltonian_move(chain)


@routine
def _random_move(chain: CoefficientChain) -> bool:
    for axis in range(chain.density.k):
        chain.momentum[axis] = math.sqrt(-2 * math.log(_uniform(chain))) * math.cos(2 * math.pi * _uniform(chain))
    return _move(chain)


@routine
def _warm_up(chain: CoefficientChain, n_draws: int) -> float:
    """From the mode, until enough moves are accepted. Each rejection makes the steps finer.

    Returns how many passes one round of the moves along lines takes.
    """
    k = chain.density.k
    chain.steps, chain.n_one_sided, chain.knows_force = _FIRST_STEPS, 0, True
    chain.line_passes, chain.line_chance, chain.hamiltonian_chance = 0, 1.0, 1.0
    for axis in range(k):
        chain.position[axis] = 0.0
        chain.n_one_sided += chain.one_sided[axis]
    chain.value = _value_and_force(chain, chain.position, chain.force)
    wanted = min(2 + n_draws // 16, 16) + min(2 * chain.n_one_sided, 8) + 6 * chain.density.nonlocal_prior
    moves = accepted = 0
    while accepted < wanted and not chain.stop[0]:
        moves += 1
        if _random_move(chain) or chain.steps == _MOST_STEPS:
            accepted += 1
        else:
            chain.steps = min(chain.steps + (chain.steps + 1) // 2, _MOST_STEPS)
        if chain.line_passes + moves * chain.steps > _WARM_UP_SHARE * chain.allowance * n_draws:
            wanted = _FEWEST_WARM_UP_MOVES
    return chain.line_passes / max(moves, 1)


@routine
def _ration(chain: CoefficientChain, n_draws: int, line_cost: float) -> int:
    """Sets the chances of the moves, and returns how many rounds of them lead to each draw.

    All this is fixed before the first draw, so it does not favour the places from which moves are cheap.
    """
    k = chain.density.k
    hamiltonian_cost = chain.steps + (line_cost > 0) if chain.n_one_sided < k else 0
    # A momentum must not depend on the position, which in a short run may have come from its mirror image.
    rounds = 2 if n_draws < _SHORT_RUN else 1
    if chain.density.scorer.family.n * (k + 10) < _SMALL_TABLE:
        affordable = int(chain.allowance / max(line_cost + hamiltonian_cost, 1.0))
        rounds = max(rounds, min(rounds + (2 if chain.n_one_sided > 1 else 1), affordable))
    # Each kind of move may spend half of the allowance, and whatever the other leaves.
    allowance = chain.allowance / rounds
    for_lines = max(allowance - hamiltonian_cost, allowance / 2)
    for_hamiltonian = max(allowance - line_cost, allowance / 2)
    chain.line_chance = for_lines / max(line_cost, for_lines)
    chain.hamiltonian_chance = for_hamiltonian / max(hamiltonian_cost, for_hamiltonian)
    return rounds


@kernel
def _run(
    chain: CoefficientChain,
    positions: Floats,
    modes: Floats,
    origins: Floats,
    axes: Floats,
    one_sided: Ints,
    starts: Ints,
    momenta: Floats,
) -> None:
    k = chain.density.k
    for which in range(len(modes)):
        select(chain.density, which)
        chain.mode, chain.origin = pointer(modes[which]), pointer(origins[which])
        chain.axes, chain.one_sided = pointer(axes[which]), pointer(one_sided[which])
        first, last = starts[which], starts[which + 1]
        if first == last:
            continue
        line_cost = _warm_up(chain, last - first)
        rounds = _ration(chain, last - first, line_cost)
        for draw in range(first, last):
            if chain.stop[0]:
                return
            for _ in range(rounds - 1 if draw > first else 0):
                _random_move(chain)
            for axis in range(k):
                chain.momentum[axis] = momenta[draw, axis]
            _move(chain)
            for axis in range(k):
                departure = chain.position[axis] - momenta[draw, axis]
                if not chain.one_sided[axis]:
                    departure = _PRECISION * math.floor(departure / _PRECISION + 0.5)
                positions[draw, axis] = momenta[draw, axis] + departure
