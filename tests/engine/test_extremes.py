"""Wild values and huge counts, which strain the range and the digits of doubles."""

import numpy as np
import pandas as pd
import pytest
from engine.tables import each_mode, run
from scipy import special, stats

import bayesift as bs
from bayesift.families.base import RESIDUAL, evaluate, new_point

TERMS = ["a", "b", "c"]


def clean_table(family, n=1000):
    """Row 0 has the outcome that a huge value of `a` would predict, or for counts a hugely negative one."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(n, 3)), columns=TERMS)
    eta = 0.5 * frame.a + 0.3 * frame.b
    if family == "cox":
        frame["time"], frame["y"] = 1 + rng.exponential(size=n) * np.exp(-eta), 1
        frame.loc[0, "time"] = 1.0
    elif family == "binomial":
        frame["y"] = 1 * (rng.logistic(size=n) < 1.5 * eta)
        frame.loc[0, "y"] = 1
    else:
        frame["y"] = rng.poisson(np.exp(-eta) * rng.gamma(8, 1 / 8, n))
        frame.loc[0, "y"] = 0
    return frame


def fit(frame, family, **options):
    if family == "cox":
        return bs.cox(frame, time="time", event="y", **options)
    return bs.glm(frame, response="y", family=family, **options)


@pytest.mark.parametrize("evidence", ["conventional", "bic", "robust", "pimom"])
@pytest.mark.parametrize("family", ["cox", "binomial", "poisson", "negative-binomial"])
@pytest.mark.parametrize("wild", [999, 999_999])
def test_a_wild_cell_that_agrees_with_the_outcome_changes_nothing_else(family, evidence, wild):
    frame = clean_table(family)
    expected = each_mode(run(frame[1:], family, evidence=evidence).problem, (0, 1))
    frame.loc[0, "a"] = wild
    analysis = run(frame, family, evidence=evidence)
    assert not analysis.found.warnings
    assert analysis.found.models[0] == (0, 1)
    assert each_mode(analysis.problem, (0, 1))[0].mean[-2:] == pytest.approx(expected[0].mean[-2:], abs=0.003)


@pytest.mark.parametrize(
    ("family", "options"), [("cox", {}), ("cox", {"entry": "entry"}), ("binomial", {}), ("poisson", {})]
)
def test_a_wild_cell_leaves_other_rows_predictions_alone(family, options):
    frame = clean_table(family)
    if options:
        frame["entry"] = np.random.default_rng(1).uniform(0, 0.9, len(frame)) * frame.time
        frame.loc[0, ["entry", "time"]] = 1.5 - 1e-5, 1.5
    new, expected = frame[1:6], fit(frame[1:], family, **options)
    frame.loc[0, "a"] = 999
    found = fit(frame, family, **options)
    pd.testing.assert_frame_equal(found.predict(new), expected.predict(new), atol=0.03)
    if family == "cox":
        times = [1.2, 1.6, 2.5]
        pd.testing.assert_frame_equal(found.survival(new, times=times), expected.survival(new, times=times), atol=0.01)


@pytest.mark.parametrize("wild", [{3: 700.0}, {0: 4000.0, 1: 900.0}, {5: -800.0, 39: -3000.0, 20: 500.0}])
def test_the_partial_likelihood_is_exact_beyond_the_range_of_doubles(wild):
    rng = np.random.default_rng(2)
    frame = pd.DataFrame({"x": rng.normal(size=40), "time": np.arange(1.0, 41), "y": 1})
    family, eta = run(frame).problem.family, rng.normal(size=40)
    eta[list(wild)] = list(wild.values())
    totals = np.array([special.logsumexp(eta[i:]) for i in range(40)])
    residual = np.array([1 - np.exp(eta[i] - totals[: i + 1]).sum() for i in range(40)])
    point = new_point(family.likelihood)
    assert evaluate(family.likelihood, eta[family.rows], point) == pytest.approx((eta - totals).sum(), abs=1e-8)
    assert point.rows[RESIDUAL, :40] == pytest.approx(residual[family.rows], abs=1e-10)


def test_rare_and_skewed_columns_are_not_wild():
    frame = clean_table("binomial")
    frame["a"], frame["b"] = 1.0 * (frame.index < 2), np.exp(1.5 * frame.b)
    assert run(frame, "binomial").problem.sd == pytest.approx(frame[TERMS].std().to_numpy())


@pytest.mark.parametrize("family", ["poisson", "negative-binomial"])
def test_huge_counts_do_not_depend_on_the_order_of_rows(family):
    rng = np.random.default_rng(3)
    frame = pd.DataFrame(rng.normal(size=(400, 3)), columns=TERMS)
    spread = rng.gamma(5, 0.2, 400) if family == "negative-binomial" else 1.0
    frame["y"] = rng.poisson(1e11 * np.exp(0.3 * frame.a) * spread)
    problems = [run(frame.sample(frac=1, random_state=seed), family).problem for seed in range(3)]
    gains = [problem.log_bayes_factor((0, 1)) - problem.log_bayes_factor((0,)) for problem in problems]
    assert np.ptp(gains) < 0.01
    if family == "negative-binomial":
        # Counts this large follow the gamma distribution that mixes their means.
        mean = 1e11 * np.exp(0.3 * frame.a)
        intercept = np.log(1e11) + 0.3 * problems[0].centre[:1]
        found = problems[0].log_likelihood(np.array([0]), np.array([[0.3]]), intercept, 5.0)
        assert found[0] == pytest.approx(stats.gamma.logpdf(frame.y, 5, scale=mean / 5).sum(), abs=1e-6)


def test_the_sampler_finds_a_term_whose_wild_cell_blinds_the_score_test():
    frame = clean_table("binomial")
    frame.loc[0, "a"] = 99_999
    noise = pd.DataFrame(np.random.default_rng(4).normal(size=(len(frame), 250))).add_prefix("noise")
    assert run(frame.join(noise), "binomial").found.inclusion[:2] == pytest.approx(1, abs=0.01)
