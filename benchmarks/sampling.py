"""The default sampler against R, and as tables grow.

python benchmarks/sampling.py [wide] [widest] [tall] [logistic] [honesty]
"""

import numpy as np
import pandas as pd
import rivals
from harness import SHARED, heading, main, peak_megabytes, ratio, row, timed, workloads

import bayesift as bs


def _cox(frame, **options):
    return bs.cox(frame, time="time", event="event", **options)


def _warm_up():
    _cox(workloads().wide_cox(300, 300).data)


def wide():
    _warm_up()
    heading("n", "p", "bayesift, s", "Largest error", "True, false", "`bvs`, s", "True, false", "Ratio")
    for n, p, seed in [(400, 1000, 31), (400, 1000, 32), (400, 10_000, 33), (250, 4000, 34)]:
        frame, truth, _ = workloads().wide_cox(n, p, seed=seed)
        ours, fit = timed(lambda frame=frame: _cox(frame))
        hunt = rivals.bvs(frame, "time", "event") or {"seconds": None, "median": []}
        found = [f"{len(set(m) & set(truth))}, {len(set(m) - set(truth))}" for m in (fit.median_model, hunt["median"])]
        error = f"{fit.inclusion.mc_error.max():.3f}"
        row(n, f"{p:,}", ours, error, found[0], hunt["seconds"], found[1], ratio(hunt["seconds"], ours))


def widest():
    heading("p", "Seed", "Seconds", "Of which sampling", "Table, MB", "Peak memory, MB")
    for p, seed in [(p, seed) for seed in (35, 36, 37) for p in (10_000, 100_000)]:
        megabytes, (seconds, sampling) = peak_megabytes(
            f"""import time, harness, sampling
sampling._warm_up()
frame, ticks = harness.workloads().wide_cox(400, {p}, seed={seed}).data, []
tick = lambda share, label: ticks.append(time.perf_counter())
print(harness.timed(lambda: str(sampling._cox(frame, progress=tick)), 1)[0])
print(ticks[-1] - ticks[0])"""
        )
        row(f"{p:,}", seed, float(seconds), float(sampling), 400 * p * 8 / 1e6, megabytes)


def tall():
    _warm_up()
    heading("n", "Seed", "bayesift, s", "Largest error", "One `coxph`, s", "Ratio")
    for n, seed in [(10_000, 41), (100_000, 41), (100_000, 42), (1_000_000, 41), (1_000_000, 42)]:
        frame = workloads().tall_cox(n, seed=seed).data
        ours, fit = timed(lambda frame=frame: _cox(frame), repeats=3 if n < 10**6 else 1)
        theirs = rivals.coxph_full_model(frame) if n < 10**6 else ""
        error = f"{fit.inclusion.mc_error.max():.3f}"
        row(f"{n:,}", seed, ours, error, theirs, ratio(theirs, ours) if theirs != "" else "")


def logistic():
    """Efficiency is time multiplied by the variance between seeds, averaged over the terms."""
    spam = pd.read_csv(SHARED / "data" / "glm" / "spambase.csv.gz")
    tables = {
        "`admissions`, p = 83": (workloads().admissions(p=83, seed=51).data.rename(columns={"died": "y"}), 10_000),
        "spambase": (spam.drop(columns="type").assign(y=1 * (spam.type == "spam")), 300),
    }
    heading("Table", "bayesift, s", "Its sd", "`bas.glm`, s", "Its sd", "Ratio at equal error")
    for name, (frame, iterations) in tables.items():
        runs = [
            timed(lambda frame=frame, s=s: bs.glm(frame, response="y", seed=s), 1)
            for s in range(6 if iterations > 1000 else 3)
        ]
        ours = float(np.median([seconds for seconds, _ in runs]))
        variance = np.var([fit.inclusion.probability for _, fit in runs], axis=0, ddof=1).mean()
        cells = [name, ours, float(variance**0.5)]
        if theirs := rivals.bas(frame, "y", "binomial", f'method = "MCMC", MCMC.iterations = {iterations}', range(3)):
            seconds = float(np.median([run["seconds"] for run in theirs]))
            spread = np.var([run["inclusion"] for run in theirs], axis=0, ddof=1).mean()
            cells += [seconds, float(spread**0.5), ratio(seconds * spread, ours * variance)]
        row(*cells)


def honesty():
    heading("Correlation", "Estimates", "Within two errors", "Those between 0.05 and 0.95")
    for rho in (0.5, 0.9, 0.98):
        hits, middling = [], []
        for seed in range(60, 70):
            frame = workloads().wide_cox(150, 16, seed=seed, rho=rho).data
            exact = _cox(frame, search="enumerate").inclusion.probability
            for chains in range(3):
                sampled = _cox(frame, search="gibbs", seed=chains).inclusion
                hits += list((sampled.probability - exact).abs() <= 2 * sampled.mc_error)
                middling += list(exact.between(0.05, 0.95))
        row(rho, len(hits), f"{np.mean(hits):.1%}", f"{np.mean(np.array(hits)[middling]):.1%}")


if __name__ == "__main__":
    main(wide, widest, tall, logistic, honesty)
