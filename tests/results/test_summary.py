import re

import numpy as np
import pytest
from engine.tables import table
from results.made_up import fit_of, pbc_fit

import bayesift as bs


def words(fit):
    return " ".join(str(fit).split())


def test_the_tables_are_under_the_users_names():
    fit = pbc_fit()
    assert (fit.n_rows, fit.n_events, fit.converged) == (312, 125, True)
    assert fit.inclusion.index.tolist() == bs.datasets.pbc().columns.drop(["time", "death"]).tolist()
    assert fit.best_model == fit.models.terms[0] == ("age", "bili", "albumin", "protime")
    assert fit.median_model == ("age", "edema", "bili", "albumin", "protime")
    assert fit.log_bayes_factor(["protime", "age", "bili", "albumin"]) == pytest.approx(85.5130, abs=0.001)
    assert fit.sizes @ fit.sizes.index == pytest.approx(fit.inclusion.probability.sum())
    assert "312 rows: 125 events, 187 censored" in words(fit)
    assert max(map(len, str(fit).splitlines())) <= 88


def test_warnings_come_first():
    fit = fit_of(table("cox", p=12), "cox", search=bs.Gibbs(sweeps=12, tolerance=1e-4))
    assert not fit.converged
    assert words(fit).startswith(f"Warning: {fit.notes[0]}")
    assert set(fit.trace) == {"chain", "sweep", "term", "probability"}


def test_costs_show_what_they_removed_and_the_fit_lost():
    frame, costs = table("binomial", 900), {"x0": 1, "x1": 1, "x2": 60, "x3": 1}
    fit, free = fit_of(frame, "binomial", costs=costs), fit_of(frame, "binomial")
    assert "Costs removed x2" in words(fit)
    stated = re.search(r"ranks ([\d.]+)% .* against ([\d.]+)%", words(fit)).groups()
    for analysis, percentage in zip((fit, free), stated, strict=True):
        auc = analysis.validate().scores.auc["best"]
        assert abs(float(percentage) - 100 * auc) < 0.1
    assert "the further 59 per case would buy" in words(fit)
    np.testing.assert_allclose(fit.inclusion.benefit_only, free.inclusion.probability, atol=1e-3)
    assert fit.frontier().terms.iloc[[0, -1]].tolist() == [(), free.best_model]
    assert fit.frontier().cost.is_monotonic_increasing and fit.cost_path().x2.is_monotonic_decreasing
    assert "removed nothing" in words(fit_of(frame, "binomial", costs=costs, budget=100))


def test_a_budget_needs_only_what_it_can_pay_for():
    frame = table("binomial", 600)
    fit = fit_of(frame, "binomial", costs={"x0": 1, "x1": 1, "x2": 40, "x3": 2}, budget=2)
    assert fit.predict(frame[["x0", "x1"]]).notna().all(axis=None)
    effects = fit.coefficients()
    assert effects.p_zero["x2"] == 1 and np.isnan(effects["mean"]["x2"])
    assert effects["mean"]["x3"] == pytest.approx(fit.coefficients(["x3"])["mean"]["x3"], abs=0.002)


def test_stand_ins_are_pointed_out():
    frame = table("cox", 300)
    frame["twin"] = frame.x0 + 0.01 * np.sin(np.arange(300))
    fit = fit_of(frame, "cox")
    assert "x0 and twin are correlated and stand in for each other" in words(fit)
    assert fit.joint_inclusion(["x0", "twin"])["any"] > 0.99
    assert "stand in" not in words(pbc_fit())


def test_names_stay_text():
    names = {"x0": "<script>a</script>", "x1": "\x1b[2Jb", "x2": "$x_1$", "x3": "年齢" + "c" * 200}
    fit = fit_of(table("cox").rename(columns=names), "cox")
    page = fit._repr_html_()
    assert "<script>" not in page and "&lt;script&gt;a" in page and "$x_1$" not in page
    assert "\x1b" not in str(fit) and "<script>a</script>" in str(fit)
    assert max(map(len, str(fit).splitlines())) <= 88


def test_a_budget_binds_each_model_and_not_the_average():
    frame, costs = table("binomial", 150, 4), dict.fromkeys(["x0", "x1", "x2", "x3"], 1)
    tight, ample = (fit_of(frame, "binomial", costs=costs, budget=budget) for budget in (2, 4))
    assert "needs more columns than the budget buys" in words(tight)
    assert 'using="average"' in words(tight)
    assert "prefer the average" not in words(tight)
    assert "budget buys" not in words(ample)
    assert "No candidate is affordable" in fit_of(frame, "binomial", costs=costs, budget=0.5).findings()[0]
    checked = tight.validate(2)
    assert checked.scores.index.tolist() == ["average", "best", "full"]
    assert "full (over budget)" in str(checked)
    assert "Full model (over budget)" in tight.report_html(validate=checked).replace("<br>", "")
    assert "over" not in str(ample.validate(2))


def test_the_table_of_terms_has_their_effects():
    fit = fit_of(table("binomial", 80, 3), "binomial", always=["x0"])
    effect, lower, upper = fit.contrasts(terms=["x0"]).iloc[0, 2:]
    assert re.search(rf"x0 +always +{effect:.2f} \({lower:.2f} to {upper:.2f}\) +per 1\n", str(fit))
