"""Averaged survival curves: time and memory beside R's survfit, agreement with it, and coverage of the truth.

python benchmarks/prediction.py [speed] [memory] [agreement] [coverage] [exact_draws]
"""

import numpy as np
import pandas as pd
from harness import heading, main, peak_megabytes, ratio, row, run_r, timed, workloads

import bayesift as bs

VALUES = ["survival", "lower", "upper"]


def speed():
    """1,000 patients at 50 times. R gets the best model alone, already fitted, and stops at its own time grid."""
    heading("Data", "survfit, s", "and summary at the times, s", "First call, s", "Later calls, s", "Against survfit")
    tables = {
        "PBC": bs.datasets.pbc().rename(columns={"death": "event"}),
        "n = 400, p = 1,000": workloads().wide_cox(400, 1000, seed=5).data,
        "n = 20,000, p = 30": workloads().tall_cox(20_000, 30, seed=5).data,
    }
    for name, data in tables.items():
        new, times = data.iloc[np.arange(1000) % len(data)], np.linspace(0.01, 0.9, 50) * data.time.max()
        fit = bs.cox(data, time="time", event="event")
        fit.survival(new, times=times, using="full" if name == "PBC" else [])
        first, _ = timed(lambda fit=fit, new=new, times=times: fit.survival(new, times=times), 1)
        later, _ = timed(lambda fit=fit, new=new, times=times: fit.survival(new, times=times), 5)
        code = """f <- coxph(Surv(time, event) ~ ., d); new <- d[(0:999) %% nrow(d) + 1, ]
            alone <- median(replicate(3, seconds(survfit(f, newdata = new))))
            s <- survfit(f, newdata = new)
            c(alone, alone + seconds(summary(s, times = seq(0.01, 0.9, length = 50) * max(d$time))))"""
        alone, summarised = run_r(code, data[["time", "event", *fit.best_model]]) or (None, None)
        row(name, alone, summarised, first, later, ratio(alone, later))


def memory():
    heading("100,000 new PBC rows", "Seconds", "Peak MB")
    for call in ("survival(new, times=np.linspace(50, 4000, 50))", "predict(new)"):
        peak, (seconds,) = peak_megabytes(
            f"""import time, numpy as np, bayesift as bs
pbc = bs.datasets.pbc()
fit, new = bs.cox(pbc, time="time", event="death"), pbc.sample(100_000, replace=True, random_state=0)
start = time.perf_counter(); fit.{call}; print(time.perf_counter() - start)"""
        )
        row(call.split("(")[0], float(seconds), peak)


def agreement():
    """One model, two strata and delayed entry: 20 patients at 9 times, against survfit's log-log bands."""
    heading("Rows", *(f"Largest difference, {name}" for name in VALUES))
    for n in (2000, 10_000, 100_000):
        rng, data = np.random.default_rng(n), workloads().tall_cox(n, 8, seed=5).data
        data = data.assign(site=rng.choice(["a", "b"], n), start=np.floor(rng.uniform(0, 300, n)) * (np.arange(n) % 2))
        data = data[data.start < data.time]
        times = np.linspace(200, 1800, 9)
        fit = bs.cox(data, time="time", event="event", strata="site", entry="start")
        code = f"""f <- coxph(Surv(start, time, event) ~ {" + ".join(fit.inclusion.index)} + strata(site), d)
            s <- summary(survfit(f, newdata = d[1:20, ], conf.type = "log-log"), times = seq(200, 1800, length = 9))
            cbind(s$surv, s$lower, s$upper)"""
        if (theirs := run_r(code, data)) is not None:
            ours = fit.survival(data.head(20), times=times, using="full")[VALUES]
            row(f"{len(data):,}", *map(float, (ours - np.array(theirs)).abs().max()))


def exact_draws():
    """The first prediction for one row, which includes the draws. The aim is under a second for each."""
    heading("Data", "Seconds")
    rng, tables = np.random.default_rng(0), {}
    for n in (2000, 100_000):
        data = pd.DataFrame(rng.standard_normal((n, 10))).add_prefix("x").assign(exposed=1 * (np.arange(n) < 30))
        event = (data.x0 + rng.logistic(size=n) > 2) & (data.exposed == 0)
        tables[f"n = {n:,}, a group without events"] = data.assign(event=event)
    genes = pd.DataFrame(rng.standard_normal((150, 60))).add_prefix("x")
    tables["n = 150, 60 weak terms"] = genes.assign(event=genes.sum(axis=1) / 6 + rng.logistic(size=150) > 1)
    for name, data in tables.items():
        warm, fit = (bs.glm(data, response="event") for _ in range(2))
        warm.predict(data.head(1))
        row(name, timed(lambda fit=fit, data=data: fit.predict(data.head(1)), 1)[0])


def _simulate(rng, n, effects, rho):
    """Weibull failures, so that the true survival is exp(-t ** 1.5 * risk); about 40% are censored."""
    x = rng.standard_normal((n, len(effects)))
    for j in range(1, len(effects)):
        x[:, j] = rho * x[:, j - 1] + np.sqrt(1 - rho**2) * x[:, j]
    risk = np.exp(x @ effects)
    failure, censoring = (rng.exponential(size=n) / risk) ** (1 / 1.5), rng.uniform(0, 2.5, n)
    frame = pd.DataFrame(x).add_prefix("x")
    return frame.assign(time=np.minimum(failure, censoring), event=failure <= censoring), risk


def coverage(repeats=200):
    """Of 95% bands, for 20 new patients at 3 times in each simulated study."""
    heading("Scenario", "Average, %", "Standard error", "Best model, %", "Full model, %")
    scenarios = {
        "n = 300, 8 effects drawn from the prior": (300, None, 0.0),
        "n = 300, 3 clear effects of 10": (300, [0.7, 0, 0, -0.5, 0, 0, 0.4, 0, 0, 0], 0.5),
        "n = 300, 5 fading effects of 10": (300, [0.6, 0, -0.4, 0, 0.25, 0, -0.15, 0, 0.1, 0], 0.5),
        "n = 100, 3 effects of 8": (100, [0.8, 0, 0, -0.5, 0, 0.3, 0, 0], 0.3),
        "n = 2,000, 4 effects of 10": (2000, [0.5, 0, -0.3, 0, 0.1, 0, 0.06, 0, 0, 0], 0.5),
    }
    times = np.array([0.3, 0.8, 1.4])
    for name, (n, given, rho) in scenarios.items():
        shares = []
        for seed in range(repeats):
            rng = np.random.default_rng([n, seed])
            effects = np.array(given or rng.standard_normal(8) * (rng.random(8) < rng.random()))
            fit = bs.cox(_simulate(rng, n, effects, rho)[0], time="time", event="event")
            new, risk = _simulate(rng, 20, effects, rho)
            truth = np.exp(-np.outer(risk, times**1.5)).ravel()
            curves = [fit.survival(new, times=times, using=using) for using in ("average", "best", "full")]
            shares.append([((c.lower <= truth) & (truth <= c.upper))[c.lower.notna()].mean() for c in curves])
        (average, best, full), error = 100 * np.mean(shares, axis=0), 100 * np.std(shares, axis=0)[0] / repeats**0.5
        row(name, average, error, best, full)


if __name__ == "__main__":
    main(speed, memory, agreement, coverage, exact_draws)
