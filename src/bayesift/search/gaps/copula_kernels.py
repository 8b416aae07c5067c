"""The copula's two updates: its regressions given the normals, and the normals given its regressions."""

from __future__ import annotations

import math

from bayesift.arrays import Floats, Ints
from bayesift.runtime.jit import kernel, routine
from bayesift.runtime.linalg import backward, cholesky, forward
from bayesift.runtime.structs import IntMatrix, Matrix, Struct

FIXED, BOUNDED, MISSING = range(3)
"""What a cell says of its normal."""
QUANTILES = 4096


class Latents(Struct):
    n_units: int
    n_fixed: int
    n_latent: int
    n_regressors: Ints
    ridge: Floats
    is_binary: Ints
    kinds: IntMatrix
    low: Matrix
    high: Matrix
    quantiles: Matrix
    z: Matrix
    proposed: Matrix
    values: Matrix
    """These three are coordinates by units."""
    products: Matrix
    """Of the regressors and then the coordinates, with each other."""
    precision: Matrix
    """The coordinates' rows of the joint precision matrix."""
    pull: Matrix
    """That times the units."""
    factor: Matrix
    vector: Floats
    lacking: Ints


@kernel
def draw_precision(latents: Latents, chi_squares: Floats, normals: Floats) -> None:
    """Each regression from its conjugate posterior. A yes/no coordinate's residual variance is 1 by convention."""
    factor, slopes, n_fixed = latents.factor, latents.vector, latents.n_fixed
    for a in range(latents.n_latent):
        for j in range(n_fixed + latents.n_latent):
            latents.precision[a][j] = 0.0
    for a in range(latents.n_latent):
        k, own = latents.n_regressors[a], n_fixed + a
        for i in range(k + 1):
            source = latents.products[i if i < k else own]
            for j in range(i):
                factor[i][j] = source[j]
            factor[i][i] = source[i] + latents.ridge[a] if i < k else source[own] + 1.0
        cholesky(factor, factor, 0, k + 1, 0.0)
        sd = 1.0 if latents.is_binary[a] else 1 / (factor[k][k] * math.sqrt(chi_squares[a]))
        for j in range(k):
            slopes[j] = factor[k][j] + sd * normals[a, j]
        backward(factor, k, slopes)
        for j in range(own + 1):
            slopes[j] = -slopes[j] / sd if j < k else 0.0
        slopes[own] = 1 / sd
        for b in range(a + 1):
            row, weight = latents.precision[b], slopes[n_fixed + b]
            for j in range(own + 1):
                row[j] += weight * slopes[j]


@routine
def _slice_step(latents: Latents, a: int, unit: int, height: float, along: float) -> None:
    """Moves one bounded normal within its bounds (Neal 2003)."""
    own, z = latents.n_fixed + a, latents.z[a][unit]
    variance = 1 / latents.precision[a][own]
    away = latents.pull[a][unit] * variance
    reach = math.sqrt(away * away - 2 * variance * math.log(1 - height))
    low, high = max(latents.low[a][unit], z - away - reach), min(latents.high[a][unit], z - away + reach)
    latents.z[a][unit] = latents.proposed[a][unit] = moved = low + along * (high - low)
    for b in range(latents.n_latent):
        latents.pull[b][unit] += latents.precision[b][own] * (moved - z)


@kernel
def propose(latents: Latents, angle: float, uniforms: Floats, normals: Floats) -> None:
    """A unit's gaps move together, by a Crank-Nicolson step about their conditional mean.

    The bounded normals move first, unless there are no `uniforms`.
    """
    factor, step, lacking = latents.factor, latents.vector, latents.lacking
    kept, fresh = math.cos(angle), math.sin(angle)
    used_uniforms = used_normals = 0
    factored = -1
    for unit in range(latents.n_units):
        count, is_same = 0, True
        for a in range(latents.n_latent):
            if latents.kinds[a][unit] == BOUNDED and len(uniforms):
                _slice_step(latents, a, unit, uniforms[used_uniforms, 0], uniforms[used_uniforms, 1])
                used_uniforms += 1
            elif latents.kinds[a][unit] == MISSING:
                is_same &= lacking[count] == a
                lacking[count], count = a, count + 1
        if not is_same or count != factored:
            for i in range(count):
                for j in range(i + 1):
                    factor[i][j] = latents.precision[lacking[i]][latents.n_fixed + lacking[j]]
            cholesky(factor, factor, 0, count, 0.0)
            factored = count
        for i in range(count):
            step[i] = latents.pull[lacking[i]][unit]
        forward(factor, count, step, step)
        for i in range(count):
            step[i] = (kept - 1) * step[i] + fresh * normals[used_normals + i]
        backward(factor, count, step)
        used_normals += count
        for i in range(count):
            a = lacking[i]
            latents.proposed[a][unit] = z = latents.z[a][unit] + step[i]
            share = 0.5 * math.erfc(-z / math.sqrt(2.0))
            latents.values[a][unit] = latents.quantiles[a][max(0, min(int(share * QUANTILES), QUANTILES - 1))]
