"""False alarms of the guards on honest tables, and their misses on tables with wrong cells."""

import numpy as np
import pandas as pd
from harness import heading, main, row
from scipy import special, stats

import bayesift as bs
from bayesift.data.prepare import response_study, survival_study
from bayesift.families.registry import GLM_FAMILIES

FAMILIES = ("cox", "binomial", "gaussian", "poisson", "negative-binomial")
FIRST_SEED = 100_000
"""The guards' thresholds were chosen on earlier seeds."""


def honest_columns(rng, n):
    def some(share):
        return rng.random(n) < share

    return {
        "age": rng.normal(60, 11, n).round().clip(18, 99),
        "crp": rng.lognormal(1, 1.3, n).round(1),
        "ferritin": rng.lognormal(5, 2, n).round(),
        "income": (1e4 * rng.pareto(1.5, n)).round(),
        "pack_years": some(0.4) * rng.gamma(2, 12, n).round(),
        "radiation": some(0.5) * rng.normal(60, 5, n).round(),
        "calcium_score": some(0.5) * rng.lognormal(4, 1.8, n).round(),
        "visits": rng.negative_binomial(0.5, 0.1, n),
        "nodes": rng.poisson(1.5, n),
        "change": rng.standard_t(3, n),
        "psa_dt": rng.lognormal(6, 1.1, n).round(),
        "arm_id": rng.integers(1, 5, n),
        "dose": rng.choice([1, 3, 9], n),
        "oxygen": (100 - rng.gamma(1.5, 2, n)).round().clip(0, 99),
        "age_at_entry": rng.normal(50, 9, n).round(),
        "symptom_days": rng.geometric(0.1, n),
        "apgar": 9 - rng.poisson(0.7, n),
        "two_humps": rng.normal(5 + 8 * some(0.2)).round(1),
        "carrier": 1 * some(0.02),
        "white_cells": np.where(some(0.03), rng.lognormal(3.5, 0.7, n), rng.lognormal(2, 0.3, n)).round(1),
    }


def with_outcome(rng, frame, eta, family):
    if family == "cox":
        event, end = rng.exponential(900 * np.exp(-eta)), rng.uniform(30, 2000, len(eta))
        return frame.assign(time=np.ceil(np.minimum(event, end)), y=1 * (event <= end))
    mean = np.exp(np.clip(eta, -5, 4))
    draws = {
        "binomial": rng.binomial(1, special.expit(1.5 * eta - 0.5)),
        "gaussian": eta + rng.standard_t(4, len(eta)),
        "poisson": rng.poisson(mean),
        "negative-binomial": rng.poisson(mean * rng.gamma(0.7, 3, len(eta))),
    }
    return frame.assign(y=draws[family])


def verdict(frame, family):
    try:
        if family == "cox":
            study = survival_study(frame, time="time", event="y")
        else:
            study = response_study(frame, response="y", family=GLM_FAMILIES[family].outcome_rule)
    except bs.InputError:
        return "stopped"
    return "warned" if study.warnings else "silent"


def false_alarms():
    """Twelve of the honest columns. Four have an effect, on their own scale or on that of their ranks."""
    heading("Rows", "Tables", "Stopped", "Warned")
    for n in (60, 150, 400, 2000):
        verdicts = []
        for seed in range(500):
            rng, eta = np.random.default_rng([FIRST_SEED + seed, n]), np.zeros(n)
            frame = pd.DataFrame(honest_columns(rng, n)).sample(12, axis=1, random_state=rng)
            for _, x in frame.iloc[:, :4].items():
                by_rank, plain = stats.norm.ppf(x.rank() / (n + 1)), ((x - x.mean()) / (x.std() or 1)).clip(-6, 6)
                eta += rng.choice([-1, 1]) * rng.uniform(0.2, 0.7) * rng.choice([by_rank, plain])
            verdicts.append(verdict(with_outcome(rng, frame, eta, FAMILIES[seed % 5]), FAMILIES[seed % 5]))
        row(n, len(verdicts), verdicts.count("stopped"), verdicts.count("warned"))


def misses():
    """From 0.5% to 10% of a column's cells are wrong. The column has an effect of 0.5 for each deviation, or none."""
    faults = {
        "Creatinine, times 88.4": (lambda z: np.exp(0.35 * z).round(2), 88.4),
        "Glucose, times 18": (lambda z: np.exp(1.8 + 0.3 * z).round(1), 18),
        "Height, in metres": (lambda z: (170 + 9 * z).round(), 0.01),
        "A protein, 0 for undetected": (lambda z: 22 + 2 * z, 0),
    }
    heading("Wrong cells", "Tables", "Stopped, with an effect", "Stopped, with none")
    for name, (measure, factor) in faults.items():
        stopped = {0.5: 0, 0.0: 0}
        for seed in range(200):
            rng, family = np.random.default_rng(FIRST_SEED + seed), FAMILIES[seed % 5]
            z, other = rng.normal(size=(2, n := rng.choice([150, 400, 2000])))
            is_wrong = np.arange(n) < n * rng.choice([0.005, 0.02, 0.1])
            frame = pd.DataFrame({"x": measure(z) * np.where(is_wrong, factor, 1), "other": other})
            for effect in stopped:
                stopped[effect] += (
                    verdict(with_outcome(rng, frame, effect * z + other / 2, family), family) == "stopped"
                )
        row(name, 200, *stopped.values())


if __name__ == "__main__":
    main(false_alarms, misses)
