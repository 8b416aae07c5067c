"""Seeded tables with every feature of follow-up, and a short way to fit them."""

import functools

import numpy as np
from engine.tables import each_mode, table

import bayesift as bs


def fit_of(frame, family, **options):
    if family == "cox":
        return bs.cox(frame, time="time", event="y", **options)
    if family == "weibull":
        return bs.parametric(frame, time="time", event="y", distribution=family, **options)
    return bs.glm(frame, response="y", family=family, **options)


def follow_up(n, seed=0, grain=10):
    """Two strata, delayed entry, weights, a factor, and times tied at 1 / grain."""
    rng = np.random.default_rng(seed)
    frame = table("gaussian", n, 3, seed).drop(columns="y")
    frame["grade"], frame["site"] = rng.choice(list("abc"), n), rng.choice(["north", "south"], n)
    eta = 0.7 * frame.x0 - 0.25 * frame.x2 + 0.4 * (frame.grade == "c") + 0.6 * (frame.site == "south")
    start = rng.uniform(0, 0.6, n) * (rng.random(n) < 0.5)
    failure, censoring = start + rng.exponential(np.exp(-eta)), start + rng.uniform(0, 3, n)
    frame["start"], frame["time"] = np.floor(grain * start), np.ceil(grain * np.minimum(failure, censoring))
    return frame.assign(y=1 * (failure < censoring), copies=rng.integers(1, 4, n))


@functools.cache
def pbc_fit():
    return bs.cox(bs.datasets.pbc(), time="time", event="death")


def modes(fit, terms):
    return each_mode(fit._state.analysis.problem, fit._record.model(terms))


def plain_draws(fit, n, rng, terms=None):
    """Coefficients (after the intercept at the means, if any), drawn one model at a time as the definition says."""
    models = fit.models if terms is None else fit.models.head(1).assign(terms=[terms], probability=1.0)
    flat, rows = int(fit.family != "cox"), []
    counts = rng.multinomial(n, models.probability / models.probability.sum())
    for chosen, count in zip(models.terms[counts > 0], counts[counts > 0], strict=True):
        found = modes(fit, chosen)
        for mode, size in zip(found, rng.multinomial(count, [mode.weight for mode in found]), strict=True):
            block = np.zeros((size, flat + len(fit.columns)))
            spread = rng.standard_normal((size, len(mode.mean))) @ np.linalg.cholesky(mode.covariance).T
            if np.isfinite(mode.df):
                spread /= np.sqrt(rng.chisquare(mode.df, (size, 1)) / mode.df)
            block[:, [*range(flat), *(mode.columns + flat)]] = mode.mean + spread
            rows.append(block)
    return np.concatenate(rows)


def bands(values, level=0.95):
    """Mean, lower and upper over the first axis, along a new last one."""
    return np.stack([values.mean(axis=0), *np.quantile(values, [(1 - level) / 2, (1 + level) / 2], axis=0)], axis=-1)
