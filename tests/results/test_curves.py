"""Curves and interactions that are found for the user, on tables whose true shapes are known."""

import numpy as np
import pandas as pd
import pytest

import bayesift as bs
from bayesift.cli import main
from bayesift.data.prepare import response_study
from bayesift.data.study import ChildRequest
from bayesift.search import children

BOTH = {"curves": True, "interactions": True}


def table(n=500, seed=0, bent=True):
    """A U in age, a straight effect of marker, and a treatment that works through dose."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.normal(60, 10, n),
            "marker": rng.normal(5, 2, n),
            "dose": rng.uniform(0, 100, n),
            "arm": rng.choice(["control", "treated"], n),
            "noise": rng.lognormal(size=n),
        }
    )
    score = 0.25 * (frame.marker - 5)
    if bent:
        score += 0.4 * ((frame.age - 60) / 10) ** 2 + 0.03 * (frame.dose - 50) * ((frame.arm == "treated") - 0.5)
    event, censoring = rng.exponential(np.exp(-score)), rng.exponential(3, n)
    return frame.assign(time=np.minimum(event, censoring), died=1 * (event < censoring)), score


def cox(frame, **options):
    return bs.cox(frame, time="time", event="died", jobs=1, **options)


@pytest.fixture(scope="module")
def fit():
    return cox(table()[0], **BOTH)


def test_a_u_and_an_interaction_are_found_and_nothing_else(fit):
    likely = fit.inclusion.index[fit.inclusion.probability > 0.5]
    assert set(likely) == {"age", "marker", "dose", "arm", "curve(age)", "dose:arm"}
    assert fit.variables.loc["age", "bends"] > 0.95 and fit.variables.loc["arm", "interacts"] > 0.95
    assert np.isnan(fit.variables.loc["arm", "bends"]) and fit.variables.loc["noise", "probability"] < 0.5
    said = " ".join(fit.findings())
    assert "bend for age" in said and "dose with arm" in said and "5 candidate terms" in fit.sample_size


def test_straight_effects_bring_no_child_in():
    frame = table(bent=False)[0]
    plain, offered = cox(frame), cox(frame, **BOTH).inclusion.probability
    assert offered[plain.inclusion.index].to_numpy() == pytest.approx(plain.inclusion.probability, abs=0.05)
    assert offered.drop(plain.inclusion.index).max() < 0.1
    assert "curve" not in " ".join(plain.findings())


def test_without_curves_the_findings_ask_for_one(tmp_path):
    plain = cox(table()[0])
    assert any("want a curve for age:" in text and "curves=True" in text for text in plain.findings())
    plain.save(tmp_path / "plain.bayesift")
    assert bs.load(tmp_path / "plain.bayesift").findings() == plain.findings()


def test_effects_and_contrasts_are_those_of_the_true_formula(fit):
    known = cox(table()[0], terms="marker + age + I((age - 60)^2) + dose*arm")
    curve, parabola = (np.log(one.effect("age", [45, 60, 75], "best", reference=60)) for one in (fit, known))
    assert curve.effect.tolist() == pytest.approx(parabola.effect.tolist(), abs=0.2)
    curve = np.log(fit.effect("age", [45, 60, 75], reference=60))
    assert np.log(fit.effect("age", [60], reference=75).effect.iloc[0]) == pytest.approx(-curve.effect.iloc[2])
    found = fit.contrasts()
    assert found.index[found.term == "age"].str.fullmatch(r"age, \d\d against \d\d").tolist() == [True, True]
    slopes = known.coefficients("full")["mean"][["marker", "dose:arm[treated]"]] * [2, 20]
    quoted = np.log(found.effect[["marker, per 2", "dose, per 20 × arm[treated]"]])
    assert quoted.tolist() == pytest.approx(slopes.tolist(), abs=0.03)


def test_a_curve_adds_nothing_beyond_the_data(fit):
    age, term = table()[0].age, fit.inclusion.index.get_loc("curve(age)")
    x = fit.encoder.encode(pd.DataFrame({"age": [0, age.min(), age.max(), 500]}), (term,))
    assert np.array_equal(x[:, 0], x[:, 1]) and np.array_equal(x[:, 2], x[:, 3])


@pytest.mark.parametrize("sign", [1, -1])
def test_an_effect_that_levels_off_does_not_turn_back_in_a_long_tail(sign):
    gbsg = bs.datasets.gbsg().drop(columns="pid")
    fit = bs.cox(gbsg.assign(nodes=sign * gbsg.nodes), time="rfstime", event="status", curves=["nodes"], jobs=1)
    ratios = fit.effect("nodes", sign * np.array([5, 10, 20, 35, 49]), reference=sign).effect.to_numpy()
    assert fit.inclusion.probability["curve(nodes)"] > 0.9
    assert (np.diff(ratios) > 0).all() and ratios[-1] < 2 * ratios[2]


def test_one_far_value_moves_a_curve_little():
    frame = table()[0]
    fits = [cox(own, curves=["age"]) for own in (frame, frame.assign(age=[540, *frame.age[1:]]))]
    clean, wild = (np.log(one.effect("age", [45, 55, 65, 75], reference=60).effect) for one in fits)
    assert wild.to_numpy() == pytest.approx(clean, abs=0.15)


def test_a_saved_fit_predicts_the_same_and_holds_only_round_knots(fit, tmp_path):
    frame = table()[0]
    fit.save(tmp_path / "fit.bayesift")
    loaded = bs.load(tmp_path / "fit.bayesift")
    for using in ("average", "full"):
        pd.testing.assert_frame_equal(loaded.predict(frame.head(), using), fit.predict(frame.head(), using))
    pd.testing.assert_frame_equal(loaded.contrasts(), fit.contrasts())
    for piece in (piece for recipe in loaded.encoder.recipes.values() for piece in recipe if piece.bend):
        assert not np.isclose(np.array(piece.bend.knots)[:, None], frame[piece.expression], rtol=1e-7, atol=0).any()
        assert all(knot == float(f"{knot:.3g}") for knot in piece.bend.knots)


def test_the_report_the_equation_and_the_chart_know_the_shapes(fit):
    page = fit.report_html()
    assert "Bends" in page and "curves=True" in page and "against" in page
    assert "interpolate between" in fit.equation().how["curve(age)[3]"]
    assert fit.points(times=[1]).tables()


def test_each_fold_chooses_its_own_pairs(fit, monkeypatch):
    rows, with_pairs = [], children.with_pairs
    monkeypatch.setattr(
        children, "with_pairs", lambda study, *rest: rows.append(study.n_rows) or with_pairs(study, *rest)
    )
    scores = fit.validate(2).scores.concordance
    assert rows == [250, 250] and scores["average"] > scores["full"] + 0.03


def test_children_are_free_and_uncounted():
    costs = {"age": 3, "marker": 2, "dose": 1, "arm": 1, "noise": 1}
    limited = cox(table()[0], costs=costs, budget=5, max_size=2, **BOTH)
    assert set(limited.best_model) == {"age", "marker", "curve(age)"} and limited.models.cost[0] == 5
    assert cox(table()[0], max_size=1, curves=True).best_model == ("age", "curve(age)")


def test_one_pair_is_found_among_ten_thousand():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(size=(200, 150))).add_prefix("g")
    frame["y"] = frame.g7 * frame.g120 + rng.normal(size=200)
    found = bs.glm(frame, response="y", family="gaussian", interactions=True, jobs=1).inclusion.probability
    assert len(found) <= 180 and set(found.index[found > 0.5]) == {"g7", "g120", "g7:g120"}


@pytest.mark.parametrize("family", ["binomial", "poisson", "negative-binomial", "gaussian"])
def test_every_family(family):
    (frame, score), rng = table(800), np.random.default_rng(2)
    outcomes = {"binomial": 1 * (rng.logistic(size=800) < 2 * score - 1), "gaussian": score + rng.normal(size=800)}
    frame = frame.drop(columns=["time", "died"]).assign(y=outcomes.get(family, rng.poisson(np.exp(score.clip(-2, 2)))))
    assert {"curve(age)", "dose:arm"} <= set(bs.glm(frame, response="y", family=family, jobs=1, **BOTH).median_model)


def test_utility_buys_a_curve_and_validates():
    frame, score = table(400)
    frame = frame[["age", "dose", "arm", "noise"]].assign(
        y=1 * (np.random.default_rng(3).logistic(size=400) < 3 * score - 1)
    )
    options = {"costs": dict.fromkeys(frame, 0.1), "payoffs": bs.Payoffs(10, -10, -10, 10), "splits": 10, "jobs": 1}
    decision = bs.maximize_utility(frame, response="y", curves=["age"], interactions=True, **options)
    assert {"age", "dose", "arm", "curve(age)", "dose:arm"} <= set(decision.best_model)
    assert decision.validate(2).scores.loc["chosen", "gain"] > 1


@pytest.mark.parametrize("beside", ["gaps", "cluster", "varying", "competing"])
def test_shapes_are_found_beside_the_other_options(beside):
    frame, rng = table(300)[0].drop(columns=["marker", "noise"]), np.random.default_rng(4)
    changes, options = {
        "gaps": ({"age": frame.age.mask(rng.random(300) < 0.05)}, {"missing": "impute"}),
        "cluster": ({"centre": rng.integers(10, size=300)}, {"cluster": "centre"}),
        "varying": ({}, {"varying": ["arm"]}),
        "competing": ({"died": frame.died.mask(rng.random(300) < 0.1, 2)}, {"event_value": 1, "competing": [2]}),
    }[beside]
    found = cox(frame.assign(**changes), search=bs.Auto(tolerance=0.1), **BOTH, **options)
    assert {"curve(age)", "dose:arm"} <= set(found.median_model)
    assert found.contrasts().notna().all(axis=None) and found.risk(frame.head(2), [1]).notna().all(axis=None)


def test_lists_name_the_columns():
    frame = table()[0]
    study = response_study(frame.drop(columns="time"), response="died")
    named = children.with_chosen_children(study, ChildRequest(("dose",), ("age", "arm")))
    assert named.terms.names[5:] == ("curve(dose)", "age:arm")
    with_all = children.with_chosen_children(study, ChildRequest(interactions=("arm",)))
    assert with_all.terms.names[5:] == ("age:arm", "marker:arm", "dose:arm", "arm:noise")
    for options, cause in (
        ({"curves": ["arm"]}, "distinct values"),
        ({"curves": "aeg"}, "age"),
        ({"interactions": 2}, "True"),
    ):
        with pytest.raises(bs.InputError, match=cause):
            cox(frame, **options)


def test_the_command_line_and_the_estimators(tmp_path, capsys):
    from bayesift.sklearn import BayesiftSurvival

    frame = table()[0]
    frame.to_csv(path := tmp_path / "trial.csv", index=False)
    main(["cox", str(path), "--time", "time", "--event", "died", "--curves", "--interactions", "dose", "arm"])
    assert "curve(age)" in (printed := capsys.readouterr().out) and "dose:arm" in printed
    y = np.rec.fromarrays([frame.pop("died") == 1, frame.pop("time")], names=["died", "time"])
    model = BayesiftSurvival(evidence="adaptive", select=0.9, **BOTH).fit(frame, y)
    assert model.get_feature_names_out().tolist() == ["age", "marker", "dose", "arm"] and model.score(frame, y) > 0.68
