"""Competing risks and changing effects: python benchmarks/time_to_event.py [causes] [varying] [risks] [honesty]"""

import numpy as np
import pandas as pd
from harness import heading, main, ratio, row, run_r, timed, workloads

import bayesift as bs

OUTCOME = {"time": "time", "event": "event", "progress": False}


def with_causes(n, p, k, seed=0):
    """Each of k causes has a constant hazard, which two of the columns move."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(n, p))
    times = np.array([random.uniform(0, 4, n), *(random.exponential(size=(k, n)) / hazards(x, k))])
    frame = pd.DataFrame(x, columns=[f"x{j}" for j in range(p)])
    return frame.assign(time=times.min(axis=0), event=times.argmin(axis=0))


def hazards(x, k):
    return np.exp(0.6 * x.T[:k] - 0.3 * x.T[1 : k + 1]) / k


def causes():
    """Every cause's posterior, against the mean time of one cause with the others as censoring."""
    heading("Rows", "Terms", "Causes", "One cause, s", "All, s", "Ratio")
    bs.cox(with_causes(300, 30, 2), event_value=1, competing=2, **OUTCOME)
    for n, p, k, rare in ((2000, 14, 2, 0), (2000, 14, 3, 0), (2000, 14, 2, 3), (2000, 14, 2, 8), (2000, 100, 2, 8)):
        data = with_causes(n, p, k)
        data.loc[: rare - 1, "event"] = k + 1

        def alone(data=data, k=k):
            return [bs.cox(data, event_value=cause + 1, competing=[], **OUTCOME) for cause in range(k)]

        one = timed(alone)[0] / k
        given = OUTCOME | {"event_value": 1, "competing": set(data["event"]) - {0, 1}}
        every = timed(lambda data=data, given=given: bs.cox(data, **given).causes)[0]
        row(n, p, f"{k}, and one of {rare} events" if rare else k, one, every, ratio(every, one))


def varying():
    heading("Data", "Plain, s", "varying=True, s", "Ratio")
    dutch = bs.datasets.rotterdam().drop(columns=["pid", "year", "dtime", "death"])
    tables = {
        "PBC": bs.datasets.pbc().rename(columns={"death": "event"}),
        "GBSG": bs.datasets.gbsg().rename(columns={"rfstime": "time", "status": "event"}),
        "Rotterdam": dutch.rename(columns={"rtime": "time", "recur": "event"}),
        "n = 10,000, p = 30": workloads().tall_cox(10_000, 30, seed=5).data,
    }
    bs.cox(tables["PBC"], varying=True, **OUTCOME)
    for name, data in tables.items():
        plain, changing = (timed(lambda d=data, v=v: bs.cox(d, varying=v, **OUTCOME))[0] for v in (False, True))
        row(name, plain, changing, ratio(changing, plain))


def risks():
    """One model for each of two causes, then risks with bands for 200 rows at three times, fitting included."""
    heading("Rows", "bayesift, s", "riskRegression, s", "Speed-up", "Largest difference")
    data, terms = with_causes(2000, 3, 2), ["x0", "x1", "x2"]

    def ours():
        return bs.cox(data, event_value=1, competing=2, always=terms, **OUTCOME).risk(data[:200], [0.5, 1, 2])["risk"]

    seconds, found = timed(ours)
    code = """library(survival); library(prodlim)
    taken <- seconds(found <- predict(CSC(Hist(time, event) ~ x0 + x1 + x2, d), d[1:200, ], c(0.5, 1, 2), 1, se = TRUE))
    list(seconds = taken, risk = c(t(found$absRisk)))"""
    theirs = run_r(code, data, "riskRegression") or {"seconds": None, "risk": np.nan}
    row(2000, seconds, theirs["seconds"], ratio(theirs["seconds"], seconds), np.abs(found - theirs["risk"]).max())


def honesty(replicates=60):
    """On 400 rows and six terms with proportional hazards. Bands are for five new rows at three times."""
    heading("Tables", "95% bands that cover the true risk", "Tables with a changing effect over one half")
    times, covered, false = np.array([0.3, 1, 2]), [], 0
    for seed in range(replicates):
        data = with_causes(405, 6, 2, seed)
        new, rates = data[400:], hazards(data[400:].to_numpy(), 2)
        truth = ((rates[0] / rates.sum(axis=0))[:, None] * -np.expm1(-np.outer(rates.sum(axis=0), times))).ravel()
        bands = bs.cox(data[:400], event_value=1, competing=2, **OUTCOME).risk(new, times)
        covered.append(((bands["lower"] <= truth) & (truth <= bands["upper"])).mean())
        false += bs.cox(data[:400], event_value=1, competing=2, varying=True, **OUTCOME).variables["varies"].max() > 0.5
    row(replicates, f"{np.mean(covered):.1%} ± {np.std(covered) / replicates**0.5:.1%}", false)


if __name__ == "__main__":
    main(causes, varying, risks, honesty)
