import numpy as np
import pytest
from engine import twin
from engine.tables import FAMILIES, each_mode, run, table
from scipy import stats

import bayesift as bs

COLUMNS = ["x0", "x1", "x2", "x3"]


def twin_of(family, frame, **extras):
    x = frame[COLUMNS].to_numpy()
    if family == "cox":
        return twin.Cox(frame.time, frame.y, **extras), x
    return twin.Glm(family, frame.y, **extras), np.hstack([np.ones((len(x), 1)), x])


def check_every_model(analysis, family, x, log_evidence, within, every=1):
    def of(model):
        return log_evidence(x[:, [*range(family.flat), *(t + family.flat for t in model)]])

    null, found = of(analysis.study.terms.forced), analysis.found
    for model, reported in list(zip(found.models, found.log_bayes_factor, strict=True))[::every]:
        expected = of(model) - null
        assert reported == pytest.approx(expected, abs=max(within, 5e-4))
        assert analysis.problem.log_bayes_factor(model) == pytest.approx(expected, abs=within)


@pytest.mark.parametrize("name", FAMILIES[:4])
@pytest.mark.parametrize(("g", "always"), [(1.0, []), (0.2, ["x1"])])
def test_conventional(name, g, always):
    frame = table(name, n=60)
    family, x = twin_of(name, frame)
    analysis = run(frame, name, evidence=bs.Conventional(g), always=always)
    check_every_model(analysis, family, x, lambda x: twin.laplace(family, x, g), 1e-5, every=2)


@pytest.mark.parametrize("name", ["binomial", "poisson", "negative-binomial"])
def test_offsets_and_trials(name):
    rng = np.random.default_rng(1)
    frame, extras = table(name), {"offset": rng.normal(1, 0.4, 120)}
    if name == "binomial":
        extras["trials"] = rng.integers(1, 9, 120)
        frame["y"] = rng.binomial(extras["trials"], 0.2 + 0.5 * frame.y)
    family, x = twin_of(name, frame, **extras)
    analysis = run(frame.assign(**extras), name, **{key: key for key in extras})
    check_every_model(analysis, family, x, lambda x: twin.laplace(family, x), 1e-5, every=3)


@pytest.mark.parametrize("name", FAMILIES[:4])
def test_bic(name):
    frame = table(name)
    family, x = twin_of(name, frame)
    n = frame.y.sum() if name == "cox" else len(frame)

    def criterion(x):
        return twin.mode(family, x, np.zeros((x.shape[1],) * 2))[1] - x.shape[1] / 2 * np.log(n)

    check_every_model(run(frame, name, evidence="bic"), family, x, criterion, 1e-6, every=3)


@pytest.mark.parametrize("name", FAMILIES[:4])
def test_pimom(name):
    frame = table(name)
    family, x = twin_of(name, frame)

    def evidence(x):
        return twin.pimom(family, x, 0.1, 2) if x.shape[1] > family.flat else twin.laplace(family, x)

    check_every_model(run(frame, name, evidence=bs.PiMom(0.1, 2)), family, x, evidence, 1e-5, every=3)


@pytest.mark.parametrize(
    ("name", "n", "separated"),
    [("cox", 25, False), ("binomial", 30, False), ("binomial", 80, True), ("poisson", 400, False)],
)
def test_robust_against_quadrature(name, n, separated):
    frame = table(name, n=n)
    if separated:
        frame["x0"] = (frame.x0 > 0) & (frame.y == 1)
        frame["x0"] *= 1.0
    family, x = twin_of(name, frame)

    def evidence(x):
        k, prior = x.shape[1] - family.flat, family.prior(x)
        return twin.robust(lambda g: twin.laplace(family, x, g, prior), n, k) if k else twin.laplace(family, x)

    check_every_model(run(frame, name, evidence="robust"), family, x, evidence, 0.005, every=5)


@pytest.mark.parametrize("n", [12, 200])
@pytest.mark.parametrize("evidence", ["conventional", "robust", "bic", "pimom"])
def test_complete_separation_gains_little_more_than_the_whole_likelihood(evidence, n):
    frame = table("binomial", n=n)
    frame["y"] = 1 * (frame.x0 > frame.x0.median())
    analysis = run(frame, "binomial", evidence=evidence)
    assert 0 in analysis.found.models[0]
    assert not analysis.found.warnings
    assert analysis.found.log_bayes_factor.max() < n * np.log(2) + 3
    assert np.isfinite(each_mode(analysis.problem, analysis.found.models[0])[0].covariance).all()


@pytest.mark.parametrize("n", [5000, 20, 7])
@pytest.mark.parametrize("evidence", ["conventional", "robust", "bic"])
def test_gaussian_closed_forms(evidence, n):
    frame = table("gaussian", n=n)
    family, x = twin_of("gaussian", frame)

    def closed_form(x):
        k, left = x.shape[1] - 1, np.linalg.lstsq(x, frame.y)[1][0] / (n * frame.y.var(ddof=0))

        def zellner(g):
            return (n - 1 - k) / 2 * np.log(1 + g * n) - (n - 1) / 2 * np.log(1 + g * n * left)

        if evidence == "bic":
            return -n / 2 * np.log(left) - k / 2 * np.log(n)
        return twin.robust(zellner, n, k) if evidence == "robust" and k else zellner(1)

    within = 0.002 if evidence == "robust" else 1e-8
    check_every_model(run(frame, "gaussian", evidence=evidence), family, x, closed_form, within)


@pytest.mark.parametrize("name", FAMILIES[:4])
def test_modes_are_on_the_users_scale(name):
    frame = table(name)
    frame["x2"] = 50 + 7 * frame.x2
    family, x = twin_of(name, frame)
    x[:, family.flat :] -= x[:, family.flat :].mean(axis=0)
    beta, _, curvature = twin.mode(family, x, family.prior(x))
    (mode,) = each_mode(run(frame, name).problem, (3, 0, 2, 1))
    np.testing.assert_allclose(mode.mean, beta, atol=1e-6)
    np.testing.assert_allclose(mode.covariance, np.linalg.inv(curvature), atol=1e-7)


def test_gaussian_modes_under_bic_are_least_squares():
    frame = table("gaussian", n=30)
    line = stats.linregress(frame.x0, frame.y)
    problem = run(frame, "gaussian", evidence="bic").problem
    (mode,) = each_mode(problem, (0,))
    assert mode.df == 28
    np.testing.assert_allclose(mode.mean, [frame.y.mean(), line.slope])
    assert mode.covariance[1, 1] == pytest.approx(line.stderr**2)
    errors = frame.y - line.intercept - line.slope * frame.x0
    loglik = problem.log_likelihood(mode.columns, mode.mean[None, 1:], mode.mean[:1])
    assert loglik[0] == pytest.approx(stats.norm.logpdf(errors, scale=errors.std(ddof=0)).sum())


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("evidence", ["conventional", "robust", "bic", "pimom"])
def test_weights_order_and_scale_change_nothing(name, evidence):
    frame = table(name, n=80)
    counts = np.random.default_rng(2).integers(1, 4, 80)
    repeated = frame.loc[frame.index.repeat(counts)].sample(frac=1, random_state=0).reset_index(drop=True)
    rescaled = frame.assign(w=counts, x0=frame.x0 * 1e-8, x1=frame.x1 * -1e12, x2=frame.x2 + 1e7)
    one, other = run(repeated, name, evidence=evidence), run(rescaled, name, evidence=evidence, weights="w")
    np.testing.assert_allclose(one.found.inclusion, other.found.inclusion, atol=1e-6)


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("evidence", ["conventional", "robust", "bic", "pimom"])
def test_overwhelming_evidence_does_not_overflow(name, evidence):
    frame = table(name, n=8000, effects=(2.0, 0.0, -1.5))
    for search in ("enumerate", "gibbs"):
        found = run(frame, name, evidence=evidence, search=search).found
        assert found.log_bayes_factor[0] > 710
        assert found.models[0] == (0, 2)
        assert not found.warnings
        assert 0.5 < found.probability[0] <= 1
