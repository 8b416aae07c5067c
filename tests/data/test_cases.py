"""The kinds of trouble that users bring, from table to answer."""

import io

import numpy as np
import pandas as pd
import pytest
from support import shared

import bayesift as bs

GLMS = ("binomial", "poisson", "negative-binomial", "gaussian")
BAYESIAN = ("cox", *GLMS)
YES_NO = ("cox", "binomial", "utility")


def only(*families, interfaces=("python", "cli")):
    def mark(test):
        test.families, test.interfaces = families, interfaces
        return test

    return mark


def same(first, second, tolerance=1e-6):
    np.testing.assert_allclose(first.inclusion, second.inclusion, atol=tolerance)


@only(*YES_NO)
def test_status_is_read_only_where_it_is_plain(route):
    table = route.table()
    clean, events = route(table), table["y"].sum()
    for no, yes in [(False, True), ("no", "Yes")]:
        same(route(table.assign(y=np.where(table["y"], yes, no))), clean)
    for no, yes in [(1, 2), ("alive", "dead")]:
        coded = table.assign(y=np.where(table["y"], yes, no))
        route.refuses(coded, "'y'", f"'{yes}' ({events} rows)", f"'{no}' ({80 - events} rows)", "event_value")
        same(route(coded, event_value=yes), clean)
        route.refuses(coded, "'3'", event_value=3)
    three = table.assign(y=np.where(table["y"], 2, np.arange(80) % 2))
    route.refuses(three, "'0'", "'1'", "'2'")
    result = route(three, event_value=2, **({"competing": 1} if route.family == "cox" else {}))
    same(result, clean)
    assert "'1' (" in result.notes


@only("cox")
def test_the_summary_states_events_and_censored(route):
    table = route.table()
    assert f"{table['y'].sum()} events, {80 - table['y'].sum()} censored" in route.summary(table)


def test_an_outcome_that_does_not_vary_is_refused(route):
    route.refuses(route.table().assign(y=0), "'y'", "nothing to explain")
    if route.family in ("binomial", "utility", "gaussian"):
        route.refuses(route.table().assign(y=1), "'y'", "nothing to explain")


@only("cox")
def test_times(route):
    table = route.table()
    route.refuses(table.assign(t=table["t"].mask(table.index == 4, -3)), "'t'", "'-3'", "row 5")
    route.refuses(table.assign(s=table["t"].where(table.index == 6, 0)), "'s'", "row 7", "before", entry="s")
    assert route(table.assign(t=table["t"].mask(table.index < 3, 0), y=1)).n_rows == 80


@only("poisson", "negative-binomial")
def test_counts_must_be_counts(route):
    table = route.table()
    for value in (-1, 2.5):
        route.refuses(table.assign(y=table["y"].astype(float).mask(table.index == 2, value)), f"'{value}'", "row 3")


@only(*YES_NO, "poisson", "negative-binomial")
def test_separation_is_finite_and_named(route):
    table = route.table()
    table["marker"] = (table["y"] > 0).astype(int)
    table["site"] = np.where((table["y"] == 0) & (table.index < 40), "quiet", "busy")
    for options in [{}] if route.family == "utility" else [{}, {"evidence": "bic"}]:
        for term in ("marker", "site"):
            result = route(table, terms=["a", term], **options)
            assert f"'{term}'" in result.notes
        if route.interface == "python" and route.family != "utility":
            assert np.isfinite(route.fit(table, terms=["a", "marker"], **options).coefficients().to_numpy()).all()


def test_constant_empty_and_identifier_columns_are_left_out(route):
    table = route.table()
    extras = {"one": 7, "word": "x", "blank": np.nan, "id": range(80), "name": [f"P{k}x" for k in range(80)]}
    result = route(table.assign(**extras))
    same(result, route(table))
    assert all(f"'{name}'" in result.notes for name in extras)
    assert "not independent" not in result.notes
    assert "not independent" in route(table.assign(id=np.arange(80) // 2)).notes


def test_twins_share_their_probability(route):
    table = route.table()
    result = route(table.assign(twin=5 - 3 * table["a"]))
    assert "'a' and 'twin'" in result.notes
    assert not {"a", "twin"} <= set(result.best)
    if route.family != "utility":
        assert result.inclusion["a"] == pytest.approx(result.inclusion["twin"])
        assert result.inclusion["a"] == pytest.approx(0.5, abs=0.03)


def test_a_full_set_of_dummies_is_never_in_one_model(route):
    table = pd.get_dummies(route.table(), dtype=int)
    assert "'g_p', 'g_q' and 'g_r' are a full set" in route(table).notes
    if route.interface == "python":
        assert not any({"g_p", "g_q", "g_r"} <= set(terms) for terms in route.fit(table).models["terms"])


def test_unused_and_rare_levels(route):
    table = route.table()
    same(route(table.assign(g=pd.Categorical(table["g"], ["unused", "r", "p", "q"]))), route(table), 1e-4)
    table.loc[0, "g"], table.loc[1, "g"] = "alone", "zingle"
    assert "a" in route(table).best


def test_missing_values(route):
    table = route.table()
    gappy = table.assign(a=table["a"].mask(table.index < 3), g=table["g"].mask(table.index == 5))
    if route.interface == "python":
        assert route(gappy).n_rows == 80
    result = route(gappy, missing="drop")
    same(result, route(gappy.dropna()))
    assert result.n_rows == 76
    assert "'a' (3) and 'g' (1)" in result.notes
    same(route(gappy, missing="median"), route(gappy.fillna({"a": gappy["a"].median(), "g": gappy["g"].mode()[0]})))
    route.refuses(gappy, "'a' (3)", "row 1", missing="error")
    assert "Dropped 20 of 80" in route.summary(table.assign(b=table["b"].mask(table.index < 20)), missing="drop")[:200]
    route.refuses(table.assign(b=table["b"].mask(table.index < 41)), "'b' (41)", "missing", "exclude", missing="drop")


def test_stray_text_in_numbers(route):
    table = route.table()

    def with_cells(*cells):
        return table.assign(b=[*cells, *table["b"].astype(str)[len(cells) :]])

    for cell in ("~5", "12 mg"):
        route.refuses(with_cells("1", cell), "'b'", f"'{cell}'", "row 2")
    route.refuses(table.assign(b=table["b"].astype(str) + " mg"), "'b'", " mg'")
    same(route(with_cells("NA", "n/a", ".", "?", "", " "), missing="drop"), route(table[6:]))
    same(route(table.assign(g=table["g"].replace("p", "None"))), route(table), 1e-4)


def test_names_are_kept_and_levels_merged(route):
    table, names = route.table(), {"a": "heart rate (b.p.m.)", "b": "年齢", "g": "Größe.cat"}
    sloppy = table.assign(g=np.where(table.index % 5, table["g"], " " + table["g"].str.upper())).rename(columns=names)
    result = route(sloppy)
    assert list(result.inclusion.index) == list(names.values())
    same(result, route(table))
    assert "'Größe.cat'" in result.notes
    route.refuses(sloppy, "'Grösze.cat'", "'Größe.cat'", exclude=["Grösze.cat"])
    route.refuses(sloppy, "'heart rate (b.p.m.)'", terms=["heart rate (bpm)"])


def test_a_foreign_spreadsheets_file(route):
    table = route.table()
    text = table.assign(g=table["g"].replace("p", "pé")).to_csv(index=False, sep=";", decimal=",")
    path = route.folder / "export.csv"
    path.write_bytes(f"Étude 1\n\n{text};;;\n".replace("\n", "\r\n").encode("cp1252"))
    same(route(path), route(table))
    path.write_text(table.assign(a=1.234, b=2.345, t=1, y=1).to_csv(index=False, sep=";"))
    route.refuses(path, "'a'", "'1.234'", "thousands")


def test_dates(route):
    table = route.table()
    dated = table.assign(seen=pd.date_range("2020-01-01", periods=80), born=["3/12/1950", "14/1/1961"] * 40)
    result = route(dated)
    same(result, route(table))
    assert "'seen' and 'born'" in result.notes
    route.refuses(dated, "'born'", "duration", terms=["a", "born"])
    route.refuses(dated, "'seen'", "duration", always=["seen"])


def test_scale_and_shift_change_nothing(route):
    table = route.table()
    for options in ({}, {"terms": "a*b + spline(b):g"}):
        clean = route(table, **options)
        same(route(table.assign(a=table["a"] * 1e-8, b=table["b"] * 1e12), **options), clean, 1e-5)
        same(route(table.assign(a=table["a"] + 1e9, b=table["b"] - 1e8), **options), clean, 1e-4)
    route.refuses(table.assign(b=table["b"].mask(table.index == 8, -np.inf)), "'b'", "row 9", "Infinite")


@only(*BAYESIAN)
def test_huge_bayes_factors_do_not_overflow(route):
    table = route.table(6000)
    for options in ({"search": "gibbs"}, {"evidence": "robust"}):
        assert route(table, **options).inclusion["a"] == pytest.approx(1)
    if route.interface == "python":
        assert 710 < route.fit(table).log_bayes_factor(["a"]) < np.inf


@only(*BAYESIAN)
@pytest.mark.parametrize("extra", [8, 30])
def test_more_columns_than_rows(route, extra):
    noise = pd.DataFrame(np.random.default_rng(2).normal(size=(12, extra))).add_prefix("x")
    table = route.table(12).join(noise)
    assert len(route(table, max_size=2).inclusion) == 3 + extra
    if route.interface == "python":
        with pytest.raises(bs.InputError):
            route.fit(table, max_size=2).coefficients(using="full")


@only(*BAYESIAN, interfaces=["python"])
def test_a_model_that_cannot_be_fitted_has_no_mass(route):
    table = route.table()
    fit = route.fit(table.assign(both=table["a"] + table["b"]))
    assert fit.log_bayes_factor(["a", "b", "both"]) == -np.inf
    assert fit.models["probability"].sum() == pytest.approx(1)
    assert "'a', 'b' and 'both' are linearly dependent" in " ".join(fit.notes)


def test_forced_terms(route):
    table = route.table()
    assert route(table, always=["b"]).inclusion["b"] == 1
    assert route(table, terms=["a"], always=["g"]).inclusion["g"] == 1
    if route.interface == "python" and route.family != "utility":
        models = route.fit(table, always=["b"]).models
        prior = np.log(models["probability"]) - models["log_bayes_factor"]
        of_two_free_terms = np.log(models["terms"].map(len).map({1: 1 / 3, 2: 1 / 6, 3: 1 / 3}))
        np.testing.assert_allclose(prior - prior.iloc[0], of_two_free_terms - of_two_free_terms.iloc[0], atol=1e-8)


def test_an_interaction_of_factors_needs_its_parents(route):
    table = route.table()
    table["h"] = np.where(table["a"] > 0.3, "high", "low")
    exact = route(table, terms="g + h + g:h")
    assert exact.inclusion["g:h"] <= exact.inclusion[["g", "h"]].min()
    if route.interface == "python":
        models = set(route.fit(table, terms="g*h").models["terms"])
        assert models == {(), ("g",), ("h",), ("g", "h"), ("g", "h", "g:h")}
    if route.family != "utility":
        for search in ("gibbs", "mc3", "tempered"):
            same(route(table, terms="g*h", search=search), exact, 0.04)


def test_new_rows_take_the_training_encoding(route):
    table = route.table()
    fit = route.fit(table, always=["g"])
    fit.save(route.folder / "fit.bayesift")

    def predict(new):
        if route.interface == "python":
            return fit.predict(new).select_dtypes(float).to_numpy()
        printed = route.run("predict", route.folder / "fit.bayesift", route.file(new))
        return pd.read_csv(io.StringIO(printed)).select_dtypes(float).to_numpy()

    some = table["g"] == "r"
    new = table[some].assign(g=pd.Categorical(table["g"][some], ["r", "q"]))
    np.testing.assert_allclose(predict(new), predict(table)[some], rtol=1e-4)
    with pytest.raises(bs.InputError, match=r"'g' has 's'.*'p', 'q' or 'r'"):
        predict(table.assign(g="s"))


@only(*BAYESIAN)
def test_weights_are_counts_of_rows(route):
    table = route.table().assign(w=np.arange(80) % 4)
    table.loc[[1, 2, 3], "b"] = np.nan
    options = {"terms": "a + spline(b) + g", "missing": "median"}
    weighted = route(table, weights="w", **options)
    same(weighted, route(table.loc[table.index.repeat(table["w"])], **options))
    assert weighted.n_rows == 120
    assert "20 rows where 'w' is 0" in weighted.notes
    for value in (0.5, -1):
        route.refuses(table.assign(w=value), "'w'", f"'{value}'", "counts of identical rows", weights="w")


@only("poisson")
def test_overdispersion_opens_the_summary(route):
    table = route.table()
    opening = route.summary(table.assign(y=table["y"] * 10))[:300]
    assert "dispersion" in opening
    assert "negative-binomial" in opening.replace(" binomial", "-binomial")


def test_costs(route):
    table, costs = route.table(), {"a": 1, "b": 2, "g": 3}
    route.refuses(table, "'g'", "no cost", costs={"a": 1, "b": 2})
    route.refuses(table, "'b'", "negative", costs=costs | {"b": -2})
    route.refuses(table, "budget", "'g'", costs=costs, budget=2.5, always=["g"])
    same(route(table, costs=costs | {"other": 9}), route(table, costs=costs))


def test_sizes_that_cannot_work_are_refused_at_once(route):
    noise = pd.DataFrame(np.random.default_rng(2).normal(size=(200, 37))).add_prefix("x")
    route.refuses(route.table(200).join(noise), "40", "auto", search="enumerate")
    table = route.table(20_000)
    route.refuses(table.assign(g=[f"L{k % 10_000}" for k in range(20_000)]), "'g'", "10,000", "exclude")


@only("cox", "binomial", "utility")
def test_hostile_names_stay_text(route):
    names = {"a": "<script>alert(1)</script>", "b": "=cmd()", "g": r"$x_1\oops$"}
    table = route.table().replace({"g": {"q": "<img src=x>"}}).rename(columns=names)
    report = route.folder / "report.html"
    if route.interface == "python":
        fit = route.fit(table, always=[names["g"]])
        fit.report(report)
        assert "<script>alert" not in fit._repr_html_()
    else:
        route.command(table, always=[names["g"]], report=report)
    page = report.read_text()
    assert "&lt;script&gt;alert(1)" in page
    assert "<script>alert" not in page
    assert "<img src=x" not in page


@only("binomial", "utility")
def test_output_never_replaces_the_input(route):
    path = route.file(route.table())
    before = path.read_bytes()
    for writer in ("report", "save"):
        with pytest.raises(bs.InputError, match="overwrite"):
            getattr(route.fit(path), writer)(path) if route.interface == "python" else route(path, **{writer: path})
    assert path.read_bytes() == before


@only("cox")
def test_start_stop_rows_with_strata_and_ties(route):
    """The values are from an independent enumeration."""
    result = route(shared("survival/heart.csv"), time="stop", event="event", entry="start", strata="surgery")
    assert result.inclusion.to_dict() == pytest.approx({"age": 0.5078, "year": 0.5161, "transplant": 0.1673}, abs=1e-3)
