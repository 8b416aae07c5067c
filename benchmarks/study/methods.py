"""One method on one simulated data set, and how well it did."""

import time

import numpy as np
from sksurv.linear_model import CoxnetSurvivalAnalysis
from sksurv.metrics import concordance_index_censored
from sksurv.util import Surv

import bayesift as bs

from .scenarios import table

METHODS = {
    "auto": "Default",
    "conventional": "Conventional",
    "adaptive": "Adaptive",
    "robust": "Robust",
    "pimom": "piMOM",
    "bic": "BIC",
    "lasso": "Lasso",
}
FOLDS, PENALTIES = 5, 30


def trial(scenario, replicate, method, sweeps):
    """The measures. Those about coefficients exist only where a Cox model is true."""
    train, test, beta = scenario.draw(replicate)
    if method == "lasso":
        estimate, at_end = lasso(train)
        selected, risk, measures = estimate != 0, test.x @ estimate, {"at_end": at_end}
    else:
        # Two run until they converge. On wide data the others can take minutes, so they get a count of sweeps.
        converges = method in ("auto", "adaptive")
        search = bs.Auto(max_seconds=None) if converges else bs.Gibbs(sweeps=sweeps, max_seconds=None)
        data = table(train.x, time=train.time, event=train.event)
        started = time.process_time()
        fit = bs.cox(data, time="time", event="event", evidence=method, search=search, jobs=1, progress=False)
        searched = time.process_time() - started
        selected = fit.inclusion.index.isin(fit.median_model)
        estimate, risk, measures = read(fit, table(test.x), beta, (test.x - train.x.mean(axis=0)) @ beta)
        measures["search_seconds"] = searched
    measures |= {
        "events": train.event.sum(),
        "true": (selected & (beta != 0)).sum(),
        "false": (selected & (beta == 0)).sum(),
        "error": np.linalg.norm(estimate - beta),
        "concordance": concordance_index_censored(test.event, test.time, risk)[0],
    }
    if scenario.errors != "gumbel":
        return {name: value for name, value in measures.items() if not name.startswith(("error", "cover"))}
    return measures


def read(fit, new, beta, true_risk):
    """The averaged coefficients, the held-out risks, and the measures that only a posterior has."""
    probability, active = fit.inclusion["probability"].to_numpy(), beta != 0
    notable = (probability > 0.001) | active
    estimate, measures, risks = np.zeros(len(beta)), {}, {}
    for using in ("best", "average"):
        draws = fit.draws(4000, using, terms=list(new.columns[notable])).to_numpy() if notable.any() else np.zeros(1)
        estimate[notable] = draws.mean(axis=0)
        risks = fit.predict(new, using)
        measures[f"cover_risk_{using}"] = covered(true_risk, risks["lower"], risks["upper"])
        if active.any():
            ends = np.quantile(draws[:, active[notable]], [0.025, 0.975], axis=0)
            measures[f"cover_effect_{using}"] = covered(beta[active], *ends)
    measures |= {
        "unconverged": not fit.converged,
        "mc_error": fit.inclusion["mc_error"].max(),
        "size": probability.sum(),
        "warnings": [warning for warning in fit.warnings if not warning.startswith("Not converged")],
        "real": probability[active].round(4),
        "noise": probability[~active & (probability >= 0.05)].round(4),
    }
    return estimate, risks["mean"].to_numpy(), measures


def covered(truth, lower, upper):
    return np.mean((lower <= truth) & (truth <= upper))


def lasso(rows):
    """Coefficients at the penalty with the best cross-validated partial likelihood, and whether it is the last."""

    def path(part, **options):
        return CoxnetSurvivalAnalysis(l1_ratio=1.0, **options).fit(part.x, Surv.from_arrays(part.event, part.time))

    n, p = rows.x.shape
    whole = path(rows, n_alphas=PENALTIES, alpha_min_ratio=0.01 if p < n else 0.1)
    score = np.zeros(len(whole.alphas_))
    for fold in range(FOLDS):
        kept = rows[np.arange(n) % FOLDS != fold]
        coefficients = path(kept, alphas=whole.alphas_).coef_
        score = score[: coefficients.shape[1]]  # A path stops once it fits no better.
        score += (partial_likelihood(rows, coefficients) - partial_likelihood(kept, coefficients))[: len(score)]
    return whole.coef_[:, score.argmax()], score.argmax() == len(score) - 1


def partial_likelihood(rows, coefficients):
    """For each column of coefficients. The times have no ties."""
    latest_first = np.argsort(-rows.time)
    eta = (rows.x @ coefficients)[latest_first]
    return (eta - np.logaddexp.accumulate(eta))[rows.event[latest_first]].sum(axis=0)
