from __future__ import annotations

import pickle
from collections.abc import Callable

import numpy as np
import pytest

from bayesift.arrays import Floats
from bayesift.runtime import simd
from bayesift.runtime.jit import kernel
from bayesift.runtime.structs import Matrix, Struct


@kernel
def exp_and_log(x, exps, logs, lanes):
    for i in range(0, len(x), lanes):
        simd.store(exps, i, simd.exp(simd.load(x, i)))
        simd.store(logs, i, simd.log(simd.absolute(simd.load(x, i))))


@pytest.mark.parametrize(("dtype", "reach", "error"), [(np.float64, 700, 1e-13), (np.float32, 80, 1e-6)])
def test_vector_exp_and_log_match_numpy(dtype, reach, error):
    x = np.linspace(-reach, reach, 80_000).astype(dtype)
    exps, logs = np.empty_like(x), np.empty_like(x)
    exp_and_log(x, exps, logs, 32 // x.itemsize)
    np.testing.assert_allclose(exps, np.exp(x.astype(float)), rtol=error)
    np.testing.assert_allclose(logs, np.log(np.abs(x.astype(float))), rtol=error, atol=error)


class Box(Struct):
    count: int
    scale: float
    table: Matrix
    apply: Callable[[Box, Floats], float]


def second_scaled(box, row):
    return box.scale * row[1:][0]


@kernel
def use(box):
    box.count += 1
    return box.apply(box, box.table[1])


def test_a_struct_is_shared_with_kernels_and_survives_pickling():
    box = Box(scale=2.0, table=np.arange(6.0).reshape(2, 3), apply=second_scaled)
    assert use(box) == 8.0
    twin = pickle.loads(pickle.dumps(box))
    assert (use(twin), twin.count, box.count) == (8.0, 2, 1)
