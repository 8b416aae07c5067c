"""Utilities against plain refits on the same splits."""

import numpy as np
import pandas as pd
import pytest
from support import run_r, shared
from utility.twin import PAYOFFS, decide, draw_splits, patients, payoff

import bayesift as bs
from bayesift.data.prepare import response_study
from bayesift.scores.utility.cases import Cases
from bayesift.scores.utility.scorer import UtilityScorer
from bayesift.scores.utility.tally import PAYOFF


def assert_equals_refits(frame, splits, **options):
    models = decide(frame, splits=splits, search="enumerate", **options).models
    for model in models.itertuples():
        assert (model.utility + model.cost, model.se, model.cutoff) == pytest.approx(
            payoff(frame, model.terms, splits), abs=1e-8
        ), model.terms
    return models


def test_a_case_solved_by_hand():
    # Modelling rows give 1/4 where x is 0 and 3/4 where it is 1. Calling x = 1 then earns (10 - 4 + 1 + 1) / 4.
    frame = pd.DataFrame({"x": [0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 0, 0], "y": [1, 0, 0, 0, 1, 1, 1, 0, 1, 0, 0, 0]})
    best = decide(frame, cost=0.25, payoffs=bs.Payoffs(10, -20, -4, 1), splits=[np.arange(12) >= 8])
    assert best.models["terms"].tolist() == [("x",), ()]
    assert best.models["utility"].tolist() == pytest.approx([2 - 0.25, (10 - 12) / 4])
    assert best.cutoff == 0.25, "a probability of exactly 1/4 does not exceed 0.25"


@pytest.mark.parametrize("n", [61, 300, 1500])
def test_every_model_equals_plain_refits(n):
    frame = patients(n, seed=n)
    assert len(assert_equals_refits(frame, draw_splits(n))) == 16


def test_equals_glm_fit_in_r():
    frame, splits = patients(400), draw_splits(400, 10)
    frame["group"] = np.random.default_rng(1).choice(list("abc"), 400)
    frame.loc[frame.index[splits[0]][:4], "group"] = "A-rare"
    theirs = run_r(
        """x <- model.matrix(~ x0 + x1 + relevel(group, "A-rare"), d)
        by_split <- sapply(grep("^s", names(d)), function(j) {
          s <- d[[j]] == 1; b <- suppressWarnings(glm.fit(x[!s, ], d$y[!s], family = binomial())$coefficients)
          p <- plogis(x[s, ] %*% ifelse(is.na(b), 0, b)); y <- d$y[s] == 1
          sapply(1:99 / 100, function(c) mean(ifelse(p > c, ifelse(y, 34.8, -69.6), ifelse(y, -139.2, 8.7))))})
        max(rowMeans(by_split))""",
        frame.join(pd.DataFrame(splits.T.astype(int)).add_prefix("s")),
    )
    frame["group"] = pd.Categorical(frame["group"], ["A-rare", "a", "b", "c"])
    terms = ["x0", "x1", "group"]
    assert decide(frame, cost=0, terms=terms, always=terms, splits=splits).utility == pytest.approx(theirs, abs=1e-8)


def test_splits_that_lack_a_level_or_are_separated_by_one():
    frame = patients(200, effects=(1.0, -0.5))
    events, others = frame.index[frame["y"] == 1], frame.index[frame["y"] == 0]
    frame["group"] = np.random.default_rng(0).choice(["a", "b"], 200)
    frame.loc[[events[0], others[0]], "group"] = "c"
    frame.loc[events[1], "group"] = "d"
    frame["safe"] = frame.index.isin(others[1:15]).astype(int)
    splits = draw_splits(200, 20)
    assert (splits[:, events[0]] & splits[:, others[0]]).any()
    assert_equals_refits(frame, splits)
    assert any("Separation by" in note and "safe" in note for note in decide(frame, splits=splits).notes)


def test_a_level_seen_only_in_validation_learns_nothing_from_it():
    frame = patients(240, effects=(1.0,))
    frame["site"] = np.repeat(list("abcd"), 60)
    frame.loc[frame["site"] == "d", "y"] = (np.arange(60) % 10 > 0).astype(int)
    assert_equals_refits(frame, np.array([frame["site"] == site for site in "abcd"]))


def test_complete_separation_does_not_leak_the_validation_rows():
    # So many noise columns separate the rows, and a fit that remembered all of them would call every case right.
    frame = patients(36, effects=np.zeros(22), intercept=0)
    terms = list(frame.columns.drop("y"))
    best = decide(frame, cost=0, always=terms, payoffs=bs.Payoffs(1, 0, 0, 1), splits=40)
    assert 0.3 < best.utility < 0.68


def test_a_perfect_predictor_is_chosen_and_noted():
    frame = patients(150)
    frame["marker"] = frame["y"] * 3 + np.random.default_rng(0).random(150)
    best = decide(frame, splits=20)
    assert best.best_model == ("marker",)
    assert np.isfinite(best.models[["utility", "se"]]).all(axis=None)
    assert (best.predict(frame)["call"] == frame["y"]).all()
    assert any("'marker'" in note for note in best.notes)


def test_modelling_rows_of_one_class():
    frame = patients(60, effects=(1.0,))
    best = decide(frame, cost=0, splits=[frame["y"] == 1])
    assert best.models["utility"].tolist() == pytest.approx([PAYOFFS[0]] * 2), "only calling every case finds them"


def test_scale_shift_and_an_outlier_change_nothing():
    frame, splits = patients(), draw_splits(300)
    frame.loc[frame["y"].idxmax(), "x0"] = 1e7
    moved = frame.assign(x0=frame["x0"] * 1e-8, x1=frame["x1"] * 1e12, x2=frame["x2"] + 1e7)
    plain = decide(frame, splits=splits).models
    pd.testing.assert_frame_equal(decide(moved, splits=splits).models, plain)
    tamed = frame.assign(x0=frame["x0"].clip(upper=100))
    assert plain["utility"][0] + plain["cost"][0] == pytest.approx(payoff(tamed, plain["terms"][0], splits)[0])


@pytest.mark.parametrize(
    ("name", "response", "count"),
    [("cleveland", "disease", 60), ("hepatitis", "died", 40), ("thyroid", "hypothyroid", 8)],
)
def test_quick_fits_change_no_score_on_real_data(name, response, count):
    study = response_study(shared(f"costs/{name}.csv"), response=response)
    scorer = UtilityScorer(
        study,
        Cases.of(study.outcome, None),
        draw_splits(study.n_rows, 30),
        bs.Payoffs(*PAYOFFS),
        np.ones(len(study.x), bool),
    )
    chosen = np.random.default_rng(0).random((count, len(study.terms.names))) < 0.3
    models = [tuple(np.flatnonzero(row)) for row in chosen]
    quick, exact = scorer.score(models), scorer.score(models, exact=True)
    assert quick[:, PAYOFF] == pytest.approx(exact[:, PAYOFF], abs=1e-9)
    assert (scorer.score(models[::-1])[::-1] == quick).all(), "a score must not depend on what came before"


def test_quick_fits_change_no_score_on_awkward_tables():
    """Heavy tails, rare levels, near copies and effects strong enough to separate."""
    for seed in range(120):
        rng = np.random.default_rng(seed)
        n = rng.choice([30, 50, 120, 400])
        kinds = [rng.normal(size=n), rng.standard_cauchy(n), np.arange(n) < rng.integers(1, 9), rng.lognormal(0, 2, n)]
        x = np.array([*kinds, kinds[0] + rng.normal(size=n) * 10.0 ** -rng.integers(1, 5)], dtype=float)
        y = rng.logistic(size=n) < rng.normal(size=5) * rng.choice([0, 0.3, 1, 4]) @ x
        y[-2:] = True, False
        study = response_study(pd.DataFrame(x.T).add_prefix("x").assign(y=y), response="y")
        scorer = UtilityScorer(
            study, Cases.of(study.outcome, None), draw_splits(n, 20, seed), bs.Payoffs(*PAYOFFS), np.ones(5, bool)
        )
        models = [(0, 1, 2, 3, 4), (1, 2), (0, 3, 4)]
        assert scorer.score(models)[:, PAYOFF] == pytest.approx(scorer.score(models, exact=True)[:, PAYOFF]), seed
