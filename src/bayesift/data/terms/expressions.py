"""The arithmetic that a formula may do. An expression is data, and is never run as Python."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from bayesift.arrays import Floats
from bayesift.data import limits

Expression = str | float | tuple[Any, ...]
"""A column's name, a number, or an operation's name followed by its operands."""

FUNCTIONS: dict[str, np.ufunc] = {
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "abs": np.absolute,
}
COMPARISONS: dict[str, np.ufunc] = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}
_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
_OPERATIONS: dict[str, np.ufunc] = {**FUNCTIONS, **COMPARISONS, **_ARITHMETIC}


def sources(expression: Expression) -> tuple[str, ...]:
    """The columns that an expression reads, each once."""
    if isinstance(expression, tuple):
        return tuple(dict.fromkeys(name for operand in expression[1:] for name in sources(operand)))
    return (expression,) if isinstance(expression, str) else ()


def evaluate(expression: Expression, column: Callable[[str], Floats]) -> Floats:
    """The expression's values: not finite wherever an operand is missing or any step is undefined."""
    if not isinstance(expression, tuple):
        return column(expression) if isinstance(expression, str) else np.array(expression)
    operands = [evaluate(operand, column) for operand in expression[1:]]
    with np.errstate(all="ignore"):
        values = _OPERATIONS[expression[0]](*operands)
    for operand in operands:
        values = np.where(np.isfinite(operand), values, np.nan)
    return values


def checked(value: object, depth: int = 0) -> Expression:
    """An expression from nested lists, or a ValueError if it is anything else or too deep."""
    if isinstance(value, str):
        return value
    if isinstance(value, int | float):
        return float(value)
    if not isinstance(value, list | tuple) or depth > limits.FORMULA_DEPTH:
        raise ValueError("not an expression")
    name, *operands = value
    if name not in _OPERATIONS or _OPERATIONS[name].nin != len(operands):
        raise ValueError("an unknown operation")
    return (name, *(checked(operand, depth + 1) for operand in operands))
