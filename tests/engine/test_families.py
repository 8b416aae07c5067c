"""The ordinal, parametric and gamma likelihoods against R's `polr`, `survreg` and `glm`, and against plain twins."""

import ast
import functools
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats
from support import run_r

import bayesift as bs
from bayesift import choices
from bayesift.families import parametric

DISTRIBUTIONS = {"weibull": stats.gumbel_l, "lognormal": stats.norm, "loglogistic": stats.logistic}
HOUSING_TERMS, LUNG_TERMS = ["Infl", "Type", "Cont"], ["age", "sex", "ph.ecog"]


@functools.cache
def from_r(table):
    lines = run_r(f"capture.output(write.csv({table}, row.names = FALSE))", pd.DataFrame({"unused": [1]}))
    return pd.read_csv(io.StringIO("\n".join(lines)))


def lung():
    frame = from_r("lung")[["time", "status", *LUNG_TERMS]].dropna()
    return frame.assign(status=frame.status - 1)


def at_maximum(fit, terms):
    """The mode and its standard errors, with the intercept at 0 first, and the log likelihood there."""
    problem = fit._state.analysis.problem
    modes = problem.posterior_of(fit._record.model(terms))
    (mean,), (columns,) = modes.mean, modes.columns
    log_likelihood = problem.log_likelihood(columns, mean[None, 1:], mean[:1])[0]
    intercept = mean[0] - mean[1:] @ problem.centre[columns]
    return intercept, mean[1:], np.sqrt(modes.covariance[0].diagonal()[1:]), modes.nuisance[0, :, 0], log_likelihood


def test_proportional_odds_equal_polr():
    frame = from_r("MASS::housing")
    expected = run_r(
        """m <- MASS::polr(factor(Sat, c("Low", "Medium", "High")) ~ Infl + Type + Cont, d, Freq, Hess = TRUE,
            control = list(reltol = 1e-14))
        list(b = unname(coef(m)), zeta = unname(m$zeta), se = unname(sqrt(diag(vcov(m)))), ll = c(logLik(m)),
            p = unname(fitted(m)[1, ]))""",
        frame,
    )
    order = ["Low", "Medium", "High"]
    fit = bs.glm(frame, response="Sat", family="ordinal", order=order, weights="Freq", evidence="bic")
    intercept, beta, errors, cuts, log_likelihood = at_maximum(fit, HOUSING_TERMS)
    np.testing.assert_allclose(beta, expected["b"], atol=1e-5)
    np.testing.assert_allclose(cuts - intercept, expected["zeta"], atol=1e-5)
    np.testing.assert_allclose(errors, expected["se"][:-2], rtol=1e-3)
    assert log_likelihood == pytest.approx(expected["ll"], abs=1e-5)
    drawn = fit.draws(using="full", intercept=True).iloc[:, :2]
    assert list(drawn) == ["(cutpoint Low | Medium)", "(cutpoint Medium | High)"]
    np.testing.assert_allclose(drawn.std(), expected["se"][-2:], rtol=0.05)
    predicted = fit.predict(frame.head(1), "full")
    assert predicted.grade.tolist() == order
    np.testing.assert_allclose(predicted.probability, expected["p"], atol=0.002)


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
@pytest.mark.parametrize("by_visits", [False, True])
def test_failure_times_equal_survreg(distribution, by_visits):
    frame, keywords = lung(), {}
    if by_visits:
        # Two in three of the deaths are known only to the hundred days, and the earliest are censored on the left.
        is_seen_late = (frame.status == 1) & (np.arange(len(frame)) % 3 > 0)
        frame["after"] = (frame.time // 100 * 100).where(is_seen_late)
        frame["time"], keywords = (frame.after + 100).fillna(frame.time), {"after": "after"}
    expected = run_r(
        f"""left <- if (is.null(d$after)) d$time else ifelse(is.na(d$after), d$time, ifelse(d$after > 0, d$after, NA))
        m <- survreg(Surv(left, ifelse(status == 1, time, NA), type = "interval2") ~ age + sex + ph.ecog, d,
            dist = "{distribution}")
        list(b = unname(coef(m)), scale = m$scale, se = unname(sqrt(diag(vcov(m)))), ll = m$loglik,
            median = unname(predict(m, d[1, ], type = "quantile", p = 0.5)))""",
        frame,
    )
    fit = bs.parametric(frame, time="time", event="status", distribution=distribution, evidence="bic", **keywords)
    intercept, beta, errors, (log_scale,), log_likelihood = at_maximum(fit, LUNG_TERMS)
    np.testing.assert_allclose([intercept, *beta, np.exp(log_scale)], [*expected["b"], expected["scale"]], atol=1e-5)
    np.testing.assert_allclose(errors, expected["se"][1:-1], rtol=1e-3)
    assert log_likelihood == pytest.approx(expected["ll"][1], abs=1e-4)
    gain = expected["ll"][1] - expected["ll"][0] - 1.5 * np.log(frame.status.sum())
    assert fit.log_bayes_factor(LUNG_TERMS) == pytest.approx(gain, abs=1e-4)
    scales = fit.draws(using="full", intercept=True)["(scale)"]
    assert np.log(scales).std() == pytest.approx(expected["se"][-1], rel=0.05)
    assert fit.predict(frame.head(1), "full")["mean"].item() == pytest.approx(expected["median"], rel=0.02)
    assert fit.survival(frame.head(1), [expected["median"]], "full").survival.item() == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_delayed_entry_equals_a_plain_maximum(distribution):
    frame, error = lung(), DISTRIBUTIONS[distribution]
    frame["entry"] = (frame.time * np.random.default_rng(0).uniform(-0.5, 0.9, len(frame))).clip(lower=0).round() // 2

    def loss(v):
        def z(time):
            return (np.log(np.maximum(time, 1e-300)) - v[0] - v[1] * frame.sex) / np.exp(v[2])

        density = error.logpdf(z(frame.time)) - v[2] - np.log(frame.time)
        return -np.sum(np.where(frame.status, density, error.logsf(z(frame.time))) - error.logsf(z(frame.entry)))

    best = optimize.minimize(loss, [5.5, 0, 0], tol=1e-10)
    fit = bs.parametric(frame, time="time", event="status", entry="entry", distribution=distribution, evidence="bic")
    intercept, beta, _, (log_scale,), log_likelihood = at_maximum(fit, ["sex"])
    np.testing.assert_allclose([intercept, *beta, log_scale, -log_likelihood], [*best.x, best.fun], atol=1e-4)
    family, outcome = fit._record.regression, fit._state.analysis.study.outcome
    densities = family.log_density(outcome, intercept + beta * frame.sex.to_numpy(), np.array([log_scale]))
    assert densities.sum() == pytest.approx(log_likelihood, abs=1e-5)


def test_gamma_equals_glm():
    frame = lung().drop(columns="status")
    expected = run_r(
        """m <- glm(time ~ age + sex + ph.ecog, Gamma("log"), d, control = list(epsilon = 1e-14))
        shape <- MASS::gamma.shape(m, it.lim = 100, eps.max = 1e-10)$alpha
        list(b = unname(coef(m)), ll = sum(dgamma(d$time, shape, shape / fitted(m), log = TRUE)))""",
        frame,
    )
    fit = bs.glm(frame, response="time", family="gamma", evidence="bic")
    intercept, beta, _, _, log_likelihood = at_maximum(fit, LUNG_TERMS)
    np.testing.assert_allclose([intercept, *beta, log_likelihood], [*expected["b"], expected["ll"]], atol=1e-5)


def test_two_grades_are_logistic_regression():
    frame = bs.datasets.pima()
    outcome = frame.columns[-1]
    frame[outcome] = pd.factorize(frame[outcome], sort=True)[0]
    ordinal, logistic = (bs.glm(frame, response=outcome, family=family) for family in ("ordinal", "binomial"))
    np.testing.assert_allclose(ordinal.inclusion.probability, logistic.inclusion.probability, atol=1e-4)


def test_a_censored_row_counts_for_less_in_the_prior():
    """Followed to a fixed time c, a lognormal row says Phi + phi (h - z) at its standardised c, of a possible 1."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=200), "end": np.exp(rng.uniform(-2, 2, 200))})
    true_time = rng.lognormal(size=200)
    frame = frame.assign(time=np.minimum(true_time, frame.end), status=true_time < frame.end)
    fit = bs.parametric(frame, time="time", event="status", censor_time="end", distribution="lognormal")
    intercept, _, _, (log_scale,), _ = at_maximum(fit, [])
    z = (np.log(frame.end) - intercept) / np.exp(log_scale)
    expected = stats.norm.cdf(z) + stats.norm.pdf(z) * (stats.norm.pdf(z) / stats.norm.sf(z) - z)
    weights = fit._state.analysis.problem.family.likelihood.prior_weight
    np.testing.assert_allclose(weights, expected / expected.sum() * np.exp(-2 * log_scale), rtol=0.01)


def test_the_normal_tail_has_its_digits():
    x = np.geomspace(1e-6, 200, 2000)
    t = 4 / (4 + x)
    exact = np.sqrt(np.pi / 2) * special.erfcx(x / np.sqrt(2))
    np.testing.assert_allclose(t * np.polyval(parametric._MILLS, 2 * t - 1), exact, rtol=1e-12)


def test_no_code_compares_a_family_with_a_name():
    found = []
    for path in Path(bs.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Compare) and "family" in ast.unparse(node.left).lower():
                values = [part.value for part in ast.walk(node) if isinstance(part, ast.Constant)]
                found += [f"{path.name}:{node.lineno}" for value in values if value in choices.FAMILY_LISTINGS]
    assert not found
