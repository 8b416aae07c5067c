import re

import numpy as np
import pandas as pd
import pytest
from engine.tables import FAMILIES, table
from results.made_up import bands, fit_of, follow_up, modes, pbc_fit, plain_draws
from scipy import special, stats

import bayesift as bs

LINKS = {"binomial": special.expit, "poisson": np.exp, "negative-binomial": np.exp}


@pytest.mark.parametrize(
    ("family", "evidence"), [*((family, "conventional") for family in FAMILIES), ("binomial", "robust")]
)
def test_averaging_follows_the_definition(family, evidence):
    """On tables where each model's posterior is all but normal, or exactly a t."""
    frame = table(family, {"gaussian": 25, "binomial": 1200}.get(family, 90))
    offset = {} if family == "cox" else {"offset": "exposure"}
    frame = frame.assign(**{name: np.linspace(-0.3, 0.3, len(frame)) for name in offset.values()})
    fit = fit_of(frame, family, evidence=evidence, **offset)
    drawn = plain_draws(fit, 100_000, np.random.default_rng(0))
    beta, new = drawn[:, -4:], frame.head(6)

    found = fit.coefficients(level=0.9)
    assert list(found) == ["p_zero", "mean", "sd", "lower", "upper"]
    np.testing.assert_allclose(found.p_zero, 1 - fit.inclusion.probability)
    for column, (_, mean, sd, lower, upper) in zip(beta.T, found.to_numpy(), strict=True):
        given = column[column != 0]
        np.testing.assert_allclose([mean, lower, upper, sd], [*bands(given, 0.9), given.std()], atol=0.07 * sd)

    eta = beta @ (new[found.index] - frame[found.index].mean()).T.to_numpy()
    if offset:
        eta += drawn[:, :1] + new.exposure.to_numpy()
    response = LINKS.get(family, np.asarray)(eta)
    for level in (0.5, 0.8, 0.95):
        errors = (fit.predict(new, level=level) - bands(response, level)) / response.std(axis=0)[:, None]
        assert errors.abs().max(axis=None) < 0.16
        assert errors["mean"].abs().max() < 0.02

    own = fit.draws(20_000, intercept=True)
    np.testing.assert_allclose((own[found.index] == 0).mean(), found.p_zero, atol=0.015)
    np.testing.assert_allclose(own[found.index].cov(), np.cov(beta.T), atol=0.06 * beta.var(axis=0).max())
    if offset:
        at_zero = drawn[:, 0] - beta @ frame[found.index].mean()
        assert own["(intercept)"].mean() == pytest.approx(at_zero.mean(), abs=0.05 * at_zero.std())


def test_one_gaussian_model_under_bic_is_least_squares():
    frame = table("gaussian", 20)
    line = stats.linregress(frame.x0, frame.y)
    found = fit_of(frame, "gaussian", evidence="bic").coefficients(["x0"])
    np.testing.assert_allclose(
        found.loc["x0", ["lower", "upper"]], stats.t.interval(0.95, 18, line.slope, line.stderr), 1e-5
    )
    assert found.p_zero.tolist() == [0, 1, 1, 1]
    assert found.loc["x1", "mean":].isna().all()


def test_terms_too_rare_for_the_sample_have_effects():
    frame = table("binomial", 300)
    fit = fit_of(frame, "binomial", model_prior=bs.Bernoulli({"x0": 0.5, "x1": 1e-9, "x2": 0.1, "x3": 1e-9}))
    assert fit.needs() == ("x0", "x2")
    holding = fit.models[[("x1" in terms) for terms in fit.models.terms]]
    means = [modes(fit, terms)[0].mean[1 + terms.index("x1")] for terms in holding.terms]
    expected = np.average(means, weights=holding.probability)
    assert fit.effect_draws("x1").x1.mean() == pytest.approx(expected, abs=0.005)
    picked = fit.coefficients(terms=["x1"])
    assert picked["mean"].item() == pytest.approx(expected, abs=0.002)
    pd.testing.assert_frame_equal(picked, fit.coefficients().loc[["x1"]], atol=1e-3)


def test_wide_data_give_every_effect_but_no_full_model():
    frame = table("cox", 60, 400, effects=(1.5,))
    fit = fit_of(frame, "cox", model_prior=bs.Sparse(1), search=bs.Gibbs(sweeps=200))
    assert np.isfinite(fit.coefficients()).all(axis=None)
    assert fit.draws(50).shape == (50, 400)
    assert len(str(fit).splitlines()) < 60
    assert fit.predict(frame[list(fit.needs())]).notna().all(axis=None)
    with pytest.raises(bs.InputError, match="cannot be fitted"):
        fit.predict(frame, using="full")


def test_ratios_are_per_unit_and_per_standard_deviation():
    fit = pbc_fit()
    logs, ratios = fit.coefficients("best").loc["age"], fit.ratios("best").loc["age"]
    assert ratios.ratio == pytest.approx(np.exp(logs["mean"]))
    assert ratios.upper_per_sd == pytest.approx(np.exp(logs.upper * bs.datasets.pbc().age.std()))


def test_scales_and_huge_means_change_nothing():
    frame = table("gaussian")
    odd = frame.assign(x0=frame.x0 * 1e12, x1=frame.x1 * 1e-8, x2=frame.x2 + 1e8, y=frame.y + 1e9)
    found = fit_of(odd, "gaussian").predict(odd.head()) - 1e9
    pd.testing.assert_frame_equal(found, fit_of(frame, "gaussian").predict(frame.head()), atol=1e-3)


@pytest.mark.parametrize("family", ["cox", "binomial", "poisson"])
@pytest.mark.parametrize("evidence", ["conventional", "bic"])
def test_separation_leaves_everything_finite(family, evidence):
    frame = table(family)
    frame["safe"] = 1 * ((frame.y == 0) & (frame.x3 > 0))
    fit = fit_of(frame, family, evidence=evidence)
    assert np.isfinite(fit.coefficients()).all(axis=None)
    assert np.isfinite(fit.predict(frame)).all(axis=None)
    assert np.isfinite(bs.compare({"a": fit})[["min_deviance", "log_score"]]).all(axis=None)
    if family == "cox":
        assert np.isfinite(fit.survival(frame, times=[5])).all(axis=None)
        assert np.isfinite(fit.diagnostics().proportional_hazards).all(axis=None)


def test_new_rows_in_any_form():
    fit, pbc = pbc_fit(), bs.datasets.pbc()
    expected = fit.predict(pbc.head(3), using="best")
    needed = pbc.head(3)[list(fit.best_model)]
    for one in (needed.iloc[0], needed.iloc[0].to_dict()):
        pd.testing.assert_frame_equal(fit.predict(one, using="best"), expected.head(1))
    gappy = fit.predict(needed.assign(age=[needed.age[0], np.nan, needed.age[2]]), using="best")
    pd.testing.assert_frame_equal(gappy.drop(index=1), expected.drop(index=1))
    assert gappy.lower[1] < expected.lower[1] < expected.upper[1] < gappy.upper[1]
    assert fit.predict(needed.head(0), using="best").shape == (0, 3)
    assert fit.survival(needed.head(0), times=[1], using="best").shape == (0, 5)
    assert (fit.predict(needed, using=[]) == 0).all(axis=None)
    assert np.isfinite(fit.survival(needed.assign(age=[1e300, -1e300, 1e9]), [900], "best")).all(axis=None)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.coefficients("bets"), "'average', 'best'"),
        (lambda fit: fit.coefficients(3), "`using`"),
        (lambda fit: fit.coefficients(["agee"]), "Did you mean 'age'"),
        (lambda fit: fit.coefficients(level=95), "`level`"),
        (lambda fit: fit.draws(0), "whole number"),
        (lambda fit: fit.draws(10**12), "the limit is"),
        (lambda fit: fit.predict(pd.DataFrame({"age": [1]}), using="best"), "no column 'bili'"),
        (lambda fit: fit.frontier(), "needs costs"),
        (lambda fit: fit.diagnostics("average"), "one model"),
        (lambda fit: fit.validate(1), "`folds`"),
        (lambda fit: fit.validate(horizon=1e6), "`horizon`"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(bs.InputError, match=message):
        call(pbc_fit())


def test_a_cox_equation_can_be_applied_by_hand():
    frame = follow_up(1500)
    fit = fit_of(frame, "cox", terms="x0 * grade", strata="site")
    table, row = fit.equation("full", times=[8]), frame[frame.grade == "c"].iloc[0]
    value = table["value"]
    assert table.how["x0:grade[c]"] == "add this times x0 if grade is c"
    score = value["(intercept)"] + value["grade[c]"] + (value["x0"] + value["x0:grade[c]"]) * row.x0
    assert score == pytest.approx(fit.predict(row, using="full")["mean"].item(), abs=1e-5)
    survival = value[f"baseline survival at 8, site={row.site}"] ** np.exp(score)
    assert survival == pytest.approx(fit.survival(row, [8], "full").survival.item(), abs=0.005)


def test_a_logistic_equation_can_be_applied_by_hand():
    pima = bs.datasets.pima()
    fit = bs.glm(pima, response="type")
    value = fit.equation()["value"]
    score = value["(intercept)"] + pima[list(fit.best_model)] @ value[list(fit.best_model)]
    np.testing.assert_allclose(special.expit(score), fit.predict(pima, using="best")["mean"], atol=0.02)
    with pytest.raises(bs.InputError, match="need a time to an event"):
        fit.survival(pima, times=[1])


@pytest.mark.parametrize("family", ["cox", "gaussian"])
def test_an_effect_curve_is_a_difference_of_predictions(family):
    frame = table(family, 300, 3)
    fit, values = fit_of(frame, family, terms="spline(x0) + x1 + x0:x1 + x2"), frame.x0.quantile([0.1, 0.5, 0.8])
    predicted = fit.predict(frame.median().to_frame().T.iloc[[0, 0, 0]].assign(x0=values.to_numpy()))["mean"]
    found = fit.effect("x0", values)
    found = np.log(found) if family == "cox" else found
    np.testing.assert_allclose(found["effect"], predicted - predicted.iloc[1], atol=1e-4)
    np.testing.assert_allclose(found.iloc[1], 0, atol=1e-9)
    assert fit.effect("x0").index[[0, -1]].tolist() == pytest.approx([frame.x0.min(), frame.x0.max()])


def test_a_straight_effect_has_the_interval_of_its_coefficient():
    fit, median = pbc_fit(), bs.datasets.pbc().age.median()
    expected = fit.ratios("best").loc["age", ["ratio", "lower", "upper"]] ** 10
    np.testing.assert_allclose(fit.effect("age", [median + 10], "best").iloc[0], expected, rtol=0.01)
    assert (fit.effect("chol", using="best") == 1).all(axis=None)


def test_a_spline_is_tabulated_and_has_no_ratio_per_standard_deviation():
    fit = bs.cox(bs.datasets.gbsg(), time="rfstime", event="status", terms="spline(age) + hormon + size")
    equation = fit.equation("full")
    listed, ages = np.array(re.findall(r"(-?\d\.\d+) at (\d+)", equation.how["spline(age)[3]"]), dtype=float).T
    scores = fit.predict(pd.DataFrame({"age": ages, "hormon": 0, "size": 0}), "full")["mean"]
    assert len(listed) > 8
    np.testing.assert_allclose(equation.value["(intercept)"] + listed, scores, atol=6e-4)
    assert fit.ratios("full")["ratio_per_sd"].dropna().index.tolist() == ["size"]


def test_draws_can_be_written_to():
    drawn = pbc_fit().draws(50)
    drawn.iloc[0, 0] = 7.0
    assert drawn.iloc[0, 0] == 7 and (drawn.dtypes == np.float64).all()
