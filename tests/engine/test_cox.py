import numpy as np
import pandas as pd
import pytest
from engine import twin
from engine.tables import each_mode, run, table
from scipy import optimize
from support import run_r

import bayesift as bs
from bayesift.families.base import RESIDUAL, evaluate, new_point
from bayesift.families.cox.weights import prior_weights


def follow_up(n=90):
    frame, rng = table("cox", n=n, p=3), np.random.default_rng(5)
    return frame.assign(start=np.floor(frame.time * rng.uniform(0, 0.8, n)), site=rng.integers(0, 3, n))


VARIANTS = [(ties, s, e) for ties in ("efron", "breslow") for s in (False, True) for e in (False, True)]


def options(strata, entry):
    return {"terms": ["x0", "x1", "x2"], "strata": "site" if strata else None, "entry": "start" if entry else None}


def test_likelihood_gradient_and_information_equal_coxph():
    frame, beta = follow_up(400), np.array([0.5, -0.2, 0.1])
    calls = ", ".join(
        f"both(Surv({'start, ' * entry}time, y) ~ x0 + x1 + x2{' + strata(site)' * strata}, '{ties}')"
        for ties, strata, entry in VARIANTS
    )
    answers = run_r(
        f"""both <- function(formula, ties) {{
          at <- coxph(formula, d, ties = ties, init = c(0.5, -0.2, 0.1), iter.max = 0, x = TRUE)
          top <- coxph(formula, d, ties = ties)
          list(loglik = at$loglik[2], gradient = unname(colSums(residuals(at, "score"))),
               mean = unname(coef(top)), covariance = top$var) }}
        list({calls})""",
        frame,
    )
    for (ties, strata, entry), answer in zip(VARIANTS, answers, strict=True):
        problem = run(frame, ties=ties, evidence="bic", **options(strata, entry)).problem
        assert problem.log_likelihood(np.arange(3), beta[None])[0] == pytest.approx(answer["loglik"], abs=1e-7)
        likelihood, scale = problem.family.likelihood, problem.columns.scale
        point, x = new_point(likelihood), likelihood.x[:3] * scale[:, None]
        evaluate(likelihood, beta @ x, point)
        np.testing.assert_allclose(x @ point.rows[RESIDUAL, : likelihood.n], answer["gradient"], atol=1e-7)
        (mode,) = each_mode(problem, (0, 1, 2))
        np.testing.assert_allclose(mode.mean, answer["mean"], atol=1e-7)
        np.testing.assert_allclose(mode.covariance, answer["covariance"], atol=1e-8)


@pytest.mark.parametrize(("ties", "strata", "entry"), VARIANTS)
def test_evidence_equals_the_plain_twin(ties, strata, entry):
    frame = follow_up()
    frame.loc[frame.site == 2, "y"] *= not strata
    family = twin.Cox(frame.time, frame.y, frame.start if entry else None, frame.site * strata, ties == "efron")
    x = frame[["x0", "x1", "x2"]].to_numpy()
    expected = twin.laplace(family, x) - twin.laplace(family, x[:, :0])
    problem = run(frame, ties=ties, **options(strata, entry)).problem
    assert problem.log_bayes_factor((0, 1, 2)) == pytest.approx(expected, abs=1e-6)


def test_weights_solved_by_hand():
    frame = pd.DataFrame({"time": [1, 2, 3, 4], "y": [1, 0, 1, 0], "x": [1.0, 0.0, 3.0, 1.0]})
    # The hazard is 1/4 from time 1 and 3/4 from time 3. A third of the censoring falls at 2, the rest at 4.
    early, late = (1 - np.exp(-h) + h * np.exp(-h) for h in (0.25, 0.75))
    expected = [early / 3 + 2 * late / 3, early, late, late]
    np.testing.assert_allclose(prior_weights(run(frame).study.outcome, "breslow"), expected)


def test_known_censoring_times_and_a_weibull_baseline():
    frame = follow_up()
    frame["end"] = np.where(frame.y, frame.time + 7.5, frame.time)
    outcome = run(frame, censor_time="end", **options(False, True)).study.outcome
    family = twin.Cox(frame.time, frame.y, frame.start)
    np.testing.assert_allclose(prior_weights(outcome, "breslow"), family.weights(frame.end))

    def loss(logs):
        shape, rate = np.exp(logs)
        exposure = (frame.time**shape - frame.start**shape).sum()
        return rate * exposure - frame.y @ np.log(rate * shape * frame.time ** (shape - 1))

    shape, rate = np.exp(optimize.minimize(loss, [0, -2], method="Nelder-Mead", tol=1e-10).x)
    expected = family.weights(frame.end, lambda _, t: rate * t**shape)
    np.testing.assert_allclose(prior_weights(outcome, "weibull"), expected, atol=1e-6)


@pytest.mark.parametrize("evidence", [bs.Conventional(), bs.Conventional(baseline="weibull"), "robust", "bic", "pimom"])
def test_splitting_follow_up_changes_nothing(evidence):
    whole = follow_up().rename_axis("subject").reset_index()
    cut = (whole.start + whole.time) / 2
    first, second = whole.assign(time=cut, y=0).iloc[:50], whole.assign(start=cut).iloc[:50]
    split = pd.concat([second, first, whole.iloc[50:]], ignore_index=True)
    one, other = (run(frame, id="subject", evidence=evidence, **options(True, True)) for frame in (whole, split))
    np.testing.assert_allclose(one.found.log_bayes_factor, other.found.log_bayes_factor, atol=1e-6)


def test_thousands_of_ties_are_summed_exactly():
    frame = pd.DataFrame({"time": [1, 1, 2, 2], "y": 1, "x": [0.0, 1, 0, 1], "w": [3000, 7000, 5000, 1000]})
    risk = frame.w * np.exp(0.9 * frame.x)
    expected = 0.9 * 8000 - sum(
        np.log(risk[frame.time >= t].sum() - np.arange(d) / d * risk[frame.time == t].sum()).sum()
        for t, d in ((1, 10_000), (2, 6000))
    )
    problem = run(frame, weights="w").problem
    assert problem.log_likelihood(np.arange(1), np.array([[0.9]]))[0] == pytest.approx(expected, abs=1e-5)
