"""Missing values as unknowns of the posterior."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayesift as bs
from bayesift.data.completion import Refiller
from bayesift.runtime.workers import Workers
from bayesift.scores.priors import Uniform
from bayesift.scores.problem import Problem
from bayesift.scores.space import Space
from bayesift.search.analysis import Analysis
from bayesift.search.gaps.augmentation import FixedModelRun, GapLayout
from bayesift.search.gaps.outcomes import MOVES
from bayesift.search.sampling.driver import Driver

QUICK = {"search": bs.Auto(tolerance=0.05), "missing": "impute"}
COX = {"time": "time", "event": "event"}


def patients(n=200, seed=0):
    """Age and stage matter. The marker follows age, and each of the three has gaps."""
    rng = np.random.default_rng(seed)
    age, stage = rng.normal(60, 10, n), rng.choice(["I", "II", "III"], n)
    score = 0.08 * (age - 60) + (stage == "III")
    frame = pd.DataFrame({"age": age, "marker": np.exp(age / 10 + rng.normal(0, 0.5, n)), "stage": stage})
    frame = frame.mask(rng.random(frame.shape) < 0.25).assign(sex=rng.integers(0, 2, n))
    time = rng.exponential(np.exp(-score))
    return frame.assign(time=np.minimum(time, 2), event=(time < 2) * 1)


def likeliest_slope(x, y):
    """With y always known, maximum likelihood regresses x on it and turns that round (Anderson 1957)."""
    known = x.notna()
    line = stats.linregress(y[known], x[known])
    left = np.var(x[known] - line.slope * y[known])
    return line.slope * np.var(y) / (left + line.slope**2 * np.var(y))


@pytest.fixture(scope="module")
def fit():
    return bs.cox(patients(), **COX, **QUICK)


def test_against_summing_over_every_completion():
    """With six gaps in a yes/no column, the posterior is a sum over 64 tables."""
    rng = np.random.default_rng(3)
    x = rng.integers(0, 2, 60).astype(float)
    frame = pd.DataFrame({"x": x, "y": 0.7 * x + rng.normal(size=60)})
    rows, options = np.argsort(frame["y"].to_numpy())[[0, 1, 2, -3, -2, -1]], {"response": "y", "family": "gaussian"}
    ones, weights, factors = np.delete(x, rows).sum(), [], []
    for values in np.ndindex((2,) * 6):
        x[rows] = values
        weights.append(special.beta(1 + ones + sum(values), 61 - ones - sum(values)))
        factors.append((1 + 60) ** 29 * (1 + 60 * (1 - np.corrcoef(x, frame["y"])[0, 1] ** 2)) ** -29.5)
    expected = np.average(factors, weights=weights)
    frame.loc[rows, "x"] = np.nan
    found = bs.glm(frame, **options, missing="impute", evidence="conventional", search=bs.Auto(tolerance=0.007))
    assert found.inclusion["probability"]["x"] == pytest.approx(expected / (1 + expected), abs=0.025)
    assert found.log_bayes_factor(["x"]) == pytest.approx(np.log(expected), abs=0.2)


@pytest.mark.parametrize("family", ["cox", "tied", "binomial", "poisson", "negative-binomial"])
def test_each_family_against_summing_over_complete_tables(family):
    """The four gaps are in the rows that say most, so the answer rests on what those rows make of them."""
    rng = np.random.default_rng(7)
    x = rng.integers(0, 2, 80).astype(float)
    time = rng.exponential(np.exp(-0.5 * x))
    outcomes = {
        "cox": {"time": time, "event": 1},
        "tied": {"time": np.ceil(4 * time), "event": 1, "entry": np.floor(4 * time * (rng.random(80) - 0.5)).clip(0)},
        "binomial": {"y": rng.binomial(1, special.expit(1.2 * x - 0.6))},
        "poisson": {"y": rng.binomial(12, 0.2 + 0.08 * x)},
        "negative-binomial": {"y": rng.negative_binomial(2, 0.5 - 0.12 * x)},
    }
    frame = pd.DataFrame(outcomes[family])

    def analyse(values, **options):
        if "y" in frame:
            return bs.glm(frame.assign(x=values), response="y", family=family, **options)
        return bs.cox(frame.assign(x=values), **COX, entry="entry" if "entry" in frame else None, **options)

    rows = np.argsort(frame.iloc[:, 0].to_numpy(), kind="stable")[[0, -3, -2, -1]]
    ones, weights, factors, effects = np.delete(x, rows).sum(), [], [], []
    for values in np.ndindex((2,) * 4):
        x[rows] = values
        whole = analyse(x)
        weights.append(special.beta(1 + ones + sum(values), 81 - ones - sum(values)))
        factors.append(np.exp(whole.log_bayes_factor(["x"])))
        effects.append(whole.coefficients("full").loc["x", "mean"])
    x[rows] = np.nan
    found, odds = analyse(x), np.average(factors, weights=weights)
    assert found.inclusion["probability"]["x"] == pytest.approx(odds / (1 + odds), abs=0.03)
    effect = found.coefficients("full").loc["x"]
    expected = np.average(effects, weights=np.multiply(weights, factors))
    assert effect["mean"] == pytest.approx(expected, abs=0.15 * effect["sd"])


@pytest.mark.parametrize(
    "options",
    [
        {"terms": "spline(age) + stage*log(marker) + age:sex + spline(marker / age, 2)", "strata": "ward"},
        {"curves": ["age"], "interactions": ["age", "stage"], "varying": ["age", "stage"]},
        {"response": "time", "family": "gaussian", "terms": "age*stage + sqrt(marker - 2 * age + 100)"},
    ],
    ids=["formulas", "children", "least squares"],
)
def test_a_chain_scores_each_table_as_if_it_were_built_afresh(options):
    frame = patients().assign(ward=np.arange(200) % 3)
    analyse = bs.glm if "response" in options else lambda *table, **more: bs.cox(*table, **COX, **more)
    analysis = analyse(frame, **options, search=bs.Auto(sweeps=2, chains=1))._state.analysis
    study, evidence = analysis.imputation.study, analysis.problem.evidence
    model = tuple(range(len(study.terms.names)))
    rules = Space(analysis.problem, Uniform(), max_size=len(model)).rules
    run = FixedModelRun(GapLayout(study, evidence, "efron", None, 0.05), rules, np.array(model), None, 5, 3, 1)
    tables, scores = run((np.random.SeedSequence(0), 1.0))
    afresh = [Problem(Refiller(study).filled(table), evidence).log_bayes_factor(model) for table in tables[:2]]
    assert abs(afresh[0] - afresh[1]) > 0.2
    # A changing effect's prior depends a little on the mean at which its column was first centred.
    np.testing.assert_allclose(scores[1:, 0], afresh, atol=0.05 if "varying" in options else 0.002)


def test_gaps_take_no_credit_for_overdispersion():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"noise": rng.normal(size=500), "y": rng.negative_binomial(3, 0.5, 500)})
    frame.loc[:349, "noise"] = np.nan
    assert bs.glm(frame, response="y", family="poisson", **QUICK).inclusion["probability"]["noise"] < 0.5


def test_a_column_of_whole_clusters_has_one_unknown_in_each():
    """Drawn row by row, the unknown sizes would vary within a hospital, which would shrink their effect."""
    rng = np.random.default_rng(0)
    hospital = np.repeat(np.arange(60), 15)
    frame = pd.DataFrame({"hospital": hospital, "size": rng.normal(size=60)[hospital], "age": rng.normal(size=900)})
    frame["y"] = 0.7 * frame["size"] + 0.3 * frame["age"] + rng.normal(0, 0.5, 60)[hospital] + rng.normal(size=900)
    options = {"response": "y", "family": "gaussian", "cluster": "hospital"}
    gappy = frame.assign(size=frame["size"].mask((hospital < 20) | (rng.random(900) < 0.2)))
    found = bs.glm(gappy.assign(age=frame["age"].mask(rng.random(900) < 0.1)), **options, **QUICK).coefficients()
    means = gappy.assign(y=frame["y"] - 0.3 * frame["age"]).groupby("hospital").mean()
    assert found.loc["size", "mean"] == pytest.approx(likeliest_slope(means["size"], means["y"]), abs=0.04)
    # Where every cluster has its value in some row, nothing is unknown.
    told = bs.glm(frame.assign(size=frame["size"].mask(rng.random(900) < 0.2)), **options, **QUICK)
    assert told.log_bayes_factor(["size"]) == pytest.approx(
        bs.glm(frame, **options).log_bayes_factor(["size"]), abs=0.02
    )


def test_a_wild_value_is_never_drawn():
    frame = patients()
    frame.loc[frame["age"].idxmax(), "age"] = 7000
    found = bs.cox(frame, **COX, missing_values=[], **QUICK)
    assert max(table[: frame["age"].isna().sum()].max() for table in found._state.analysis.imputation.tables) < 100
    unknown = pd.DataFrame({"age": [None, 90], "marker": None, "stage": "I", "sex": 0})
    assert found.predict(unknown)["upper"].is_monotonic_increasing


def test_a_level_whose_rows_all_lack_a_column_does_not_lend_it_an_effect():
    rng = np.random.default_rng(0)
    assessed = np.arange(400) >= 20
    frame = pd.DataFrame({"assessed": assessed, "score": np.where(assessed, rng.normal(size=400), np.nan)})
    found = bs.glm(frame.assign(y=rng.normal(size=400) - 0.9 * assessed), response="y", family="gaussian")
    assert found.converged and found.median_model == ("assessed",)


def test_a_sure_effect_is_sampled_until_its_gaps_have_settled():
    """Nine values in ten are missing, so the chains take hundreds of sweeps to forget their start."""
    rng = np.random.default_rng(1)
    x = rng.normal(size=600)
    frame = pd.DataFrame({"x": np.where(np.arange(600) < 60, x, np.nan), "y": x + rng.normal(0, 0.5, 600)})
    found = bs.glm(frame, response="y", family="gaussian")
    slope = likeliest_slope(frame["x"], frame["y"])
    for using in ("average", "full"):
        effect = found.coefficients(using).loc["x"]
        assert effect["mean"] == pytest.approx(slope, abs=0.6 * effect["sd"])
        assert effect["sd"] > 2 * 0.5 / np.sqrt(600)


def test_gaps_that_depend_on_the_outcome_leave_a_strong_effect_unbiased():
    rng = np.random.default_rng(1)
    x = rng.normal(size=1500)
    y = 2 + x + rng.normal(size=1500)
    frame = pd.DataFrame({"x": np.where(rng.random(1500) < special.expit(1.5 * (y - 2)), np.nan, x), "y": y})
    found = bs.glm(frame, response="y", family="gaussian", **QUICK)
    slope = likeliest_slope(frame["x"], frame["y"])
    effect = found.coefficients().loc["x"]
    assert effect["mean"] == pytest.approx(slope, abs=0.03)
    assert effect["sd"] > 1.15 / np.sqrt(1500)
    assert np.polyfit(*frame.dropna().T.to_numpy(), 1)[0] < slope - 0.1


def test_a_complete_table_is_analysed_as_if_gaps_were_dropped():
    frame = patients().dropna()
    imputing, dropping = (bs.cox(frame, **COX, missing=rule) for rule in ("impute", "drop"))
    pd.testing.assert_frame_equal(imputing.inclusion, dropping.inclusion)
    pd.testing.assert_frame_equal(imputing.survival(frame[:3], [1]), dropping.survival(frame[:3], [1]))
    assert imputing.gaps.empty
    assert imputing.predict(patients()).notna().all(axis=None)


def test_jobs_do_not_change_the_answer(fit):
    alone = bs.cox(patients(), **COX, **QUICK, jobs=1)
    pd.testing.assert_frame_equal(alone.inclusion, fit.inclusion)
    pd.testing.assert_frame_equal(alone.coefficients(), fit.coefficients())


def test_a_new_row_with_gaps_gets_a_wider_answer_from_what_is_known(fit, tmp_path):
    new = pd.DataFrame({"age": [75, None, None], "marker": [1800, 1800, 90], "stage": "II", "sex": 1})
    fit.save(tmp_path / "fit")
    for result in (fit, bs.load(tmp_path / "fit")):
        table = result.predict(new)
        width = table["upper"] - table["lower"]
        assert width[1] > 1.5 * width[0]
        assert table["mean"][1] > table["mean"][2] + 1
        pd.testing.assert_frame_equal(result.predict(new[1:2]), table[1:2], rtol=1e-4)
        curves = result.survival(new, [0.3])
        assert (curves["upper"] - curves["lower"]).argmax() > 0
        pd.testing.assert_frame_equal(result.gaps, fit.gaps)
    saved = bs.load(tmp_path / "fit")._state.kept["column_model",]
    assert not np.isin(saved.margins[0].values, patients()["age"]).any()


def test_the_summary_and_report_give_the_gaps(fit):
    assert fit.n_rows == 200
    assert fit.gaps["missing"].to_dict() == patients().isna().sum()[:3].to_dict()
    # The marker tells much of age, and nothing tells the stage.
    assert fit.gaps["information_lost"]["age"] < 0.2 < fit.gaps["information_lost"]["stage"]
    assert "Information lost" in str(fit)
    page = fit.report_html()
    assert "missing at random" in page and "missing together" in page


def test_a_model_gains_nothing_from_a_column_that_it_has_not_paid_for():
    rng = np.random.default_rng(2)
    dear = rng.normal(size=400)
    cheap = np.where(np.arange(400) < 60, dear + rng.normal(0, 0.5, 400), np.nan)
    frame = pd.DataFrame({"cheap": cheap, "dear": dear, "y": rng.binomial(1, special.expit(2 * dear))})
    priced = bs.glm(frame, response="y", costs={"cheap": 1, "dear": 100}, budget=5, **QUICK)
    alone = bs.glm(frame.drop(columns="dear"), response="y", **QUICK)
    assert priced.log_bayes_factor(["cheap"]) == pytest.approx(alone.log_bayes_factor(["cheap"]), abs=3)
    assert priced.needs() == ("cheap",)


def test_validation_does_not_fill_a_row_from_its_own_outcome():
    rng = np.random.default_rng(4)
    x = rng.normal(size=300)
    frame = pd.DataFrame({"x": np.where(np.arange(300) < 60, x, np.nan), "y": x + rng.normal(0, 0.2, 300)})
    scores = bs.glm(frame, response="y", family="gaussian", **QUICK).validate(2).scores
    assert scores["rmse"].min() > 0.8


def test_weights_and_split_follow_up_are_the_same_patients():
    frame = patients(80)
    halves = [frame.assign(start=0.0, time=frame["time"] / 2, event=0), frame.assign(start=frame["time"] / 2)]
    split = pd.concat(halves).rename_axis("patient").reset_index()
    options = COX | QUICK | {"always": ["age", "stage"], "terms": ["age", "stage", "marker"]}
    twice = bs.cox(pd.concat([frame, frame], ignore_index=True), **options).coefficients(terms=["age", "stage"])
    weighted = bs.cox(split.assign(count=2), entry="start", id="patient", weights="count", **options)
    found = weighted.coefficients(terms=["age", "stage"])
    assert (abs(found["mean"] - twice["mean"]) < 0.3 * twice["sd"]).all()
    np.testing.assert_allclose(found["sd"], twice["sd"], rtol=0.12)


@pytest.mark.parametrize(
    "options",
    [
        {"terms": "spline(age) + log(marker) + stage*sex"},
        {"curves": True, "interactions": True, "evidence": "adaptive"},
        {"strata": "sex", "evidence": "bic"},
        {"always": ["age", "marker", "stage", "sex"]},
        {"cluster": "centre"},
        {"response": "event", "exclude": ["time", "centre"]},
        {"response": "event", "exclude": ["time"], "cluster": "centre"},
        {"response": "event", "exclude": ["time"], "matched": "centre"},
        {"response": "count", "family": "negative-binomial", "terms": "age + stage + sex"},
        {"response": "speed", "family": "gaussian", "terms": "age + stage + sex", "cluster": "centre"},
    ],
    ids=lambda options: " ".join(options),
)
def test_each_kind_of_analysis_finds_the_effect(options):
    frame = patients(150)
    frame["centre"] = np.arange(150) % 15 if {"cluster", "matched"} & set(options) else 1
    if "family" in options:
        frame = frame.assign(speed=-np.log(frame["time"]), count=np.minimum(1 // frame["time"], 30))
    quick = QUICK | {"search": bs.Auto(sweeps=8, chains=2)}
    found = bs.glm(frame, **options, **quick) if "response" in options else bs.cox(frame, **COX, **options, **quick)
    young, old = found.predict(pd.DataFrame({"age": [45, 75], "marker": [90, 1800], "stage": None, "sex": 0}))["mean"]
    assert old > young and found.n_rows == 150


def test_a_very_wide_table_is_searched_with_its_gaps_filled_once():
    rng = np.random.default_rng(5)
    x = rng.normal(size=(150, 1)) + rng.normal(size=(150, 130))
    frame = pd.DataFrame(np.where(rng.random(x.shape) < 0.1, np.nan, x)).add_prefix("g")
    found = bs.glm(frame.assign(y=x[:, 7] + rng.normal(size=150)), response="y", family="gaussian", **QUICK)
    assert found.median_model == ("g7",)
    assert "filled once" in " ".join(str(found).split())
    assert found.predict(frame[:3]).notna().all(axis=None)


def test_a_strong_term_in_a_very_wide_table_has_its_gaps_drawn():
    """Filled once, the slope would be that of the rows that have a value, which are those with a low outcome."""
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(size=(500, 125))).add_prefix("g")
    frame["y"] = frame["g0"] + rng.normal(size=500)
    frame["g0"] = frame["g0"].mask(rng.random(500) < special.expit(2 * frame["y"]))
    effect = bs.glm(frame, response="y", family="gaussian", **QUICK).coefficients().loc["g0"]
    assert effect["mean"] == pytest.approx(likeliest_slope(frame["g0"], frame["y"]), abs=0.6 * effect["sd"])
    assert effect["mean"] > np.polyfit(*frame[["g0", "y"]].dropna().T.to_numpy(), 1)[0] + 0.1


def test_a_competing_cause_has_its_say_in_the_gaps():
    """The column acts on both causes, and is mostly missing where the other struck early."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=2500)
    ends = rng.exponential(np.exp([np.full(2500, 0.7), -x, -x]))
    frame = pd.DataFrame({"x": x, "time": ends.min(axis=0), "event": ends.argmin(axis=0)})
    early = (frame["event"] == 2) & (frame["time"] < frame["time"].quantile(0.75))
    gappy = frame.assign(x=frame["x"].mask(rng.random(2500) < np.where(early, 0.9, 0.1)))
    whole, heard, unheard = (
        bs.cox(table, **COX, event_value=1, competing=competing, always="x").coefficients().loc["x", "mean"]
        for table, competing in ((frame, 2), (gappy, 2), (gappy, []))
    )
    assert abs(heard - whole) < 0.04 and unheard - whole > 0.1


def test_a_real_pair_is_offered_and_a_repeat_keeps_it():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(400, 12))).add_prefix("x")
    frame["y"] = 0.5 * (frame["x3"] * frame["x7"] + frame.iloc[:, 2:8].sum(axis=1)) + rng.normal(size=400)
    frame[["x3", "x7"]] = frame[["x3", "x7"]].mask(rng.random((400, 2)) < 0.45)
    fit = bs.glm(frame, response="y", family="gaussian", interactions=True, **QUICK)
    assert fit.inclusion["probability"]["x3:x7"] > 0.9
    analysis = fit._state.analysis
    repeat = Analysis(analysis.study, replace(analysis.settings, evidence="bic", for_prediction=True))
    assert repeat.study.terms is analysis.study.terms
    assert analysis.study.take(np.arange(200)).children_asked is None


def bending(shape, seed):
    """Only x matters. It is mostly missing just where a straight line would guess it wrongly."""
    rng = np.random.default_rng(seed)
    a, side = rng.normal(size=800), rng.integers(0, 2, 800)
    side = (a > 0) * 1 if shape == "U" else side
    x = (a**2 - 1 if shape == "U" else a * (2 * side - 1)) + rng.normal(0, 0.5, 800)
    frame = pd.DataFrame({"x": np.where(rng.random(800) < 0.1 + 0.7 * side, np.nan, x), "a": a})
    if shape != "U":
        frame = frame.assign(side=side, a=frame["a"].mask(rng.random(800) < 0.2 * ("gaps" in shape)))
    return frame.assign(y=x + rng.normal(size=800))


@pytest.mark.parametrize("shape", ["product", "U", "product of columns with gaps"])
def test_a_column_that_bends_or_interacts_lends_its_effect_to_no_other(shape, tmp_path):
    """Even on complete data a null column passes a half now and then, so one table of the four may let it in."""
    options = {"response": "y", "family": "gaussian", "search": bs.Auto(sweeps=32)}
    fits = [bs.glm(bending(shape, seed), **options) for seed in range(4)]
    assert sum(fit.median_model == ("x",) for fit in fits) >= 3
    fit = fits[-1]
    fit.save(tmp_path / "fit")
    new = pd.DataFrame({"x": None, "a": [-1.5, 0.0, 1.5], "side": 1})
    truth = new["a"] ** 2 - 1 if shape == "U" else new["a"]
    np.testing.assert_allclose(bs.load(tmp_path / "fit").predict(new)["mean"], truth, atol=0.4)


def test_the_gaps_of_a_column_with_a_bend_keep_its_even_noise():
    """On normal scores, the noise in the long tail would look three times as large as it is."""
    rng = np.random.default_rng(1)
    a = rng.normal(size=1500)
    x, lacks = a**2 + rng.normal(0, 0.5, 1500), rng.random(1500) < special.expit(2 * a)
    frame = pd.DataFrame({"x": np.where(lacks, np.nan, x), "a": a, "y": rng.integers(0, 2, 1500)})
    imputation = bs.glm(frame, response="y", **QUICK)._state.analysis.imputation
    misses = (np.array(imputation.tables) - a[lacks] ** 2)[:, (a[lacks] > 1.2) & (a[lacks] < 1.8)]
    assert abs(misses.mean()) < 0.25 and misses.std() == pytest.approx(0.5, abs=0.12)


def test_columns_that_go_together_in_straight_lines_get_no_products(fit):
    assert not fit._state.analysis.imputation.column_model.products


def test_all_chains_share_one_constant_divisor():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"noise": rng.normal(size=500), "y": rng.negative_binomial(3, 0.5, 500)})
    frame.loc[:349, "noise"] = np.nan
    analysis = bs.glm(frame, response="y", family="poisson", search=bs.Auto(sweeps=2))._state.analysis
    moves = replace(MOVES, gaps=GapLayout(analysis.study, analysis.problem.evidence, "efron", None, 0.05))
    divisors = set()
    for sweeps in (8, 64):
        with Workers(1) as workers:
            driver = Driver(bs.Gibbs(sweeps=sweeps), moves, analysis.problem, analysis.space, 0, workers)
            driver.run()
        divisors |= {round(state.completion.divisor, 12) for state in driver.states}
    # The counts' variance is twice their mean.
    assert len(divisors) == 1 and divisors.pop() == pytest.approx(2, abs=0.3)


def test_a_column_with_gaps_that_gives_the_outcome_away_is_caught():
    frame = patients()
    with pytest.raises(bs.InputError, match="only one class"):
        bs.cox(frame.assign(cause=frame["age"].where(frame["event"] == 1)), **COX, **QUICK)
    copy = (frame["event"] * 2.0).mask(np.arange(200) % 3 == 0)
    found = bs.cox(frame.assign(copy=copy), **COX, missing="impute", search=bs.Auto(sweeps=4))
    assert any("follows the outcome" in warning for warning in found.warnings)
