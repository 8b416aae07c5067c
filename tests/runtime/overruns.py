"""A program whose kernels reach one cell in each of several ways. It prints how each attempt ended.

Every attempt runs in a process of its own, since an overrun aborts it.
"""

from __future__ import annotations

import os
import resource
from collections.abc import Callable

import numpy as np

from bayesift.arrays import Floats
from bayesift.runtime.jit import kernel
from bayesift.runtime.simd import load, store, total
from bayesift.runtime.structs import Matrix, Struct, pointer

CONSTANTS = np.arange(8.0)
# Each way's first and last index within bounds.
WAYS = {
    "read": (0, 7),
    "write": (0, 7),
    "row": (0, 2),
    "cell of a row": (0, 7),
    "slice": (0, 4),
    "start of a slice": (0, 7),
    "vector load": (0, 4),
    "vector store": (0, 4),
    "constant array": (-8, 7),
    "list": (0, 1),
    "plain array": (-8, 7),
    "vector of a plain array": (0, 4),
    "pointer to a plain array": (0, 7),
}


class Cells(Struct):
    line: Floats
    table: Matrix
    others: list[Cells]
    number: float
    reach: Callable[[Cells, Floats, int, int], float]


def reach_by_pointer(cells, line, way, i):
    if way == 0:
        return line[i]
    if way == 1:
        cells.line[i] = 1.0
    if way == 2:
        return cells.table[i][0]
    if way == 3:
        return cells.table[1][i]
    if way == 4:
        return line[3:][i]
    if way == 5:
        return line[i:][0]
    if way == 6:
        return total(load(line, i))
    if way == 7:
        store(cells.table[0], i, 1.0)
    if way == 8:
        return CONSTANTS[i]
    return cells.others[i].number if way == 9 else 0.0


@kernel
def reach(cells, plain, way, i):
    if way == 10:
        return plain[i]
    if way == 11:
        return total(load(plain, i))
    if way == 12:
        return pointer(plain)[i]
    return cells.reach(cells, cells.line, way, i)


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    memory = np.zeros((7, 8))
    cells = Cells(line=memory[1], table=memory[2:5], others=[Cells(), Cells()], reach=reach_by_pointer)
    reach(cells, memory[5], 0, 0)
    for way, (name, (first, last)) in enumerate(WAYS.items()):
        statuses = []
        for index in (first - 1, first, last, last + 1):
            if not (child := os.fork()):
                reach(cells, memory[5], way, index)
                os._exit(0)
            statuses.append(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        print(name, *statuses, sep=",")
