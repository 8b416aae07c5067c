"""Adjusted effects: python benchmarks/effects.py [coverage] [rival]"""

import warnings

import numpy as np
import pandas as pd
import rivals
from harness import heading, main, ratio, row, timed
from scipy import special

import bayesift as bs

ROWS, EFFECT = 500, 0.3
DESIGNS = [
    ("cox", "plain", 10),
    ("binomial", "plain", 10),
    ("gaussian", "plain", 10),
    ("cox", "plain", 1000),
    ("binomial", "plain", 1000),
    ("cox", "bent confounder", 10),
    ("cox", "dose", 10),
    ("binomial", "three arms", 10),
    ("binomial", "gaps", 10),
    ("binomial", "clusters", 10),
]
_TABLES = 200


def confounded(family, design, candidates, seed):
    """x0 and x1 decide the treatment and touch the outcome a little. Gives the table, keywords and true difference."""
    rng = np.random.default_rng([seed, candidates])
    frame, keywords = pd.DataFrame(rng.normal(size=(ROWS, candidates))).add_prefix("x"), {}
    confounder = frame.x0 + frame.x1
    if design == "bent confounder":
        confounder, keywords["curves"] = frame.x0**2 - 1 + frame.x1, True
    liability = 1.2 * confounder + rng.logistic(size=ROWS)
    treatment = {"dose": liability / 2, "three arms": np.digitize(liability, [-1, 1])}.get(design, 1 * (liability > 0))
    untreated = 0.15 * confounder + 0.6 * frame.x2
    if design == "clusters":
        frame["centre"], keywords["cluster"] = np.arange(ROWS) % 50, "centre"
        untreated += 0.7 * rng.normal(size=50)[frame.centre]
    if design == "three arms":
        keywords["categorical"] = ["trt"]
    if design == "gaps":
        frame["x0"] = frame.x0.mask(rng.random(ROWS) < 0.3)
    eta, frame = untreated + EFFECT * treatment, frame.assign(trt=treatment)
    if family == "cox":
        event, end = rng.exponential(np.exp(-eta)), rng.uniform(0, 3, ROWS)
        frame = frame.assign(time=np.minimum(event, end), y=1 * (event < end))
        keywords, mean = keywords | {"time": "time", "event": "y"}, lambda eta: -np.expm1(-np.exp(eta))
    else:
        y = eta + rng.normal(size=ROWS) if family == "gaussian" else 1 * (eta + rng.logistic(size=ROWS) > 0)
        frame, keywords = frame.assign(y=y), keywords | {"response": "y", "family": family}
        mean = np.asarray if family == "gaussian" else special.expit
    return frame, keywords, np.mean(mean(untreated + EFFECT) - mean(untreated))


def coverage():
    heading(
        "Family", "Design", "Candidates", "Averaged, %", "Adjusted, %", "Difference, %", "Width, adjusted / averaged"
    )
    warnings.simplefilter("ignore", bs.InputWarning)
    for family, design, candidates in DESIGNS:
        results = []
        for seed in range(_TABLES):
            frame, keywords, difference = confounded(family, design, candidates, seed)
            search = bs.Auto(sweeps=40, chains=2)
            analyse = bs.cox if family == "cox" else bs.glm
            fit = analyse(frame, always="trt", search=search, jobs=1, progress=False, **keywords)
            averaged = fit.coefficients(terms=["trt"]).iloc[0][["lower", "upper"]].to_numpy(float)
            table = fit.adjusted_effect("trt", [0, 1], [1.0] if family == "cox" else None).table
            adjusted, risks = table[["lower", "upper"]].to_numpy()[:2]
            adjusted = adjusted if family == "gaussian" else np.log(adjusted)
            pairs = (averaged, EFFECT), (adjusted, EFFECT), (risks, difference)
            results.append(
                [*(100 * (low < truth < high) for (low, high), truth in pairs), np.ptp(adjusted) / np.ptp(averaged)]
            )
        *covered, width = np.mean(results, axis=0)
        row(family, design, candidates, *(f"{share:.1f}" for share in covered), f"{width:.2f}")


def rival():
    """The five-year risk of death under hormone therapy, from the table to the interval."""
    frame = bs.datasets.rotterdam()[["dtime", "death", "hormon", "age", "meno", "size", "grade", "nodes", "pgr", "er"]]

    def ours():
        fit = bs.cox(frame, time="dtime", event="death", always="hormon")
        return fit.adjusted_effect("hormon", times=[1825])

    ours()
    seconds, effect = timed(ours, 5)
    theirs = rivals.ate(frame, "dtime", "death", "hormon", effect.confounders.index, 1825)
    heading("", "Risk difference", "Lower", "Upper", "Seconds", "Ratio")
    ends = effect.table.query("measure == 'difference'")[["estimate", "lower", "upper"]].iloc[0]
    row("bayesift, selection included", *(f"{end:.4f}" for end in ends), seconds, "")
    for name, found in (theirs or {}).items():
        row(
            f"`ate`, {name}",
            *(f"{end:.4f}" for end in found["ends"]),
            found["seconds"],
            ratio(found["seconds"], seconds),
        )


if __name__ == "__main__":
    main(coverage, rival)
