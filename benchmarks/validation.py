"""Validation and charts: python benchmarks/validation.py [external] [folds] [survival_utility] [charts]"""

import numpy as np
from harness import heading, main, ratio, row, timed, workloads

import bayesift as bs
from bayesift.assess.folds import Folds

OUTCOME = {"time": "time", "event": "event", "progress": False}


def external():
    """A fit to 5,000 rows, scored on 100,000 others with its average, best and full models."""
    heading("Family", "Terms", "Seconds")
    data = workloads().tall_cox(105_000, 30, seed=5).data
    yes_no = data.drop(columns="time")
    fits = {
        "Cox": (bs.cox(data[:5000], **OUTCOME), data[5000:]),
        "Logistic": (bs.glm(yes_no[:5000], response="event", progress=False), yes_no[5000:]),
    }
    for name, (fit, cohort) in fits.items():
        fit.validate(data=cohort[:500])
        row(name, 30, timed(lambda fit=fit, cohort=cohort: fit.validate(data=cohort), 1)[0])


def folds():
    """Against five calls of `cox` on the same folds' rows, one after another, with nothing predicted."""
    heading("Data", "Five fits, s", "validate(), s", "Ratio")
    tables = {
        "PBC": bs.datasets.pbc().rename(columns={"death": "event"}),
        "n = 40,000, p = 30": workloads().tall_cox(40_000, 30, seed=5).data,
    }
    for name, data in tables.items():
        bs.cox(data[:300], **OUTCOME, max_size=2).validate(2)
        fit = bs.cox(data, **OUTCOME)
        dealt = Folds(fit._state.analysis.study, 5, 0)
        parts = [data[dealt.held_out(fold) == 0] for fold in range(5)]
        fitting, _ = timed(lambda parts=parts: [bs.cox(part, **OUTCOME) for part in parts], 1)
        validating, _ = timed(fit.validate, 1)
        row(name, fitting, validating, ratio(validating, fitting))


def survival_utility():
    """The same 2,532 rows and 11 terms, as a yes/no outcome and as censored follow-up."""
    data = workloads().tall_cox(2532, 11, seed=5).data
    horizon = float(data.time.median())
    plain = data.assign(event=data.event * (data.time <= horizon)).drop(columns="time")
    options = {"costs": dict.fromkeys(data, 0.1), "payoffs": bs.Payoffs(34.8, -139.2, -69.6, 8.7), "progress": False}
    bs.maximize_utility(plain, response="event", splits=2, budget=0.1, **options)
    yes_no, _ = timed(lambda: bs.maximize_utility(plain, response="event", **options), 1)
    censored, _ = timed(lambda: bs.maximize_utility(data, time="time", event="event", horizon=horizon, **options), 1)
    heading("Yes/no, s", "At a horizon, s", "Ratio")
    row(yes_no, censored, ratio(censored, yes_no))


def charts():
    """The share of the training rows whose risk on the chart is within 0.03 of the best model's, at the worst time."""
    heading("Data", "Lines of points", "Within 0.03")
    pbc, rotterdam, pima = bs.datasets.pbc(logged=False), bs.datasets.rotterdam(), bs.datasets.pima()
    terms = "spline(age) + size + grade + log2(nodes + 1) + log2(pgr + 1) + hormon"
    fits = {
        "PBC": (bs.cox(pbc, time="time", event="death", terms=bs.datasets.PBC_TERMS), pbc),
        "Rotterdam": (bs.cox(rotterdam, time="dtime", event="death", terms=terms), rotterdam),
        "Pima": (bs.glm(pima, response="type", event_value="Yes"), pima),
    }
    for name, (fit, data) in fits.items():
        times = None if fit.follow_up is None else [365, 1825, 3650]
        chart = fit.points(times=times)
        model = fit.predict(data, "best")["mean"] if times is None else 1 - fit.survival(data, times, "best").survival
        gaps = np.abs(chart.apply(data).iloc[:, 1:].to_numpy() - model.to_numpy().reshape(len(data), -1))
        row(name, len(chart.points), f"{(gaps <= 0.03).mean(axis=0).min():.1%}")


if __name__ == "__main__":
    main(external, folds, survival_utility, charts)
