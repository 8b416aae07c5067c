"""Clusters and matched sets.

python benchmarks/clusters.py [speed] [growth] [matched] [selection] [coverage] [pairs] [power]

`speed`, `growth` and `matched` take about a minute together. The others are simulations of REPLICATES tables each.
"""

import os
import tracemalloc
from unittest import mock

import numpy as np
import pandas as pd
from harness import heading, main, ratio, row, run_r, timed

import bayesift as bs
from bayesift.scores import space

REPLICATES = int(os.environ.get("REPLICATES", "100"))
FAMILIES = os.environ.get("FAMILIES", "cox binomial poisson gaussian").split()
DESIGNS = ((20, 100), (500, 4))
EFFECTS = {"within0": 0.4, "within1": -0.25, "between0": 0.5}
CLUSTER_SD = 0.7
ORDINARY_NOISE, BETWEEN_NOISE = [f"within{j}" for j in range(2, 7)], [f"between{j}" for j in range(1, 5)]


def table(family, clusters, size, seed):
    """Seven columns that vary by row and five that vary only by cluster. The clusters' effects are normal."""
    random, n, cluster = np.random.default_rng(seed), clusters * size, np.repeat(np.arange(clusters), size)
    data = pd.DataFrame({f"within{j}": random.normal(size=n) for j in range(7)})
    data = data.assign(**{f"between{j}": random.normal(size=clusters)[cluster] for j in range(5)}, cluster=cluster)
    score = data[list(EFFECTS)] @ list(EFFECTS.values()) + random.normal(0, CLUSTER_SD, clusters)[cluster]
    if family == "cox":
        event, censoring = random.exponential(size=n) / np.exp(score), random.exponential(2, n)
        return data.assign(time=np.minimum(event, censoring), y=(event < censoring).astype(int))
    if family == "binomial":
        return data.assign(y=random.binomial(1, 1 / (1 + np.exp(0.5 - score))))
    return data.assign(y=random.poisson(np.exp(score)) if family == "poisson" else score + random.normal(size=n))


def fit(data, family, clustered=True, **options):
    options |= {"progress": False} | ({"cluster": "cluster"} if clustered else {"exclude": "cluster"})
    if family == "cox":
        return bs.cox(data, time="time", event="y", **options)
    return bs.glm(data, response="y", family=family, **options)


def speed():
    """The whole posterior over 12 terms, against one fit in R of the model with all of them."""
    heading("Family", "Clusters", "bayesift, s", "Rival", "One fit, s", "Ours over theirs")
    for family in ("cox", "binomial", "poisson"):
        for clusters, size in DESIGNS:
            data = table(family, clusters, size, seed=1000)
            terms = " + ".join(data.columns[:12])
            fit(data, family)
            ours, _ = timed(lambda data=data, family=family: fit(data, family))
            if family == "cox":
                rival, code = "coxph", f"coxph(Surv(time, y) ~ {terms} + frailty(cluster), d)"
                theirs = run_r(f"median(replicate(3, seconds({code})))", data)
            else:
                rival, code = "glmer", f"glmer(y ~ {terms} + (1 | cluster), d, {family})"
                theirs = run_r(f"seconds({code})", data, "lme4")
            row(family, f"{clusters} of {size}", ours, f"`{rival}`", theirs, theirs and ratio(ours, theirs))


def growth():
    """The same 16 models, with clusters of 10 rows. Memory is the peak of what the call allocates."""
    heading("Family", "Clusters", "Seconds", "Megabytes")
    options = {"terms": [*EFFECTS, "between1"], "search": "enumerate", "jobs": 1}
    for family in ("cox", "binomial"):
        fit(table(family, 10, 10, seed=1000), family, **options)
        for clusters in (10, 100, 1000, 10_000):
            data = table(family, clusters, 10, seed=1000)
            seconds, _ = timed(lambda data=data, family=family: fit(data, family, **options), 1)
            tracemalloc.start()
            fit(data, family, **options)
            row(family, f"{clusters:,}", seconds, tracemalloc.get_traced_memory()[1] / 1e6)
            tracemalloc.stop()


def matched():
    """All 4,096 models of 12 terms in 500 sets, against `clogit` on the full model, scaled up."""
    heading("Sets", "bayesift, s", "One `clogit`, s", "Ratio for all models", "Largest difference")
    for cases, size in ((1, 4), (2, 6)):
        data = table("gaussian", 500, size, seed=1000).filter(regex="within|cluster")
        random = np.random.default_rng(0)
        data = data.assign(**{f"within{j}": random.normal(size=len(data)) for j in range(7, 12)})
        liability = 0.9 * data["within0"] - 0.4 * data["within1"] + random.logistic(size=len(data))
        data["y"] = (liability.groupby(data["cluster"]).rank(ascending=False) <= cases).astype(int)
        options = {"response": "y", "matched": "cluster", "search": "enumerate", "progress": False}
        bs.glm(data, max_size=1, **options)
        ours, found = timed(lambda data=data, options=options: bs.glm(data, **options), 1)
        means = found.coefficients("full")["mean"]
        code = f"s <- seconds(m <- clogit(y ~ {' + '.join(means.index)} + strata(cluster), d)); list(s, coef(m))"
        theirs, estimates = run_r(code, data) or (None, means * np.nan)
        difference = float(np.abs(means - estimates).max())
        row(f"{cases}:{size - cases}", ours, theirs, theirs and ratio(4096 * theirs, ours), difference)


def selection():
    """The percentage of each kind of term that is in the median model, and the noise's mean probability."""
    kinds = {"Ordinary noise": ORDINARY_NOISE, "Noise between": BETWEEN_NOISE}
    effects = {"Effects within": ["within0", "within1"], "Effect between": ["between0"]}
    heading("Family", "Clusters", *kinds, *effects, "Noise between, without `cluster`")
    for family in FAMILIES:
        for clusters, size in DESIGNS:
            tables = [table(family, clusters, size, seed) for seed in range(2000, 2000 + REPLICATES)]
            found = pd.DataFrame([fit(data, family, jobs=1).inclusion["probability"] for data in tables])
            ignored = [
                fit(data, family, False, jobs=1, search="gibbs").inclusion["probability"] for data in tables[:10]
            ]
            row(
                family,
                f"{clusters} of {size}",
                *(f"{_selected(found[terms])} ({found[terms].mean(axis=None):.3f})" for terms in kinds.values()),
                *(_selected(found[terms]) for terms in effects.values()),
                _selected(pd.DataFrame(ignored)[BETWEEN_NOISE]),
            )


def power():
    """Mean probabilities with few clusters, by the power of the design effect that divides a term's prior odds."""
    heading("Family", "Power", "Ordinary noise", "Noise between", "Effect between")
    for family in FAMILIES:
        tables = [table(family, 20, 100, seed) for seed in range(5000, 5000 + REPLICATES)]
        for tried in (0.0, 0.5, space.DESIGN_EFFECT_POWER):
            with mock.patch.object(space, "DESIGN_EFFECT_POWER", tried):
                found = pd.DataFrame([fit(data, family, jobs=1).inclusion["probability"] for data in tables])
            kinds = (ORDINARY_NOISE, BETWEEN_NOISE, ["between0"])
            row(family, str(tried), *(f"{found[terms].mean(axis=None):.3f}" for terms in kinds))


def _selected(probabilities):
    return f"{(probabilities > 0.5).mean(axis=None):.1%}"


def coverage():
    """How often the 95% interval of the true model holds each true coefficient."""
    heading("Family", "Clusters", *EFFECTS)
    for family in FAMILIES:
        for clusters, size in DESIGNS:
            covered = []
            for seed in range(4 * REPLICATES):
                data = table(family, clusters, size, seed)
                ends = fit(data, family, terms=list(EFFECTS), max_size=0, jobs=1).coefficients("full")
                covered.append((ends["lower"] < pd.Series(EFFECTS)) & (pd.Series(EFFECTS) < ends["upper"]))
            row(
                family,
                f"{clusters} of {size}",
                *(f"{share:.1%}" for share in pd.DataFrame(covered).mean()[list(EFFECTS)]),
            )


def pairs():
    """1,000 pairs of rows that are much alike. Both effects are 1, and `b` is the same throughout a pair."""
    heading("Family", "Sigma", "Mean of a", "Mean of b", "Intervals that cover a", "Intervals that cover b")
    pair = np.repeat(np.arange(1000), 2)
    for family, sigma in (("binomial", 3), ("poisson", 2)):
        means, covered = [], []
        for seed in range(3000, 3000 + REPLICATES):
            random = np.random.default_rng(seed)
            data = pd.DataFrame({"cluster": pair, "a": random.normal(size=2000), "b": random.normal(size=1000)[pair]})
            odds = np.exp(data["a"] + data["b"] - 2 + random.normal(0, sigma, 1000)[pair])
            data["y"] = random.binomial(1, odds / (1 + odds)) if family == "binomial" else random.poisson(odds)
            found = fit(data, family, max_size=0, jobs=1).coefficients("full").loc[["a", "b"]]
            means.append(found["mean"])
            covered.append((found["lower"] < 1) & (found["upper"] > 1))
        row(family, sigma, *np.mean(means, axis=0), *(f"{share:.0%}" for share in np.mean(covered, axis=0)))


if __name__ == "__main__":
    main(speed, growth, matched, selection, coverage, pairs, power)
