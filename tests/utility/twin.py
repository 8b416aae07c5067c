"""The definition of utility, written plainly, and small tables to try it on."""

import numpy as np
import pandas as pd
from scipy.special import expit

import bayesift as bs

PAYOFFS = (34.8, -139.2, -69.6, 8.7)
CUTOFFS = np.arange(101) / 100


def patients(n=300, effects=(1.2, -0.8, 0.5, 0.0), seed=0, intercept=-1.0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, len(effects)))
    frame = pd.DataFrame(x, columns=[f"x{j}" for j in range(len(effects))])
    return frame.assign(y=(rng.random(n) < expit(intercept + x @ effects)).astype(int))


def draw_splits(n, count=12, seed=0):
    """Of unequal sizes."""
    return np.random.default_rng(seed).random((count, n)) < 1 / 3


def decide(frame, cost=0.5, **options):
    costs = dict.fromkeys(frame.columns.drop("y"), cost)
    return bs.maximize_utility(frame, **{"response": "y", "costs": costs, "payoffs": bs.Payoffs(*PAYOFFS), **options})


def design(frame, terms):
    parts = [pd.get_dummies(frame[[term]], drop_first=True).to_numpy(float) for term in terms]
    return np.column_stack([np.ones(len(frame)), *parts])


def fit(x, y):
    """Newton's method from zero. As in R, a column that earlier ones determine gets no coefficient."""
    kept = []
    for j in range(x.shape[1]):
        if np.linalg.matrix_rank(x[:, [*kept, j]]) > len(kept):
            kept.append(j)
    beta = np.zeros(x.shape[1])
    for _ in range(22):
        p = expit(x @ beta)
        step = np.linalg.solve(x[:, kept].T * (p * (1 - p)) @ x[:, kept], x[:, kept].T @ (y - p))
        beta[kept] += step
        if abs(step).max() < 1e-10:
            break
    return beta


def earnings(probability, y, cutoffs, payoffs=PAYOFFS):
    """Cases by cutoffs."""
    called = (np.subtract.outer(probability, cutoffs) > 1e-9) | (np.asarray(cutoffs) == 0)
    return np.where(called.T, np.where(y, payoffs[0], payoffs[2]), np.where(y, payoffs[1], payoffs[3])).T


def payoff(frame, terms, splits, payoffs=PAYOFFS, cutoffs=CUTOFFS):
    """The best cutoff's mean payoff, its standard error, and the cutoff."""
    x, y = design(frame, terms), frame["y"].to_numpy()
    table = np.array([earnings(expit(x[s] @ fit(x[~s], y[~s])), y[s], cutoffs, payoffs).mean(axis=0) for s in splits])
    even = (payoffs[3] - payoffs[2]) / (payoffs[3] - payoffs[2] + payoffs[0] - payoffs[1])
    best = np.lexsort((abs(cutoffs - even), -table.mean(axis=0).round(9)))[0]
    return table[:, best].mean(), table[:, best].std(ddof=1) / len(splits) ** 0.5, cutoffs[best]
