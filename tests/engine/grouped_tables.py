"""Made-up tables whose rows come in clusters or matched sets."""

import numpy as np
import pandas as pd

import bayesift as bs

TERMS = ["within", "between", "noise"]


def clustered(family, clusters=40, size=6, seed=0, sd=0.8, between=0.5):
    random, n, group = np.random.default_rng(seed), clusters * size, np.repeat(np.arange(clusters), size)
    frame = pd.DataFrame({"within": random.normal(size=n), "between": random.normal(size=clusters)[group]})
    frame = frame.assign(noise=random.normal(size=n), centre=[f"ward {number}" for number in group])
    score = 0.7 * frame["within"] + between * frame["between"]
    if family == "cox":
        hazard = np.exp(score) * random.gamma(sd**-2, sd**2, clusters)[group]
        event, censoring = random.exponential(size=n) / hazard, random.exponential(3, n)
        return frame.assign(time=np.minimum(event, censoring), y=(event < censoring).astype(int))
    score += random.normal(0, sd, clusters)[group]
    if family == "gaussian":
        return frame.assign(y=500 + 20 * (score + random.normal(size=n)))
    if family == "binomial":
        return frame.assign(y=random.binomial(1, 1 / (1 + np.exp(-score))))
    return frame.assign(y=random.poisson(np.exp(score) * (1 if family == "poisson" else random.gamma(2, 0.5, n))))


def clustered_fit(frame, family, **options):
    options = {"cluster": "centre", "jobs": 1} | options
    if family == "cox":
        return bs.cox(frame, time="time", event="y", **options)
    return bs.glm(frame, response="y", family=family, **options)


def matched(sets, size, cases, seed=0):
    """The exposure differs between sets, as it does where matching matters. `age` is what they were matched on."""
    random, group = np.random.default_rng(seed), np.repeat(np.arange(sets), size)
    frame = pd.DataFrame(random.normal(size=(len(group), 2)), columns=["exposure", "noise"])
    frame["exposure"] += random.normal(0, 2, sets)[group]
    liability = 0.9 * frame["exposure"] + random.gumbel(size=len(group))
    y = (liability.groupby(group).rank(ascending=False) <= cases).astype(int)
    return frame.assign(age=random.normal(size=sets)[group], y=y, pair=[f"set {number}" for number in group])
