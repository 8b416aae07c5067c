"""A likelihood whose own parameters, such as a dispersion, cutpoints or a scale, stay at given values.

Maximising over them suits a model with few columns. A linear predictor with many would drive a scale to nothing.
"""

from __future__ import annotations

import copy

import numpy as np

from bayesift.arrays import Floats
from bayesift.families.base import (
    VALUES,
    WEIGHT,
    BoundFamily,
    Likelihood,
    Point,
    diagonal_curve,
    diagonal_inform,
    evaluate,
    new_point,
)


def likeliest_parameters(family: BoundFamily, eta: Floats) -> Floats:
    """Empty for a family that has none."""
    likelihood, point = family.likelihood, new_point(family.likelihood)
    evaluate(likelihood, eta, point)
    if likelihood.n_nuisance:
        return point.nuisance[VALUES, : likelihood.n_nuisance].copy()
    return np.full(int(family.has_dispersion), point.dispersion)


def holding(likelihood: Likelihood, parameters: Floats) -> Likelihood:
    """A copy, which shares its rows. The size of any clusters' effects is still maximised."""
    held = copy.copy(likelihood)
    if not len(parameters):
        return held
    held.null_nuisance = parameters
    if (inner := getattr(getattr(likelihood, "groups", None), "inner", None)) is not None:
        held.groups = copy.copy(likelihood.groups)
        held.groups.inner = holding(inner, parameters)
    elif likelihood.n_nuisance:
        held.evaluate, held.curve, held.inform = likelihood.at_nuisance, diagonal_curve, diagonal_inform
    else:
        held.evaluate, held.at_nuisance = _at_held_dispersion, likelihood.evaluate
    return held


def total_weight(family: BoundFamily, parameters: Floats, eta: Floats) -> float:
    """The rows' information, which is inversely as a dispersion or a squared scale."""
    likelihood = holding(family.likelihood, parameters)
    point = new_point(likelihood)
    evaluate(likelihood, eta, point)
    return float(point.rows[WEIGHT, : likelihood.n].sum())


def dispersion_ratio(family: BoundFamily, parameters: Floats, eta: Floats) -> float:
    """The dispersion that is likeliest at a linear predictor, over that of some parameters. It is 1 without any."""
    if not len(parameters):
        return 1.0
    return total_weight(family, parameters, eta) / total_weight(family, likeliest_parameters(family, eta), eta)


def _at_held_dispersion(family: Likelihood, eta: Floats, point: Point) -> float:
    point.dispersion, point.holds_dispersion = family.null_nuisance[0], True
    return family.at_nuisance(family, eta, point)
