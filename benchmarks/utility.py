"""Selection by expected utility: python benchmarks/utility.py [speed] [optimum] [equal_time]"""

import json
import re
import time

import numpy as np
import pandas as pd
from harness import heading, main, peak_megabytes, ratio, row, run_r, timed, workloads

import bayesift as bs
from bayesift.search.utility.decide import HEURISTICS

PAYOFFS = bs.Payoffs(34.8, -139.2, -69.6, 8.7)
SEED = 11
SAMPLED = 16
"""Models that R refits on every split."""
SECONDS = (0.25, 0.5, 1.0, 2.0)

R_REFITS = """
x <- as.matrix(d[2:15]); y <- d$died; held <- as.matrix(d[-(1:15)]) == 1; spent <- 0
payoff <- sapply(list(%s), function(model) {
  design <- cbind(1, x[, model, drop = FALSE])
  rows <- lapply(1:100, function(s) list(design[!held[, s], , drop = FALSE], y[!held[, s]]))
  spent <<- spent + seconds(fits <- lapply(rows, function(r) glm.fit(r[[1]], r[[2]], family = binomial())))
  max(rowMeans(sapply(1:100, function(s) {
    called <- outer(c(plogis(design[held[, s], , drop = FALSE] %%*%% fits[[s]]$coefficients)), 1:99 / 100, ">")
    event <- y[held[, s]] == 1
    colMeans(called * ifelse(event, 34.8, -69.6) + (!called) * ifelse(event, -139.2, 8.7))
  })))
})
list(seconds = spent, payoff = payoff)
"""


def splits():
    rng = np.random.default_rng(SEED)
    return np.array([rng.permutation(2532) < 844 for _ in range(100)])


def analyse(p, data_seed=SEED, per_minute=1 / 3, **options):
    """Costs are in minutes, and a minute costs a third of a dollar."""
    data, _, minutes = workloads().admissions(p=p, seed=data_seed)
    costs = {name: per_minute * cost for name, cost in minutes.items()}
    return bs.maximize_utility(data, response="died", costs=costs, payoffs=PAYOFFS, **{"progress": False, **options})


def measure(p):
    """Runs in a process of its own, so that its memory can be read."""
    analyse(2, splits=2)
    searching, best = timed(lambda: analyse(p, splits=splits()), repeats=1)
    printing, _ = timed(lambda: str(best), repeats=1)
    sample = best.models.sample(SAMPLED, random_state=SEED)
    found = {"terms": sample["terms"].tolist(), "payoff": (sample["utility"] + sample["cost"]).tolist()}
    print(json.dumps([best.search, len(best.models), searching, printing, found]))


def speed():
    """Against one call of glm.fit per model and split, timed on a random sample of the models and scaled."""
    analyse(2, splits=2)
    runs = {p: peak_megabytes(f"import utility; utility.measure({p})") for p in (14, 83)}
    data, sample = workloads().admissions(seed=SEED).data, json.loads(runs[14][1][-1])[-1]
    models = ", ".join(f"as.character(c({json.dumps(terms)[1:-1]}))" for terms in sample["terms"])
    theirs = run_r(R_REFITS % models, data.join(pd.DataFrame(splits().T.astype(int)).add_prefix("s")), "stats")
    seconds = theirs and theirs["seconds"] * 2**14 / SAMPLED

    heading("Default run", "Models", "Seconds", "With the validated summary", "Peak MB", "R's 16,384 models over these")
    for p, (megabytes, printed) in runs.items():
        search, count, searching, printing, _ = json.loads(printed[-1])
        ratios = f"{ratio(seconds, searching)}, {ratio(seconds, searching + printing)}" if theirs else None
        row(f"p = {p}, {search}", f"{count:,}", searching, searching + printing, megabytes, ratios)
    if theirs:
        gap = np.abs(np.subtract(theirs["payoff"], sample["payoff"])).max()
        print(f"\nglm.fit: {seconds:,.0f} s. Largest difference in utility over {SAMPLED} models: {gap:.1e}.")


def optimum():
    """At p = 14, on fixed splits, against the enumeration."""
    best = analyse(14, splits=splits(), search="enumerate")
    heading("Heuristic", "Seeds of 20 that find the optimum", "Models scored", "Seconds")
    for name in HEURISTICS:
        seconds, runs = timed(lambda: [analyse(14, splits=splits(), search=name, seed=s) for s in range(20)], 1)  # noqa: B023
        found = sum(run.best_model == best.best_model for run in runs)
        row(name, found, round(np.mean([len(run.models) for run in runs])), seconds / 20)


def best_in_time(name, data_seed, per_minute):
    """The best utility that a heuristic had reached at each of SECONDS."""
    ticks = []

    def watch(share, label):
        if count := re.sub(r"\D", "", label):
            ticks.append((time.perf_counter(), int(count)))
        if ticks and ticks[-1][0] - ticks[0][0] > SECONDS[-1]:
            raise KeyboardInterrupt

    scored = analyse(83, data_seed, per_minute, search=name, seed=data_seed, progress=watch)._record.scored_utility
    times, counts = np.transpose(ticks)
    counts = np.interp(SECONDS, times - times[0], counts, right=len(scored))
    return [scored[: round(count)].max() for count in counts]


def equal_time():
    """At p = 83: the mean shortfall in dollars per case from the best that any heuristic found on the same table."""
    analyse(2, splits=2)
    problems = [(seed, per_minute) for seed in (21, 22, 23) for per_minute in (1, 1 / 3)]
    reached = np.array([[best_in_time(name, *problem) for name in HEURISTICS] for problem in problems])
    shortfall = reached.max(axis=(1, 2), keepdims=True) - reached
    heading("Heuristic", *(f"Shortfall at {seconds:g} s" for seconds in SECONDS), f"Best on, of {len(problems)} tables")
    for name, short in zip(HEURISTICS, shortfall.transpose(1, 0, 2), strict=True):
        row(name, *(f"{value:.3f}" for value in short.mean(axis=0)), int((short[:, -1] < 1e-9).sum()))


if __name__ == "__main__":
    main(speed, optimum, equal_time)
