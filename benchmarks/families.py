"""Ordinal, parametric and gamma regression: python benchmarks/families.py [speed] [coverage] [odds] [league]"""

import warnings

import league as tasks
import numpy as np
import pandas as pd
import rivals
from harness import heading, main, ratio, row, timed, workloads
from scipy import special, stats

import bayesift as bs

ERRORS = {"weibull": stats.gumbel_l, "lognormal": stats.norm, "loglogistic": stats.logistic}
CUTPOINTS, SCALE, EFFECT, PROFILE = np.array([-1.5, -0.2, 1, 2.5]), 0.7, 0.6, 1.0
_TABLES = 200


def with_outcome(frame, eta, family, rng, by_visits=False):
    """The table, and a function that analyses it."""
    n = len(frame)
    if family not in ERRORS:
        y = np.searchsorted(CUTPOINTS, eta + rng.logistic(size=n))
        y = np.exp(eta) * rng.gamma(2, 0.5, n) if family == "gamma" else y
        return frame.assign(y=y), lambda table, **options: bs.glm(table, response="y", family=family, **options)
    true_time, end = np.exp(eta + SCALE * ERRORS[family].rvs(size=n, random_state=rng)), rng.uniform(0.1, 2.5, n)
    frame, keywords = frame.assign(time=np.minimum(true_time, end), y=1 * (true_time < end)), {}
    if by_visits:
        end = np.ceil(2 * end) / 2
        after = np.where(true_time < end, np.floor(2 * true_time) / 2, np.nan)
        frame = frame.assign(after=after, time=np.fmin(after + 0.5, end), y=1 * (true_time < end))
        keywords = {"after": "after"}
    return frame, lambda table, **options: bs.parametric(
        table, time="time", event="y", distribution=family, **keywords, **options
    )


def speed():
    workload, rng = workloads().admissions(p=13, seed=31), np.random.default_rng(31)
    x = workload.data.drop(columns="died")
    eta = (x - x.mean())[list(workload.truth)] @ np.array(list(workload.truth.values())) / 2
    heading("Family", "bayesift, s", "Rival", "Rival, s", "Ratio")
    for family in ("ordinal", *ERRORS, "gamma"):
        frame, analyse = with_outcome(x, eta, family, rng)
        analyse(frame, search="enumerate")
        ours, _ = timed(lambda frame=frame, analyse=analyse: analyse(frame, search="enumerate"), 5)
        if family == "gamma":
            runs = rivals.bas(frame, "y", family, 'method = "deterministic", n.models = 2^13, bigmem = TRUE')
            name, theirs = "`bas.glm`", runs and runs[0]["seconds"]
        elif family == "ordinal":
            name, theirs = "`polr` per model", rivals.polr_each_model(frame, "y")
        else:
            name, theirs = "`survreg` per model", rivals.survreg_each_model(frame, "time", "y", family)
        row(family, ours, name, theirs, ratio(theirs, ours))


def _prediction(fit, family):
    """For one profile: the interval and the truth, for the top grade, the mean, or survival past follow-up."""
    new, eta = {"x0": PROFILE, "x1": 0.0, "x2": 0.0, "x3": 0.0}, EFFECT * PROFILE
    if family in ERRORS:
        return fit.survival(new, [3.5]).iloc[0], ERRORS[family].sf((np.log(3.5) - eta) / SCALE)
    return fit.predict(new).iloc[-1], np.exp(eta) if family == "gamma" else special.expit(eta - CUTPOINTS[-1])


def _study(seed, family, design):
    rng, n = np.random.default_rng(seed), 300
    frame = pd.DataFrame(rng.normal(size=(n, 4)) + 0.5 * rng.normal(size=(n, 1))).add_prefix("x")
    eta, options = EFFECT * frame.x0.to_numpy(), {"jobs": 1}
    if design == "clusters":
        frame["centre"], options["cluster"] = np.arange(n) % 30, "centre"
        eta = eta + 0.5 * rng.normal(size=30)[frame.centre]
    frame, analyse = with_outcome(frame, eta, family, rng, by_visits=design == "intervals")
    if design == "gaps":
        frame["x0"], options["search"] = frame.x0.mask(rng.random(n) < 0.25), bs.Auto(sweeps=100, chains=2)
    return analyse(frame, **options)


def coverage():
    """Of 95% intervals, averaged over models, for a coefficient and a prediction."""
    heading("Family", "Design", "Coefficient, %", "Prediction, %")
    cases = [(family, "plain") for family in ("ordinal", "gamma", *ERRORS)]
    cases += [(family, design) for design in ("clusters", "gaps") for family in ("ordinal", "gamma", "weibull")]
    for family, design in [*cases, ("weibull", "intervals"), ("lognormal", "intervals")]:
        held = []
        for seed in range(_TABLES):
            fit = _study(seed, family, design)
            own, (predicted, truth) = fit.coefficients(terms=["x0"]).iloc[0], _prediction(fit, family)
            held.append([own.lower < EFFECT < own.upper, predicted.lower < truth < predicted.upper])
        coefficient, prediction = 100 * np.mean(held, axis=0)
        # A prediction for a new cluster has that cluster's effect in its interval, so it has no one true value.
        row(family, design, coefficient, "" if design == "clusters" else prediction)


def odds():
    """How often the test of proportional odds rejects a true model at 5%."""
    heading("Design", "Rejected, %")
    for design in ("plain", "clusters", "gaps"):
        tests = [_study(seed, "ordinal", design).diagnostics(["x0", "x1"]) for seed in range(_TABLES)]
        row(design, 100 * np.mean([found.proportional_odds.p["GLOBAL"] < 0.05 for found in tests]))


def league():
    """Concordance on the first three folds of each task, by default and with curves, from short chains."""
    heading("Task", "Cox", "Lognormal", "Cox, curves", "Lognormal, curves")
    warnings.simplefilter("ignore", bs.InputWarning)
    common = {"time": "time", "event": "status", "missing_values": [], "terms": ".", "evidence": "adaptive"}
    means = []
    for task in tasks.chosen(tasks.published().index):
        (frame, folds), scores = tasks.table(task), []
        for out in folds[:3]:
            new = frame[out].copy()
            for name in frame.select_dtypes(exclude="number"):
                new.loc[~new[name].isin(frame[name][~out]), name] = frame[name][~out].mode()[0]
            for curves in (False, True):
                options = common | {"curves": curves, "search": bs.Auto(sweeps=60, chains=2), "progress": False}
                fits = bs.cox(frame[~out], **options), bs.parametric(frame[~out], distribution="lognormal", **options)
                for sign, fit in zip((1, -1), fits, strict=True):
                    scores.append(tasks.concordance_of(new, sign * fit.predict(new)["mean"].to_numpy()))
        means.append(np.reshape(scores, (-1, 4)).mean(axis=0))
        row(task, *(f"{value:.4f}" for value in means[-1]))
    row("Mean", *(f"{value:.4f}" for value in np.mean(means, axis=0)))


if __name__ == "__main__":
    main(speed, coverage, odds, league)
