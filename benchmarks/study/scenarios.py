"""Survival data with a known truth."""

import zlib
from dataclasses import dataclass

import numpy as np
import pandas as pd

EFFECTS = {"none": (), "weak": (0.35, -0.3, 0.25, -0.25, 0.2), "strong": (1.0, -0.8, 0.7, -0.6, 0.5)}
"""Log hazard ratios per standard deviation."""
CENSORED = {"light": 0.2, "heavy": 0.7, "dependent": 0.5}
HELD_OUT = 500


def generator(*key):
    return np.random.default_rng(zlib.crc32(repr(key).encode()))


def columns(rng, n, p, rho):
    """Standard normal, with correlation rho ** |i - j|."""
    x = rng.standard_normal((p, n))
    if rho:
        for j in range(1, p):
            x[j] = rho * x[j - 1] + np.sqrt(1 - rho**2) * x[j]
    return x.T


def table(x, **outcome):
    return pd.DataFrame(x, columns=[f"x{j}" for j in range(x.shape[1])]).assign(**outcome)


@dataclass(frozen=True)
class Sample:
    x: np.ndarray
    time: np.ndarray
    event: np.ndarray

    def __getitem__(self, rows):
        return Sample(self.x[rows], self.time[rows], self.event[rows])


@dataclass(frozen=True)
class Scenario:
    """log T = -x'b + error. Gumbel errors make that a Cox model with coefficients b; the others do not."""

    p: int
    signal: str = "strong"
    rho: float = 0.0
    censoring: str = "light"
    errors: str = "gumbel"
    n: int = 200

    @property
    def label(self):
        parts = ["no signal" if self.signal == "none" else self.signal]
        parts += ["correlated"] if self.rho else []
        parts += [f"{self.censoring} censoring"] if self.censoring != "light" else []
        parts += [f"{self.errors} AFT"] if self.errors != "gumbel" else []
        return ", ".join(parts)

    def draw(self, replicate):
        """Training rows, uncensored held-out rows and the coefficients."""
        rng, n, effects = generator(self, replicate), self.n + HELD_OUT, EFFECTS[self.signal]
        x, beta = columns(rng, n, self.p, self.rho), np.zeros(self.p)
        active = rng.choice(self.p, len(effects), replace=False)
        beta[active] = effects
        noise = {
            "gumbel": -rng.gumbel(size=n),
            "normal": rng.normal(scale=np.pi / np.sqrt(6), size=n),  # The Gumbel's spread.
            "Cauchy": rng.standard_cauchy(n),
        }
        failure, leaving = noise[self.errors] - x @ beta, -rng.gumbel(size=n)
        if self.censoring == "dependent":
            # Through one column that matters and one that does not.
            leaving -= x[:, active[0]] + x[:, rng.choice(np.flatnonzero(beta == 0))]
        leaving += np.quantile(failure - leaving, 1 - CENSORED[self.censoring])
        leaving[self.n :] = np.inf
        # Every method sees only the order of the times, and ranks keep Cauchy tails from underflowing.
        ranks = 1.0 + np.minimum(failure, leaving).argsort().argsort()
        rows = Sample(x, ranks, failure <= leaving)
        return rows[: self.n], rows[self.n :], beta


def scenarios(p):
    """One change at a time from five effects, independent columns, light censoring and proportional hazards."""
    return [
        Scenario(p, "none"),
        Scenario(p, "weak"),
        Scenario(p, "strong"),
        Scenario(p, "weak", rho=0.8),
        Scenario(p, rho=0.8),
        Scenario(p, censoring="heavy"),
        Scenario(p, censoring="dependent"),
        Scenario(p, errors="normal"),
        Scenario(p, errors="Cauchy"),
    ]
