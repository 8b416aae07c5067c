"""The adaptive evidence, the automatic choice of priors, and the sampler that draws coefficients."""

import numpy as np
import pandas as pd
import pytest
from engine import twin
from engine.tables import FAMILIES, predictors, run, table

import bayesift as bs


def over_variances(log_evidence, k):
    """The documented prior on V by the trapezium rule, for a log evidence as a function of g."""
    log_v = np.linspace(np.log(0.05), np.log(2000), 120)
    density = 3 * 0.55**3 * np.exp(log_v) / (np.exp(log_v) + 0.5) ** 4
    values = np.array([log_evidence(v / k) for v in np.exp(log_v)])
    return values.max() + np.log(np.trapezoid(np.exp(values - values.max()) * density, log_v))


@pytest.mark.parametrize("name", FAMILIES[:4])
def test_adaptive_evidence_against_quadrature(name):
    frame = table(name, n=50)
    x = frame[["x0", "x2", "x3"]].to_numpy()
    family = twin.Cox(frame.time, frame.y) if name == "cox" else twin.Glm(name, frame.y)
    x = x if name == "cox" else np.column_stack([np.ones(50), x])
    expected = over_variances(lambda g: twin.laplace(family, x, g), 3) - twin.laplace(family, x[:, : family.flat])
    found = run(frame, name, evidence="adaptive").problem.log_bayes_factor((0, 2, 3))
    assert found == pytest.approx(expected, abs=0.01)


def test_adaptive_gaussian_evidence_against_quadrature():
    frame = table("gaussian", n=50)
    x = np.column_stack([np.ones(50), frame.x0, frame.x2])
    left = np.linalg.lstsq(x, frame.y)[1][0] / (49 * frame.y.var())
    expected = over_variances(lambda g: 47 / 2 * np.log1p(50 * g) - 49 / 2 * np.log1p(50 * g * left), 2)
    found = run(frame, "gaussian", evidence="adaptive").problem.log_bayes_factor((0, 2))
    assert found == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("evidence", ["adaptive", "robust"])
@pytest.mark.parametrize("family", ["cox", "binomial", "poisson"])
def test_drawing_coefficients_agrees_with_enumeration(family, evidence):
    frame = table(family, n=250, p=9, rho=0.8, effects=(0.4, 0, -0.3, 0, 0.25))
    frame["x8"] = pd.cut(frame.x8 + frame.x0, [-9, -1, 0, 9]).astype(str)
    options = {"evidence": evidence, "always": "x7", "terms": ". + x0:x2"}
    exact, found = (run(frame, family, search=search, **options).found for search in ("enumerate", "rjmcmc"))
    assert (np.abs(found.inclusion - exact.inclusion) < 4 * found.mc_error + 0.004).all()
    assert found.probability[0] == pytest.approx(exact.probability[0], abs=0.02)


def test_the_wide_sampler_agrees_with_enumeration_of_small_models():
    frame = table("cox", n=90, p=210, effects=(0.5, 0, -0.5))
    exact, found = (
        run(frame, max_size=2, search=search, evidence="adaptive").found for search in ("enumerate", "rjmcmc")
    )
    assert (np.abs(found.inclusion - exact.inclusion) < 4 * found.mc_error + 0.003).all()


def test_without_a_background_auto_goes_by_the_shape_of_the_table():
    narrow, wide = (bs.cox(table("cox", n=40, p=p), time="time", event="y", background=False) for p in (10, 100))
    assert (narrow.evidence, narrow.model_prior) == ("conventional", "scott-berger")
    assert (wide.settings["evidence"], wide.settings["model_prior"]) == ("Adaptive()", "Sparse(expected_size=5)")
    assert "Evidence: adaptive" in str(wide)


def test_a_dominant_column_hides_nothing_and_ordinary_tables_do_not_change():
    rng = np.random.default_rng(5)
    frame = predictors(rng, 80, 5)
    frame["y"] = 300 * frame.x0 + frame.x3 + rng.standard_normal(80)
    fit = bs.glm(frame, response="y", family="gaussian")
    assert fit.median_model == ("x0", "x3")
    x = np.column_stack([np.ones(80), frame.x0, frame.x3])
    beta, (squares,), *_ = np.linalg.lstsq(x, frame.y)
    errors = np.sqrt(np.diag(np.linalg.inv(x.T @ x)) * squares / 77)
    found = fit.coefficients("best").loc[["x0", "x3"]]
    np.testing.assert_allclose(found["mean"], beta[1:], rtol=1e-3)
    np.testing.assert_allclose(found["sd"], errors[1:], rtol=0.05)
    auto, conventional = (run(table("gaussian"), "gaussian", evidence=name).found for name in ("auto", "conventional"))
    np.testing.assert_allclose(auto.inclusion, conventional.inclusion, atol=1e-12)
