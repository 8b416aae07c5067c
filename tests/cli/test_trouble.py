"""Mistakes, interruptions and awkward terminals."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import bayesift as bs
from bayesift.cli.terminal import in_options
from bayesift.messages import Column, Member, Setting

GLM = "glm pima.csv --response type"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("cox pbc.csv --time time --event status", "--event-value"),
        ("cox pbc.csv --time tme --event status --event-value 2", "Did you mean 'time'"),
        ("cox pbc.csv --time time", "--event"),
        ("cox absent.csv --time time --event status", "absent.csv"),
        ("glm --exclude bp pima.csv --response type", "Put files before the options"),
        ("gml pima.csv", "glm"),
        (f"{GLM} --family tweedie", "negative-binomial"),
        (f"{GLM} --seed x --json", "--seed"),
        (f"{GLM} --budget 3", "--costs"),
        (f"{GLM} --model-prior sparse", "--expected-size"),
        (f"{GLM} --window 20 --evidence robust", "--evidence must be bic"),
        (f"{GLM} --window 20 --tau 1", "do not go together"),
        (f"{GLM} --search enumerate --tolerance 0.1", "not enumerate"),
        (f"{GLM} --probability often", "age=0.9"),
        ("utility pima.csv --response type --payoffs 1 -1 -1 1", "--costs"),
        ("utility pima.csv --response type --costs costs.csv --payoffs 1 -1 -1", "--payoffs"),
        ("predict pima.csv pima.csv", "not a fit"),
    ],
)
def test_bad_input(run, line, message):
    done = run(line)
    assert (done.status, done.out) == (2, "")
    assert message in done.err


@pytest.mark.parametrize(
    "outputs",
    ["--report pima.csv", "--save ./costs.csv", "--report absent/r.html", "--save .", "--report a --save ./a"],
)
def test_outputs_are_checked_before_the_analysis(run, monkeypatch, outputs):
    monkeypatch.setattr("bayesift.api.glm", lambda *_, **__: pytest.fail("the analysis ran"))
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert run(f"{GLM} --costs costs.csv {outputs}").status == 2
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_unreachable_scheduler(run, monkeypatch):
    def refuse(address, timeout):
        raise OSError("timed out")

    monkeypatch.setattr("distributed.Client", refuse)
    done = run(f"{GLM} --scheduler nowhere")
    assert done.status == 2
    assert "No Dask scheduler answers at 'nowhere'" in done.err


@pytest.mark.parametrize(
    ("fact", "shell"),
    [
        (Setting("event_value", 2), "--event-value 2"),
        (Setting("exclude", ("a b", "c")), "--exclude 'a b' c"),
        (Setting("exclude"), "--exclude"),
        (Setting("expected_size", 1, python="model_prior=bs.Sparse(1)"), "--expected-size 1"),
        (Member("notes"), "--json"),
        (Column("time=3"), "'time=3'"),
    ],
)
def test_advice_is_put_as_options(fact, shell):
    assert in_options(fact) == shell


def test_warnings_in_the_summary_are_put_as_options(run):
    assert "--family negative-binomial" in " ".join(run("glm pima.csv --response glu --family poisson").out.split())


def test_names_stay_text(run):
    names = {"glu": "\x1b[2J\x07glu", "bmi": "[red]bmi[/blue]", "age": "seed=1", "bp": "a,b"}
    pd.read_csv("pima.csv").rename(columns=names).to_csv("odd.csv", index=False)
    out = run("glm odd.csv --response type --always a,b").out
    assert "[red]bmi[/blue]" in out
    assert "seed=1" in out
    assert "not tested: a,b." in out
    assert "\x1b" not in out + run("glm odd.csv --response type", "--\x1b[2J").err


def test_ctrl_c_gives_the_partial_result(run, monkeypatch):
    reports = []

    def press(meter, share, label):
        reports.append(share)
        if len(reports) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr("bayesift.runtime.progress.Meter.show", press)
    done = run(f"{GLM} --search gibbs --tolerance 1e-9 --max-seconds 20 --json --validate --save fit.bayesift")
    printed = json.loads(done.out)
    assert (done.status, printed["converged"], printed["interrupted"]) == (130, False, True)
    assert printed["inclusion"]["glu"] > 0.9
    assert "validation" not in printed
    assert not bs.load("fit.bayesift").converged


def test_ctrl_c_before_any_result(run, monkeypatch):
    def press(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("bayesift.api.glm", press)
    assert vars(run(GLM)) == {"status": 130, "out": "", "err": "Interrupted.\n"}


def command(line, **options):
    return subprocess.run([sys.executable, "-m", "bayesift", *line.split()], stderr=subprocess.PIPE, **options)


def test_ascii_terminal(run):
    pd.read_csv("pima.csv").rename(columns={"age": "年齢"}).to_csv("odd.csv", index=False)
    done = command(
        "glm odd.csv --response type", stdout=subprocess.PIPE, env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )
    assert done.returncode == 0
    assert rb"\u5e74\u9f62" in done.stdout


def test_closed_pipe_still_writes_files(run):
    reader, writer = os.pipe()
    os.close(reader)
    done = command(f"{GLM} --save fit.bayesift", stdout=writer)
    os.close(writer)
    assert done.returncode == 0
    assert b"Error" not in done.stderr
    assert bs.load("fit.bayesift").n_rows == 532


def test_help_loads_nothing_numerical():
    code = """import sys; from bayesift.cli import main
for line in ("--help", "cox --help", "--version", "cox"): main(line.split())
print(*{"numpy", "pandas", "numba", "matplotlib"} & set(sys.modules), sep=",", end=".")"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).stdout.endswith(b"\n.")
