"""Small seeded tables, and a short way to the engine."""

import dataclasses
from types import SimpleNamespace

import numpy as np
import pandas as pd

from bayesift.data.prepare import response_study, survival_study
from bayesift.data.pricing import read_costs
from bayesift.families.registry import GLM_FAMILIES
from bayesift.search.analysis import Analysis
from bayesift.search.settings import Settings


def predictors(rng, n, p, rho=0.5):
    x = rng.standard_normal((n, p))
    for j in range(1, p):
        x[:, j] = rho * x[:, j - 1] + np.sqrt(1 - rho**2) * x[:, j]
    return pd.DataFrame(x, columns=[f"x{j}" for j in range(p)])


def table(family, n=120, p=4, seed=0, rho=0.5, effects=(0.7, 0.0, -0.35)):
    """The outcome is `y`, with `time` too for Cox regression."""
    rng = np.random.default_rng(seed)
    frame = predictors(rng, n, p, rho)
    eta = frame.to_numpy()[:, : len(effects)] @ effects
    if family == "cox":
        failure, censoring = rng.exponential(np.exp(-eta)), rng.uniform(0, 3, n)
        return frame.assign(time=np.ceil(10 * np.minimum(failure, censoring)), y=1 * (failure < censoring))
    draws = {
        "binomial": lambda: 1 * (rng.logistic(size=n) < eta - 0.5),
        "poisson": lambda: rng.poisson(np.exp(eta / 2)),
        "negative-binomial": lambda: rng.poisson(np.exp(eta + 2) * rng.gamma(2, 0.5, n)),
        "gaussian": lambda: 3 + 2 * (eta + rng.standard_normal(n)),
    }
    return frame.assign(y=draws[family]())


def run(frame, family="cox", **options):
    engine = {f.name: options.pop(f.name) for f in dataclasses.fields(Settings) if f.name in options}
    if family == "cox":
        study = survival_study(frame, **{"time": "time", "event": "y", **options})
    else:
        study = response_study(frame, **{"response": "y", "family": GLM_FAMILIES[family].outcome_rule, **options})
    if "costs" in engine:
        engine["costs"] = read_costs(engine["costs"], study.terms)
    return Analysis(study, Settings(**engine))


def each_mode(problem, model):
    """One model's modes, taken apart."""
    arrays = {name: values for name, values in vars(problem.posterior_of(model)).items() if name != "fitted"}
    return [
        SimpleNamespace(**{name: None if values is None else values[i] for name, values in arrays.items()})
        for i in range(len(arrays["weight"]))
    ]


FAMILIES = ["cox", "binomial", "poisson", "negative-binomial", "gaussian"]
