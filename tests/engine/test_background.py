"""The background of small effects, against plain calculations that share no code with it."""

import numpy as np
import pandas as pd
import pytest
from battery.studies import FAMILIES as ALL_FAMILIES
from battery.studies import Study
from engine.tables import predictors, run, table
from scipy import special

import bayesift as bs

G = 0.25
VARIANCES = np.append(0, 2.0 ** np.array([-4, -3, -2, -1, 0, 1, 2, 3, 5, 7, 9]))
_WEIGHTS = np.exp(-0.5 * np.log(VARIANCES[1:]) ** 2)
PRIOR = np.append(0.25, 0.75 * _WEIGHTS / _WEIGHTS.sum())
QUICK = bs.Auto(tolerance=0.03)


def genes(n=100, p=160, seed=0):
    """Columns that share six pathways, then a rare yes/no one; and a score that is partly sparse and partly diffuse."""
    rng = np.random.default_rng(seed)
    hidden = rng.standard_normal((n, 6))
    frame = pd.DataFrame(hidden[:, np.arange(p) % 6] + rng.standard_normal((n, p))).add_prefix("g")
    frame = frame.assign(rare=1.0 * (np.arange(n) % 20 == 0))
    return frame, 0.8 * (frame.g0 - hidden[:, 0]).to_numpy() + 0.6 * (hidden[:, 1] - hidden[:, 2]), rng


def logistic(y):
    def at(eta):
        chance = special.expit(eta)
        return y @ eta - np.logaddexp(0, eta).sum(), y - chance, np.diag(chance * (1 - chance))

    return at


def partial(time, event):
    def at(eta):
        risks = (time >= time[event, None]) * np.exp(eta)
        shares = risks / risks.sum(axis=1, keepdims=True)
        expected = shares.sum(axis=0)
        return (
            eta[event].sum() - np.log(risks.sum(axis=1)).sum(),
            event - expected,
            np.diag(expected) - shares.T @ shares,
        )

    return at


def laplace(likelihood, x, weight, model, has_intercept):
    """Newton's method over all the coefficients, for each V. Gives the log evidence and the mean whole effects."""
    centred = x - weight @ x / weight.sum()
    scale = np.sqrt(weight @ centred**2)
    z, logs, means = centred / scale, [], []
    slab = np.zeros((x.shape[1],) * 2)
    slab[np.ix_(model, model)] = G * np.linalg.inv((z[:, model].T * weight) @ z[:, model])
    for variance in VARIANCES:
        covariance = slab + np.eye(len(slab)) * variance / len(slab)
        kernel, eta = z @ covariance @ z.T + 1e4 * has_intercept, np.zeros(len(x))
        for _ in range(25):
            value, slope, curvature = likelihood(eta)
            strength = np.eye(len(x)) + curvature @ kernel
            dual = np.linalg.solve(strength, slope + curvature @ eta)
            eta += 0.6 * (kernel @ dual - eta)
        logs.append(value - dual @ eta / 2 - np.linalg.slogdet(strength)[1] / 2)
        means.append(covariance @ z.T @ dual / scale)
    return special.logsumexp(logs, b=PRIOR), special.softmax(logs + np.log(PRIOR)) @ means


@pytest.mark.parametrize("family", ["binomial", "cox"])
def test_bayes_factors_and_effects_against_a_fit_of_every_coefficient(family):
    frame, score, rng = genes()
    x = frame.to_numpy()
    if family == "binomial":
        y = 1.0 * (rng.logistic(size=len(x)) < score + 3 * frame.rare.to_numpy())
        found = run(frame.assign(y=y), family, search=QUICK)
        likelihood, weight = logistic(y), np.full(len(y), y.var() / len(y))
    else:
        time, event = rng.exponential(np.exp(-score - 2 * frame.rare.to_numpy())), rng.random(len(x)) < 0.7
        found = run(frame.assign(time=time, y=1 * event), search=QUICK)
        likelihood, bound = partial(time, event), found.problem.family
        weight = np.bincount(bound.rows[bound.rows >= 0], bound.likelihood.prior_weight[bound.rows >= 0])
    null, _ = laplace(likelihood, x, weight, [], family == "binomial")
    for model in ([0], [1], [160], [0, 160], [0, 2, 7]):
        evidence, means = laplace(likelihood, x, weight, model, family == "binomial")
        assert found.log_bayes_factor(tuple(model)) == pytest.approx(evidence - null, rel=0.1, abs=1.0)
        modes = found.background.posterior_of(tuple(model))
        errors = np.sqrt(modes.covariance[0].diagonal())[-len(model) :]
        assert (np.abs(modes.mean[0, -len(model) :] - means[model]) < 0.5 * errors).all()


def test_a_linear_background_predicts_as_the_exact_mixed_model_does():
    frame, score, rng = genes(n=300, seed=1)
    y = 50 + 10 * (score + 0.5 * rng.standard_normal(len(score)))
    fit = bs.glm(frame.assign(y=y)[:100], response="y", family="gaussian", max_size=0)
    z = ((frame - frame[:100].mean()) / frame[:100].std(ddof=0)).to_numpy()
    kernel, centred, logs, means = z @ z[:100].T / z.shape[1] * y[:100].var(), y[:100] - y[:100].mean(), [], []
    for variance, prior in zip(VARIANCES, PRIOR, strict=True):
        for noise in np.geomspace(5, 400, 30):
            whole = variance * kernel[:100] + noise * np.eye(100)
            dual = np.linalg.solve(whole, centred)
            logs.append(np.log(prior) - (dual @ centred + np.linalg.slogdet(whole)[1] - np.log(noise)) / 2)
            means.append(y[:100].mean() + variance * kernel[100:] @ dual)
    exact, predicted = special.softmax(logs) @ means, fit.predict(frame[100:])
    assert np.std(predicted["mean"] - exact) < 0.05 * exact.std()
    truth = 50 + 10 * score[100:]
    assert np.mean((predicted.lower < truth) & (truth < predicted.upper)) > 0.85


def test_a_dominant_column_does_not_hide_the_background():
    frame, score, rng = genes(n=300, seed=1)
    frame["dose"] = rng.standard_normal(len(frame))
    truth = 100 * frame.dose + score
    fit = bs.glm(frame.assign(y=truth + 0.5 * rng.standard_normal(300))[:100], response="y", family="gaussian")
    assert np.mean((fit.predict(frame[100:])["mean"] - truth[100:]) ** 2) < 0.4 * score.var()


@pytest.mark.parametrize("family", ["cox", "gaussian"])
def test_the_sampler_agrees_with_enumeration(family):
    frame = table(family, n=90, p=210, effects=(0.5, 0, -0.5))
    exact, found = (run(frame, family, max_size=2, search=search).found for search in ("enumerate", "gibbs"))
    assert (np.abs(found.inclusion - exact.inclusion) < 4 * found.mc_error + 0.003).all()


@pytest.fixture(scope="module")
def pathways():
    frame, score, rng = genes(n=700, p=240)
    frame = frame.assign(time=rng.exponential(np.exp(-score)), y=1 * (rng.random(len(score)) < 0.8))
    return frame, score, bs.cox(frame[:160], time="time", event="y", search=QUICK)


def test_a_term_stands_out_and_the_rest_is_predicted(pathways):
    frame, score, fit = pathways
    assert fit.median_model == ("g0",)
    average, best = (fit.predict(frame[160:], using) for using in ("average", "best"))
    truth = score[160:] - score[:160].mean()
    assert np.mean((average["mean"] - truth) ** 2) < 0.3 * np.mean((best["mean"] - truth) ** 2)
    assert np.mean((average.lower < truth) & (truth < average.upper)) > 0.9
    assert fit.needs("best") == fit.best_model and len(fit.needs()) == 241
    assert "% of the signal is diffuse" in " ".join(fit.findings()) and "with a background" in str(fit)


def test_the_equation_the_draws_and_a_saved_fit_have_the_background(pathways, tmp_path):
    frame, _, fit = pathways
    new, equation = frame[160:170], fit.equation("average").value
    predicted, x = fit.predict(new), new[fit.inclusion.index]
    np.testing.assert_allclose(equation["(intercept)"] + x @ equation[x.columns], predicted["mean"], atol=1e-4)
    drawn = (x - fit.scales["mean"]) @ fit.draws().T
    np.testing.assert_allclose(drawn.mean(axis=1), predicted["mean"], atol=0.03)
    np.testing.assert_allclose(3.92 * drawn.std(axis=1), predicted.upper - predicted.lower, rtol=0.1)
    fit.save(tmp_path / "fit")
    loaded = bs.load(tmp_path / "fit")
    assert loaded.findings() == fit.findings()
    pd.testing.assert_frame_equal(loaded.predict(new), predicted)


def test_pure_noise_selects_nothing_and_says_so(pathways):
    frame = pathways[0][:120].drop(columns="time").assign(y=np.random.default_rng(7).random(120) < 0.4)
    fit = bs.glm(frame, response="y", search=QUICK)
    assert fit.median_model == () and fit.inclusion.probability.sum() < 2
    assert any("no clear diffuse signal" in sentence for sentence in fit.findings())


@pytest.mark.parametrize("family", ALL_FAMILIES)
def test_every_family_finds_its_effect_beside_a_background(family):
    fit = Study(family, ["width"], 160).fit()
    found = fit.coefficients(terms=["strong"], level=0.999).loc["strong"]
    assert fit.evidence == "background" and found.p_zero < 0.5 and found.lower < 0.8 < found.upper
    assert fit.inclusion.probability.idxmax() in ("strong", "fair") and len(fit.median_model) <= 4


@pytest.mark.parametrize("family", ["cox", "binomial", "gaussian"])
def test_the_column_that_makes_a_table_wide_changes_little(family):
    frame = table(family, n=50 if family == "gaussian" else 80, p=80, effects=(0.8, 0.3, -0.5, 0.3, 0.3))
    most = int(run(frame, family, max_size=0).problem.family.n_scarce)
    narrow, wide = (run(frame, family, terms=[f"x{j}" for j in range(p)]) for p in (most, most + 1))
    assert narrow.background is None and wide.background is not None
    assert np.abs(wide.found.inclusion[:most] - narrow.found.inclusion).max() < 0.1


def test_a_factors_reference_level_does_not_matter():
    frame = table("binomial", n=150, p=4).assign(ward=list("abcab") * 30)
    renamed = frame.replace({"ward": {"a": "z"}}).astype({"ward": pd.CategoricalDtype(list("cbz"))})
    one, other = (bs.glm(own, response="y", background=True) for own in (frame, renamed))
    np.testing.assert_allclose(one.inclusion.probability, other.inclusion.probability, atol=0.002)
    np.testing.assert_allclose(one.predict(frame)["mean"], other.predict(renamed)["mean"], atol=0.005)


@pytest.mark.parametrize(
    ("keywords", "named"),
    [
        ({"costs": {f"x{j}": 1 for j in range(30)}}, "costs"),
        ({"search": bs.RjMcmc(sweeps=16)}, "rjmcmc"),
        ({"evidence": "bic", "max_size": 1}, "evidence"),
    ],
)
def test_what_rules_a_background_out_refuses_only_when_it_is_asked_for(keywords, named):
    frame = table("cox", n=30, p=30)
    assert run(frame, **keywords).background is None
    with pytest.raises(bs.InputError, match=f"background.*{named}"):
        run(frame, background=True, **keywords)


def test_near_copies_make_a_credible_set():
    rng = np.random.default_rng(3)
    frame = predictors(rng, 150, 200, rho=0.0)
    for copy in ("x1", "x2", "x3"):
        frame[copy] = frame.x0 + 0.12 * frame[copy]
    fit = bs.glm(frame.assign(y=frame.x0 + frame.x9 + rng.standard_normal(150)), response="y", family="gaussian")
    (alone, _), (shared, probability) = fit.credible_sets.to_numpy()
    assert alone == ("x9",) and "x0" in shared and set(shared) <= {"x0", "x1", "x2", "x3"} and probability >= 0.95
    assert any("a credible set" in sentence for sentence in fit.findings())
