"""Each command gives what the library gives."""

import inspect
import io
import json
import re
import sys
import types
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayesift as bs

COX = "cox pbc.csv --time time --event status --event-value 2"
GLM = "glm pima.csv --response type"
UTILITY = "utility pima.csv --response type --costs costs.csv --payoffs 34.8 -139.2 -69.6 8.7 --splits 8"


def strict(done):
    assert done.status == 0, done.err
    return json.loads(done.out, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


def cox(**options):
    return bs.cox("pbc.csv", time="time", event="status", event_value=2, **options)


@pytest.mark.parametrize(
    ("words", "options"),
    [
        ("", {}),
        ("--terms age bili", {"terms": ["age", "bili"]}),
        ("--terms age,bili", {"terms": ["age", "bili"]}),
        ("--terms log(age)+bili*ascites", {"terms": "log(age) + bili*ascites"}),
        ("--terms log(age) + bili", {"terms": "log(age) + bili"}),
        ("--terms log(age) bili", {"terms": "log(age) + bili"}),
        ("--always chol stage --exclude age", {"always": ["chol", "stage"], "exclude": ["age"]}),
        ("--always chol --always stage", {"always": ["chol", "stage"]}),
        ("--categorical stage --ties breslow", {"categorical": ["stage"], "ties": "breslow"}),
        ("--strata stage ascites --max-size 1", {"strata": ["stage", "ascites"], "max_size": 1}),
        ("--weights stage", {"weights": "stage"}),
        ("--window 20 --model-prior uniform", {"evidence": bs.Bic(window=20), "model_prior": "uniform"}),
        ("--g 2 --baseline weibull", {"evidence": bs.Conventional(g=2, baseline="weibull")}),
        ("--expected-size 1.5", {"model_prior": bs.Sparse(1.5)}),
        ("--probability 0.2", {"model_prior": bs.Bernoulli(0.2)}),
        ("--probability chol=0.9 age=0.1", {"model_prior": bs.Bernoulli({"chol": 0.9, "age": 0.1})}),
        ("--search gibbs --tolerance 0.05 --seed 3 --jobs 1", {"search": bs.Gibbs(tolerance=0.05), "seed": 3}),
        ("--max-seconds 30", {}),
    ],
)
def test_options_mirror_keywords(run, words, options):
    printed, fit = strict(run(f"{COX} --json {words}")), cox(**options)
    assert printed["inclusion"] == pytest.approx(fit.inclusion["probability"].to_dict())
    assert (printed["best_model"], printed["median_model"]) == (list(fit.best_model), list(fit.median_model))
    assert (printed["n_rows"], printed["converged"], printed["notes"]) == (fit.n_rows, fit.converged, fit.notes)


@pytest.mark.parametrize(("command", "function"), [("cox", "cox"), ("glm", "glm"), ("utility", "maximize_utility")])
def test_every_keyword_has_an_option(run, command, function):
    offered = set(re.findall(r"--([a-z-]+)", run(f"{command} --help").out))
    keywords = list(inspect.signature(getattr(bs, function)).parameters)[1:]
    assert {keyword.replace("_", "-") for keyword in keywords} <= offered


def test_costs_and_extra_sections(run):
    printed = strict(run(f"{GLM} --costs costs.csv --budget 4.5 --json --validate --sensitivity --report r.html"))
    fit = bs.glm("pima.csv", response="type", costs="costs.csv", budget=4.5)
    assert printed["best_model"] == ["glu", "age"]
    assert printed["benefit_only"] == pytest.approx(fit.inclusion["benefit_only"].to_dict())
    assert printed["validation"]["scores"]["best"]["auc"] == pytest.approx(fit.validate().scores.loc["best", "auc"])
    assert next(iter(printed["sensitivity"]["bmi"].values())) == pytest.approx(printed["inclusion"]["bmi"])
    assert "<h2>Validation</h2>" in Path("r.html").read_text(encoding="utf-8")
    assert "<h2>Other priors</h2>" in Path("r.html").read_text(encoding="utf-8")


def test_extra_sections_as_text(run):
    out = run(f"{GLM} --validate --sensitivity").out
    assert out.startswith(str(bs.glm("pima.csv", response="type")))
    assert "Inclusion under other priors" in out
    assert "5-fold cross-validation" in out


def test_utility_takes_negative_payoffs_and_predicts(run):
    printed = strict(run(f"{UTILITY} --json --save u.bayesift"))
    payoffs = bs.Payoffs(34.8, -139.2, -69.6, 8.7)
    best = bs.maximize_utility("pima.csv", response="type", costs="costs.csv", payoffs=payoffs, splits=8)
    assert (printed["best_model"], printed["utility"]) == (list(best.best_model), pytest.approx(best.utility))
    assert {"n_rows", "inclusion", "median_model", "converged", "notes"} <= printed.keys()
    table = pd.read_csv(io.StringIO(run("predict u.bayesift pima.csv").out))
    np.testing.assert_allclose(table["probability"], best.predict("pima.csv")["probability"])
    assert "Leave out --using" in run("predict u.bayesift pima.csv --using best").err
    assert "false negative" in run(f"{UTILITY} --sensitivity --validate").out.partition("halved and doubled")[2]


def test_predict_survival(run):
    assert run(f"{COX} --save fit.bayesift").status == 0
    done = run("predict fit.bayesift pbc.csv --times 365 99999 --using best --level 0.9")
    expected = bs.load("fit.bayesift").survival("pbc.csv", times=[365, 99999], using="best", level=0.9)
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(done.out)), expected, check_dtype=False)
    assert "312 of 624 predictions are blank" in done.err


def test_predict_copies_columns_as_harmless_text(run):
    run(f"{GLM} --save fit.bayesift")
    new = pd.read_csv("pima.csv").head(2).assign(**{"=id": ["=cmd()", "Zoë"]})
    new.to_csv("new.csv", index=False)
    assert run("predict fit.bayesift new.csv --keep =id --output out.csv").out == ""
    table = pd.read_csv("out.csv")
    assert list(table.columns) == ["row", "'=id", "mean", "lower", "upper"]
    assert table["'=id"].tolist() == ["'=cmd()", "Zoë"]
    np.testing.assert_allclose(table["mean"], bs.glm("pima.csv", response="type").predict(new)["mean"])
    assert "needs a fit of a time to an event" in run("predict fit.bayesift new.csv --times 5").err
    assert "overwrite" in run("predict fit.bayesift new.csv --output new.csv").err


def test_sheet(run):
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"note": ["see the next sheet"]}).to_excel(book, sheet_name="about", index=False)
        pd.read_csv("pima.csv").to_excel(book, sheet_name="women", index=False)
    assert strict(run("glm book.xlsx --sheet women --response type --json")) == strict(run(f"{GLM} --json"))


def test_demo(run):
    done = run("demo")
    assert done.status == 0
    assert "125 events" in done.out
    assert "bayesift-demo.html" in done.err
    assert "Findings" in Path("bayesift-demo.html").read_text(encoding="utf-8")


def test_version(run):
    assert run("--version").out.strip() == bs.__version__


def test_app_gets_its_options(run, monkeypatch):
    calls = []
    monkeypatch.setitem(sys.modules, "bayesift.app", types.SimpleNamespace(serve=lambda **given: calls.append(given)))
    assert run("app --port 8123 --no-browser").status == 0
    assert calls == [{"port": 8123, "browser": False, "host": "127.0.0.1"}]


@pytest.mark.parametrize(
    ("line", "module", "extra"), [("app", "bayesift.app", "app"), (f"{GLM} --scheduler unused", "distributed", "dask")]
)
def test_missing_extra_is_named(run, monkeypatch, line, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    done = run(line)
    assert done.status == 2
    assert f"bayesift[{extra}]" in done.err


def test_scheduler_does_the_work_and_gives_the_same_answer(run):
    from distributed import LocalCluster

    quiet = {"dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **quiet) as cluster:
        remote = strict(run(f"{COX} --search gibbs --json --scheduler {cluster.scheduler_address}"))
        assert cluster.workers[0].state.executed_count > 0
    assert remote == strict(run(f"{COX} --search gibbs --json"))


def test_the_summary_speaks_of_options(run):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 31))).add_prefix("x")
    frame.assign(x1=frame["x1"].mask(frame.index < 20)).to_csv("wide.csv", index=False)
    said = " ".join(run("glm wide.csv --response x0 --family gaussian --max-size 1 --missing drop").out.split())
    assert re.search(r"--json has \d+ more terms;", said)
    assert "out with --exclude would keep 100 rows, and filling the gaps with --missing impute" in said
    assert "using=" not in run(f"{GLM} --costs costs.csv --budget 5").out


def test_a_saved_fit_is_validated_elsewhere_and_printed_as_a_chart(run):
    options = "--validate-by ascites --horizon 1000 --times 1500 --units age=years --description Mayo"
    first = strict(run(f"{COX} {options} --save fit.bayesift --report first.html --json"))
    assert (first["validation_by"]["horizon"], first["validation_by"]["folds"]) == (1000, 2)
    report = Path("first.html").read_text(encoding="utf-8")
    assert all(part in report for part in ("From pbc.csv", "Mayo", "age, years", "By 1,500", "Validation by ascites"))
    printed = strict(run("validate fit.bayesift pbc.csv --horizon 1825 --json"))
    expected = bs.load("fit.bayesift").validate(data="pbc.csv", horizon=1825)
    assert printed["scores"]["best"] == pytest.approx(expected.scores.loc["best"].to_dict())
    assert printed["net_benefit"]["0.2"] == pytest.approx(expected.net_benefit.loc[0.2].to_dict())
    assert "External validation on 'pbc.csv'" in run("validate fit.bayesift pbc.csv --report second.html").out
    assert "By 1,825" in run("points fit.bayesift --times 1825 --output chart.html").out
    assert "By 1,825" in Path("chart.html").read_text(encoding="utf-8")


def test_a_private_copy_keeps_its_rows_and_a_validation_at_a_landmark(run):
    assert "Give both" in run(f"{COX} --with-data").err
    done = run(f"{COX} --validate --landmark 365 --horizon 1825 --save mine.bayesift --with-data")
    assert "Private copy" in done.err
    loaded = bs.load("mine.bayesift")
    assert loaded.validations[0].design.landmark == 365 and len(loaded.characteristics().table)
    printed = strict(run("validate mine.bayesift pbc.csv --landmark 365 --horizon 1825 --json"))
    expected = loaded.validate(data="pbc.csv", landmark=365, horizon=1825)
    assert printed["scores"]["best"] == pytest.approx(expected.scores.loc["best"].to_dict())
