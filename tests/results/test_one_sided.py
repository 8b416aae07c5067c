"""Effects and predictions where the posterior is far from normal, against quadrature and a plain sampler."""

import numpy as np
import pandas as pd
import pytest
from results.made_up import fit_of, modes
from scipy import special

import bayesift as bs

EXPOSED = pd.DataFrame({"x": [1, 0]})


def two_groups(family, events, n=400, exposed=25):
    """A fifth of the others have an event. For Cox regression all events come at distinct times."""
    x, rank = 1 * (np.arange(n) < exposed), np.arange(n)
    y = np.where(x, rank < events, rank % 5 == 0) * 1
    frame = pd.DataFrame({"x": x, "y": y})
    return frame.assign(time=np.where(y, 1 + rank * 37 % n, n + 1)) if family == "cox" else frame


def summary(values, mass):
    """The mean and the 95% limits of values on a grid."""
    values, mass = np.broadcast_to(values, mass.shape).ravel(), mass.ravel() / mass.sum()
    order = np.argsort(values)
    return [values @ mass, *np.interp([0.025, 0.975], np.cumsum(mass[order]) - mass[order] / 2, values[order])]


def log_prior(evidence, beta, frame, weight):
    """`weight` is the null model's working weight."""
    n, precision = len(frame), weight * frame.x.var(ddof=0)
    if evidence == "pimom":
        b = beta * frame.x.std()
        return -0.25 / b**2 - 2 * np.log(np.abs(b))
    if evidence == "robust":
        g = (1 + n) / (2 * n) * np.exp(np.linspace(0, 16, 300)) - 1 / n
        normals = -0.5 * precision * beta[..., None] ** 2 / g - 0.5 * np.log(g)
        return special.logsumexp(normals - 0.5 * np.log(g + 1 / n), axis=-1)
    flat = evidence == "bic" and frame.y[frame.x == 1].any()
    return -0.5 * (0 if flat else precision) * beta**2


def quadrature(frame, family, evidence):
    """The others' linear predictor, the exposed's coefficient, and their posterior mass on a grid."""
    stretch = np.linspace(-10, 3, 1500)
    base, beta = np.linspace(-2.4, -0.6, 150)[:, None], np.sinh(stretch)
    logs = np.log(np.cosh(stretch))
    for x, y in frame.groupby("x").y:
        eta = base + x * beta
        logs = logs + y.sum() * eta - len(y) * (np.logaddexp(0, eta) if family == "binomial" else np.exp(eta))
    mean = frame.y.mean()
    logs += log_prior(evidence, beta, frame, mean * (1 - mean) if family == "binomial" else mean)
    return base, beta, np.exp(logs - logs.max())


@pytest.mark.parametrize("events", [0, 1])
@pytest.mark.parametrize(
    ("family", "evidence"),
    [
        *(("binomial", evidence) for evidence in ("conventional", "robust", "bic", "pimom")),
        ("poisson", "conventional"),
        ("poisson", "robust"),
        ("negative-binomial", "conventional"),
    ],
)
def test_a_group_with_few_events_follows_quadrature(family, evidence, events):
    """Counts of 0 and 1 leave the negative binomial at its Poisson limit."""
    frame = two_groups(family, events)
    fit, (base, beta, mass) = fit_of(frame, family, evidence=evidence), quadrature(frame, family, evidence)
    inverse = special.expit if family == "binomial" else np.exp
    expected = [summary(inverse(base + beta), mass), summary(inverse(base), mass)]
    found = fit.predict(EXPOSED, "full")
    np.testing.assert_allclose(found, expected, atol=0.02)
    assert ((found.lower <= found["mean"]) & (found["mean"] <= found.upper)).all()
    assert fit.coefficients("full").upper.item() == pytest.approx(summary(beta, mass)[2], abs=0.35)


def test_cox_bands_for_a_group_without_events_follow_quadrature():
    frame = two_groups("cox", 0)
    fit, deaths = fit_of(frame, "cox"), frame.y.sum()
    # The prior's precision is what the likelihood leaves unexplained of the curvature at the mode.
    (mode,) = modes(fit, ["x"])
    others = (frame.x == 0).sum() - np.arange(deaths)
    share = 25 * np.exp(mode.mean[0]) / (others + 25 * np.exp(mode.mean[0]))
    precision = 1 / mode.covariance.item() - share @ (1 - share)
    beta = np.linspace(-80, 3, 4000)
    rates = others + 25 * np.exp(beta)[:, None]
    mass = np.exp(-np.log(rates / others).sum(axis=1) - 0.5 * precision * beta**2)
    rng = np.random.default_rng(0)
    drawn = rng.choice(len(beta), 20_000, p=mass / mass.sum())
    hazard = (rng.exponential(size=(len(drawn), deaths)) / rates[drawn]).sum(axis=1)
    expected = [summary(np.exp(-hazard * np.exp(x * beta[drawn])), np.ones(len(drawn))) for x in (1, 0)]
    found = fit.survival(EXPOSED, [400], "full")[["survival", "lower", "upper"]]
    np.testing.assert_allclose(found, expected, atol=0.02)
    value = fit.equation("full", times=[400]).value
    assert value.iloc[-1] ** np.exp(value["(intercept)"]) == pytest.approx(expected[1][0], abs=0.01)


def rare_events(n, k, events, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.standard_normal((n, k))).add_prefix("x")
    frame["x1"], frame["x2"] = 1 * (frame.x1 > 1.3), np.exp(frame.x2)
    return frame.assign(y=1 * ((frame.x0 + rng.logistic(size=n)).rank(ascending=False) <= events))


def plain_sampler(frame, steps):
    """Linear predictors under the full logistic model, by many random-walk chains side by side."""
    y, x = frame.y.to_numpy(), frame.drop(columns="y").to_numpy()
    x = np.column_stack([np.ones(len(y)), x - x.mean(axis=0)])
    prior = y.mean() * (1 - y.mean()) * x.T @ x / len(y)
    prior[0] = prior[:, 0] = 0

    def log_posterior(beta):
        eta = beta @ x.T
        return eta @ y - np.log1p(np.exp(eta)).sum(axis=1) - 0.5 * ((beta @ prior) * beta).sum(axis=1)

    rng, kept = np.random.default_rng(0), []
    beta = 0.1 * rng.standard_normal((200, x.shape[1]))
    value = log_posterior(beta)
    for step in range(steps):
        # Differential evolution: half of the chains step by the difference between two of the other half.
        own, others = np.arange(step % 2, 200, 2), beta[1 - step % 2 :: 2]
        trial = beta[own] + (rng.permutation(others) - rng.permutation(others)) * 1.5 / np.sqrt(x.shape[1])
        found = log_posterior(trial)
        accept = np.log(rng.random(100)) < found - value[own]
        beta[own[accept]], value[own[accept]] = trial[accept], found[accept]
        if step > steps // 3 and step % 20 == 0:
            kept.append(beta.copy())
    return np.concatenate(kept) @ x.T


def test_rare_events_follow_a_plain_sampler_and_sum_to_the_events():
    frame = rare_events(200, 5, 11)
    fit, risks = fit_of(frame, "binomial"), special.expit(plain_sampler(frame, 4000))
    found = fit.predict(frame, "full")
    expected = np.column_stack([risks.mean(axis=0), *np.quantile(risks, [0.025, 0.975], axis=0)])
    # Both sides have Monte Carlo error, which is largest in the limits of the few least certain rows.
    errors = (found - expected).abs()
    assert errors["mean"].max() < 0.01 and (errors.quantile(0.98) < 0.02).all() and (errors.max() < 0.04).all()
    # With a flat prior on the intercept, the posterior mean of the sum is exactly the number of events.
    for using in ("full", "average"):
        assert fit.predict(frame, using)["mean"].sum() == pytest.approx(11, abs=0.25)


def test_thousands_of_models_of_many_weak_terms_sum_to_the_events():
    frame = rare_events(150, 60, 25)
    options = {"evidence": bs.Conventional(g=0.1), "model_prior": bs.Bernoulli(0.4), "max_size": 60}
    fit = fit_of(frame, "binomial", search=bs.Gibbs(sweeps=600), **options)
    assert fit.predict(frame)["mean"].sum() == pytest.approx(25, abs=0.4)


@pytest.mark.parametrize("prior", [1e-9, 0.01])
def test_a_seldom_included_group_has_a_one_sided_interval(prior):
    frame = two_groups("binomial", 0)
    fit = fit_of(frame, "binomial", model_prior=bs.Bernoulli(prior / 10))
    assert fit.inclusion.probability.item() < 0.25
    _, beta, mass = quadrature(frame, "binomial", "conventional")
    found = fit.coefficients().loc["x", ["mean", "lower", "upper"]]
    np.testing.assert_allclose(found, summary(beta, mass), atol=0.2, rtol=0.03)


def test_a_tall_table_follows_quadrature():
    frame = two_groups("binomial", 0, n=10_000)
    base, beta, mass = quadrature(frame, "binomial", "conventional")
    found = fit_of(frame, "binomial").predict(EXPOSED, "full")
    np.testing.assert_allclose(found.iloc[0], summary(special.expit(base + beta), mass), atol=0.01)


def test_an_equation_serves_beside_a_large_group_without_events():
    fit = fit_of(two_groups("cox", 0, exposed=150), "cox")
    value, expected = fit.equation("full", times=[400]).value, fit.survival({"x": 0}, [400], "full").survival.item()
    assert value.iloc[-1] ** np.exp(value["(intercept)"]) == pytest.approx(expected, abs=0.01)


def test_leaving_out_a_row_of_a_group_without_events_costs_almost_nothing():
    frame = two_groups("binomial", 0, exposed=100)
    expected = (59 / 299) ** 60 * (239 / 299) ** 240
    found = bs.compare({"fit": fit_of(frame, "binomial")}).log_score.item()
    assert found == pytest.approx(np.log(expected) / 400, abs=0.002)


def test_a_budget_limits_what_predictions_read(tmp_path):
    frame = rare_events(300, 4, 100)
    frame["x3"] = frame.x0 + 0.1 * frame.x3
    fit = fit_of(frame, "binomial", costs=dict.fromkeys(["x0", "x1", "x2", "x3"], 1), budget=1)
    fit.save(tmp_path / "fit.bayesift")
    for one in (fit, bs.load(tmp_path / "fit.bayesift")):
        assert one.needs() == one.best_model == tuple(one.typical())
        assert one.predict(frame[list(one.best_model)]).notna().all(axis=None)
        assert {"x0", "x3"} <= set(one.needs("average"))


def test_a_loaded_fit_keeps_the_exact_draws(tmp_path):
    fit = fit_of(two_groups("poisson", 0), "poisson")
    fit.save(tmp_path / "fit.bayesift")
    loaded = bs.load(tmp_path / "fit.bayesift")
    for member in (lambda one: one.predict(EXPOSED), lambda one: one.ratios(), lambda one: one.draws(5000)):
        pd.testing.assert_frame_equal(member(loaded), member(fit))
    assert np.exp(loaded.draws(5000, "full").x).quantile(0.975) < 0.6


def test_a_nearly_normal_posterior_keeps_its_normal_draws():
    frame = rare_events(3000, 4, 900)
    fit = fit_of(frame, "binomial")
    (mode,) = modes(fit, fit.best_model)
    np.testing.assert_allclose(fit.coefficients("best")["mean"].dropna(), mode.mean[1:], rtol=1e-9)
