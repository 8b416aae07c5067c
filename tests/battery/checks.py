"""What must hold for any mix of options. Each check takes a small study and its fit."""

import contextlib
import html
import re
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from battery.studies import ERRORS, SURVIVAL, TRUTH, Study, split_follow_up

import bayesift as bs
from bayesift.cli import main
from bayesift.families.links import LOG

SMALL, LARGE = 240, 2000
TIMES = [0.2, 0.6, 1.0]
CHECKS, REPEATS = [], []
"""The second list has the checks that repeat the analysis, and so take the longest."""


def check(function):
    CHECKS.append(function)
    return function


def repeat(function):
    REPEATS.append(function)
    return function


def new_rows(study, count=6):
    """Rows with no gap in any column."""
    return study.frame.dropna().head(count).reset_index(drop=True)


def responses(fit, new, using=None):
    """What `predict` gives, or for grades the same of the mean grade."""
    predictor = fit._predictor(using, competing=False)
    if not fit.coding.grades:
        return fit.predict(new, using)
    return pd.DataFrame(predictor.responses(predictor.rows(new), 0.95).T, columns=["mean", "lower", "upper"])


def values(table):
    return table.select_dtypes("number").drop(columns=["row", "time"], errors="ignore").to_numpy(float)


@check
def members_give_finite_numbers_or_an_input_error(study, fit):
    new, terms = new_rows(study), ["strong", "null"]
    required = [
        lambda: fit.inclusion,
        lambda: fit.models,
        lambda: fit.variables[["probability"]],
        lambda: fit.coefficients(terms=terms),
        lambda: fit.contrasts(terms=terms),
        lambda: fit.draws(50, terms=terms),
        lambda: fit.effect("strong"),
        lambda: fit.predict(new),
        lambda: fit.predict(fit.typical()),
        lambda: fit.joint_inclusion(terms).to_frame(),
        lambda: fit.equation(),
        lambda: fit.characteristics().table[["n", "missing"]],
    ]
    if study.family in SURVIVAL:
        required += [lambda: fit.survival(new, TIMES), lambda: fit.risk(new, TIMES, "best", given=0.4)]
        required += [lambda: fit.survival_time(new, 1.0).filter(like="mean")]
    optional = [lambda: fit.ratios(terms=terms)[["ratio"]], lambda: fit.ratios_by_time("strong"), fit.prices]
    for member in [*required, *optional]:
        with contextlib.suppress(*[bs.InputError] * (member in optional)):
            table = member()
            assert len(table) and np.isfinite(values(table)).all(), table
    assert "strong" in str(fit) and str(fit.diagnostics())


@repeat
def what_has_nothing_to_do_changes_nothing(study, fit):
    """One repeat has it all: other orders, units and reference levels, and options with nothing to do."""
    frame, idle = study.frame.assign(strong=1000 * study.frame.strong + 5e4), {}
    if "weights" not in study.keywords:
        frame, idle["weights"] = frame.assign(ones=1), "ones"
    if "costs" not in study.keywords:
        idle |= {"costs": dict.fromkeys(frame, 0.0), "budget": 1}
    if study.family == "cox":
        frame, idle = split_follow_up(frame, 0.7), idle | {"entry": "entry", "id": "who"}
        if "strata" not in study.keywords:
            frame, idle["strata"] = frame.assign(place="here"), "place"
    for name in frame.columns.intersection(["margin", "ward"]):
        frame[name] = pd.Categorical(frame[name], sorted(frame[name].dropna().unique(), reverse=True))
    other = study.fit(frame.sample(frac=1, random_state=0).iloc[:, ::-1], **idle)

    names = fit.inclusion.index.intersection(other.inclusion.index)
    assert {"strong", "null"} <= set(names)
    ours, theirs = fit.inclusion.loc[names], other.inclusion.loc[names]
    is_exact = not fit.search.chains and not other.search.chains
    tolerance = 0.002 if is_exact else 0.03 + 4 * np.hypot(ours.mc_error, theirs.mc_error)
    assert ((ours.probability - theirs.probability).abs() <= tolerance).all(), ours.join(theirs, rsuffix="_other")
    new, model = new_rows(study), ["strong", "fair"]
    moved = responses(other, new.assign(strong=1000 * new.strong + 5e4), model)
    expected = responses(fit, new, model)
    change = moved["mean"] - expected["mean"]
    if "gaps" in study.options and not fit._record.regression.has_intercept:
        # Scores count from the mean of one completed table, and another order of rows completes it differently.
        change -= change.mean()
    assert (change.abs() <= 0.1 * (expected.upper - expected.lower) + 0.01).all(), change


@check
def children_that_are_out_of_a_model_change_nothing(study, fit):
    if study.keywords.keys() & {"curves", "interactions", "varying"} and "gaps" not in study.options:
        keywords = dict.fromkeys(study.keywords.keys() & {"curves", "interactions", "varying"}, False)
        model = list(study.frame.columns.intersection(["strong", "fair", "ward", "margin", "nodes"]))
        # A background is expanded about the likeliest model, which a limit would change, and a child may.
        limit, tolerance = ({}, 0.5) if fit.evidence == "background" else ({"max_size": 0}, 0.03)
        plain = study.fit(**keywords, **limit, evidence=fit._record.settings.evidence)
        assert fit.log_bayes_factor(model) == pytest.approx(plain.log_bayes_factor(model), abs=tolerance)


@check
def the_fast_paths_equal_the_plain_ones(study, fit):
    predictor, new = fit._predictor(None, competing=False), new_rows(study).assign(null=[np.nan, 0, 1, 2, -1, np.nan])
    rows = predictor.rows(new, fit.encoder.strata(new))
    if study.family in SURVIVAL:
        plain = predictor.risks(replace(rows, start=np.zeros(len(new))), np.array(TIMES), 0.95)
        fast = predictor.risks(rows, np.array(TIMES), 0.95)
    else:
        level, spread = predictor.linear_predictor(rows)
        effects = predictor.event.new_cluster() if study.family != "matched" else 0
        drawn = fit._record.regression.response(level[:, None] + spread + effects, predictor.event.nuisance)
        plain, fast = np.array([drawn.mean(1), *np.quantile(drawn, [0.025, 0.975], 1)]), predictor.responses(rows, 0.95)
    assert (np.abs(fast - plain) <= 0.04 * (plain[2] - plain[1]) + 1e-4).all()


@check
def the_equation_gives_the_prediction(study, fit):
    """For the model with only `strong` and `fair`, and with `varying(strong)` if that is offered."""
    model = ["strong", "fair", *fit.inclusion.index.intersection(["varying(strong)"])]
    new = new_rows(study, 1).assign(strong=0.5, fair=-0.3, exposure=0.1)
    table = fit.equation(model, TIMES[1:2] if study.family in SURVIVAL else None)
    read = table.index.intersection(["strong", "fair", "exposure"])
    score = table.value["(intercept)"] + table.value[read] @ new.loc[0, read]
    predicted, own = responses(fit, new, model).iloc[0], table.value.filter(regex="cutpoint|scale").to_numpy()
    by_hand = fit._record.regression.response(score, np.log(own) if study.family in ERRORS else own)
    assert abs(by_hand - predicted["mean"]) <= 0.15 * (predicted.upper - predicted.lower)
    if study.family in ERRORS and "clusters" not in study.options:
        survival = ERRORS[study.family].sf((np.log(TIMES[1]) - score) / own.item())
        assert survival == pytest.approx(fit.survival(new, TIMES[1:2], model).survival.item(), abs=0.015)
    if study.family != "cox":
        return
    own = table[table.index.str.startswith("baseline") & table.index.str.contains(new.get("site", [""])[0])]
    assert ("overstates the risk" in own.how.iloc[0]) == ("causes" in study.options)
    variance = fit._predictor(model, competing=False).event.cluster_size ** 2 or 1e-9
    if "varying(strong)" in model:
        trend = table.value[table.index.str.startswith("trend")].to_numpy()[: len(own)]
        change = table.value["varying(strong)"] * (0.5 - fit.scales["mean"]["strong"])
        hazard = own.value @ np.exp(score + change * trend)
    else:
        hazard = (own.value.item() ** -variance - 1) / variance * np.exp(score)
    survival = fit.survival(new, TIMES[1:2], model).survival.item()
    assert (1 + variance * hazard) ** (-1 / variance) == pytest.approx(survival, abs=0.015)


@check
def risks_and_survival_sum_to_one(study, fit):
    if fit.coding.grades:
        np.testing.assert_allclose(fit.predict(new_rows(study)).groupby("row").probability.sum(), 1)
    if study.family not in SURVIVAL:
        return
    new, causes = new_rows(study), [fit, *fit.causes.values()]
    assert len(causes) == 1 + ("causes" in study.options)
    for using in (None, "best"):
        risks = sum(cause.risk(new, TIMES, using).risk for cause in causes)
        free = np.prod([cause.survival(new, TIMES, using).survival for cause in causes], axis=0)
        np.testing.assert_allclose(risks + free, 1, atol=0.01 if fit.causes else 1e-9)
    if "entry" in study.keywords:
        # A path that is split in two, with the same values in both parts, is its one row. One of them has a blank.
        rows = new.assign(who=range(len(new)), entry=0.0, strong=new.strong.mask(new.index == 0))
        whole = fit.risk(rows, TIMES)
        pd.testing.assert_frame_equal(fit.risk(rows, TIMES, id="who"), whole)
        parts = fit.risk(pd.concat([rows.assign(entry=0.3), rows]), TIMES, id="who")
        assert (0.04 * (whole.upper - whole.lower).to_numpy() + 1e-3 >= np.abs(values(parts) - values(whole)).T).all()


@check
def the_chart_is_as_close_to_its_model_as_it_says(study, fit):
    times = TIMES[1:2] if study.family in SURVIVAL else None
    try:
        chart = fit.points(times=times)
    except bs.InputError:
        assert "offset" in study.options or study.family not in (*SURVIVAL, "binomial")
        return
    rows = study.frame.dropna()
    model = fit.predict(rows, "best")["mean"] if times is None else fit.risk(rows, times, "best").risk
    share = np.mean(np.abs(chart.apply(rows).iloc[:, 1].to_numpy() - model.to_numpy()) <= 0.03)
    assert share >= chart.agreement - 0.06 and (share > 0.9 or not fit._predictor("best").is_proportional)


@check
def a_budget_buys_all_that_is_read(study, fit):
    if "budget" in study.keywords:
        for cause in [fit, *fit.causes.values()]:
            read = set(cause.needs()) - {"site", "exposure"}
            assert sum(study.keywords["costs"][name] for name in read) <= study.keywords["budget"]
            assert set(cause.needs()) == set(fit.needs())
            assert np.isfinite(values(cause.predict(new_rows(study)[list(fit.needs())]))).all()


@check
def a_blank_widens_an_interval(study, fit):
    known = new_rows(study).assign(strong=0.0, fair=0.0)
    full, blank = responses(fit, known), responses(fit, known.assign(strong=np.nan))
    if fit._record.regression.link is LOG:
        # The other columns move a blank's expected value, and an interval for a positive mean scales with that mean.
        full, blank = np.log(full[["lower", "upper"]]), np.log(blank[["lower", "upper"]])
    widening = (blank.upper - blank.lower) - (full.upper - full.lower)
    assert (widening > 0).all() if "strong" in fit.needs() else (widening == 0).all()


@repeat
def saved_fits_have_the_same_numbers(study, fit):
    new = new_rows(study)
    with tempfile.TemporaryDirectory() as folder:
        fit.save(Path(folder, "shared"))
        fit.save(Path(folder, "private"), with_data=True)
        shared, private = bs.load(Path(folder, "shared")), bs.load(Path(folder, "private"))
        new.to_csv(Path(folder, "new.csv"), index=False)
        assert main(["predict", f"{folder}/shared", f"{folder}/new.csv", "--output", f"{folder}/out.csv"]) == 0
        np.testing.assert_allclose(values(pd.read_csv(Path(folder, "out.csv"))), values(shared.predict(new)), 1e-4)

    def predict(own, using):
        return own.risk(new, TIMES, using) if study.family in SURVIVAL else own.predict(new, using)

    for loaded in (shared, private):
        pd.testing.assert_frame_equal(loaded.inclusion, fit.inclusion)
    assert shared.findings() == fit.findings()
    expected = predict(fit, None)
    pd.testing.assert_frame_equal(predict(private, None), expected)
    tolerance = 0.35 * (expected.upper - expected.lower) + 0.01
    assert (np.abs(values(predict(shared, None))[:, 0] - values(expected)[:, 0]) <= tolerance).all()


@repeat
def validation_is_no_kinder_than_new_rows(study, fit):
    """The whole analysis has twice the rows of a fold's, so rows that it has truly not seen should score no worse."""
    fresh = Study(study.family, study.options, 4 * SMALL, seed=1)
    name = {"survival": "concordance", "matched": "concordance"}.get(fit._record.regression.outcome, "log_score")
    if {"clusters", "many levels", "strata"} & set(study.options):
        # Another study has other effects for its groups, so it says only that the score is in the right range.
        fresh = study
    internal, external = fit.validate(2), fit.validate(data=fresh.frame)
    # Sixty matched sets give a concordance whose standard error is 0.04.
    margin = 0.12 if study.family == "matched" else 0.04 if name == "concordance" else 0.15
    for found in (internal, external):
        assert np.isfinite(values(found.scores.drop(columns="calibration_slope", errors="ignore"))).all(), found.scores
    assert internal.scores.loc["best", name] <= external.scores.loc["best", name] + margin


@repeat
def an_adjusted_effect_is_that_of_its_model(study, fit):
    times = TIMES[1:2] if study.family in SURVIVAL else None
    effect = fit.adjusted_effect("strong", [0, 0.5], times, by=None if "gaps" in study.options else "fair")
    assert np.isfinite(effect.table[["estimate", "lower", "upper"]]).all(axis=None), effect.table
    ratio, *others = effect.table[effect.table.group == "all"].itertuples()
    slope = 2 * (np.log([ratio.lower, ratio.upper]) if fit.ratio_name else np.array([ratio.lower, ratio.upper]))
    assert abs(slope.mean() - TRUTH) < np.ptp(slope) + 0.1 and (not others) == (study.family == "matched")
    if others and not {"gaps", "informative", "causes", "start-stop"} & set(study.options):
        model = fit._record.names(effect._numbers.adjustment.model)
        weights = study.frame.get("copies", 1) * study.frame.get("trials", 1) * np.ones(len(study.frame))
        rows = [study.frame.assign(strong=value) for value in (0.5, 0)]
        means = [fit.risk(own, times, model).risk if times else responses(fit, own, model)["mean"] for own in rows]
        plain = np.average(means[0].to_numpy() - means[1].to_numpy(), weights=weights)
        assert abs(others[0].estimate - plain) < 0.1 * (others[0].upper - others[0].lower)


def the_report_says_what_python_does(study, fit):
    """Its figures take too long to draw for every pair in CI, so it joins the longer run."""
    text = html.unescape(re.sub("<[^>]*>", "", fit.report_html()))
    assert fit.findings()[0] in text and not re.search(r"\bnan\b", text)


def a_large_study_finds_the_truth(family, options):
    fit = Study(family, options, LARGE).fit()
    assert fit.inclusion.probability["strong"] > 0.95 and fit.inclusion.probability["null"] < 0.5
    found = fit.coefficients(["strong", "fair", *fit.best_model], level=0.999).loc["strong"]
    # A model that lacks a true term, as it may under a budget, has a slope that is nearer to 0.
    slack = 0.1 if {"budget", "max size", "many levels"} & set(options) else 0.0
    assert found.lower < TRUTH < found.upper + slack and found.upper - found.lower < 0.8
