"""How far Laplace's approximation moves the answer, against importance sampling and reversible jump."""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy import special

import bayesift as bs

from . import importance
from .scenarios import columns, generator, table

EFFECTS = np.array([0.7, 0.0, -0.4, 0.0, 0.2, 0.0])
PBC_TERMS = ["age", "albumin", "copper", "edema", "protime", "stage"]
PIMA_TERMS = ["npreg", "glu", "bp", "bmi", "ped", "age"]


@dataclass(frozen=True)
class Case:
    family: str
    source: str
    """Either "real" data, or simulated columns that are "normal" or "rare": yes in a tenth of the rows."""
    events: int | None
    """Exactly so many events among 100 rows; None for a real table as it is, or 200 simulated rows."""

    @property
    def replicates(self):
        return 1 if self.source == "real" and not self.events else 10

    @property
    def label(self):
        real = "PBC" if self.family == "Cox" else "Pima"
        return {"real": real, "normal": "normal columns", "rare": "rare yes/no columns"}[self.source]

    def draw(self, rng):
        """Standardised columns, times and events."""
        if self.source != "real":
            x, time, event = self._simulate(rng, 2000 if self.events else 200)
        elif self.family == "Cox":
            data = bs.datasets.pbc()
            x, time, event = data[PBC_TERMS].to_numpy(float), data["time"].to_numpy(), data["death"].to_numpy(bool)
        else:
            data = bs.datasets.pima()
            x, time, event = data[PIMA_TERMS].to_numpy(float), np.ones(len(data)), data["type"].to_numpy() == "Yes"
        if self.events:
            counts = ((event, self.events), (~event, 100 - self.events))
            rows = np.concatenate([rng.choice(np.flatnonzero(kind), count, replace=False) for kind, count in counts])
            x, time, event = x[rows], time[rows], event[rows]
        return (x - x.mean(axis=0)) / x.std(axis=0), time, event

    def _simulate(self, rng, n):
        x = columns(rng, n, len(EFFECTS), 0.5)
        if self.source == "rare":
            x = 2.0 * (x > special.ndtri(0.9))
        failure, leaving = rng.exponential(size=n) / np.exp(x @ EFFECTS), rng.exponential(size=n)
        # Of two exponentials, the chance that one comes first is logistic in its log rate.
        return x, np.minimum(failure, leaving), failure <= leaving


CASES = [
    Case(family, source, events)
    for family in ("Cox", "logistic")
    for events in (None, 20)
    for source in ("real", "normal", "rare")
]


def compare(case, replicate):
    """Every model of six candidates, scored both ways."""
    rng = generator(case, replicate)
    x, time, event = case.draw(rng)
    family = importance.Cox(x, time, event) if case.family == "Cox" else importance.Logistic(x, event)

    def fit(search):
        if case.family == "Cox":
            data = table(x, time=time, event=event)
            return bs.cox(data, time="time", event="event", ties="breslow", search=search, jobs=1, progress=False)
        return bs.glm(table(x, event=event), response="event", search=search, jobs=1, progress=False)

    p, precision = x.shape[1], family.precision()
    holds = np.array(list(itertools.product([False, True], repeat=p)))
    scores = [importance.log_marginals(family, precision, np.flatnonzero(model), rng) for model in holds]
    plain, sampled, error = np.transpose(scores)
    enumerated, jumped = fit("enumerate"), fit(bs.RjMcmc(tolerance=0.003, max_seconds=None))
    laplace = np.array([enumerated.log_bayes_factor([f"x{j}" for j in np.flatnonzero(model)]) for model in holds])
    weights = special.softmax(sampled - np.log(special.comb(p, holds.sum(axis=1))))
    exact = weights @ holds
    approximate, reversible = (each.inclusion["probability"].to_numpy() for each in (enumerated, jumped))
    worst = np.abs(approximate - exact).argmax()
    return {
        "events": event.sum(),
        "plain_gap": np.abs(laplace - (plain - plain[0])).max(),
        "log_error": np.abs(laplace - (sampled - sampled[0])).max(),
        "moved": abs(approximate - exact)[worst],
        "approximate": approximate[worst],
        "exact": exact[worst],
        "sampling_error": np.sqrt((weights * error) ** 2 @ (holds - exact) ** 2).max(),
        "moved_rjmcmc": np.abs(approximate - reversible).max(),
        "references_gap": np.abs(exact - reversible).max(),
    }
