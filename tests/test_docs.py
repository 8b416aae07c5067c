"""Run the examples of the README and of every docs page, each page in a scratch folder of its own.

`python` blocks run in order and share their names. In shell blocks, the lines that start with `bayesift` run. A `text`
block straight after either is an excerpt of what that prints, with `...` for anything left out.
"""

import contextlib
import doctest
import io
import re
import shlex
import warnings
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from support import shared

import bayesift as bs
from bayesift.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.MULTILINE | re.DOTALL)
SHELLS = {"", "sh", "bash"}
REAL_TABLES = ["costs/cleveland.csv", "costs/cleveland_costs.csv", "survival/nki70.csv"]


def examples(page):
    """Each block that can be run: its language, its source, and the excerpt of its output, if any."""
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [block for block in blocks if block[0] == "python" or (block[0] in SHELLS and commands(block[1]))]


def commands(script):
    """The arguments of each `bayesift` line, less any redirection. Those that need a server are left out."""
    lines = [line for line in script.replace("\\\n", " ").splitlines() if line.startswith("bayesift ")]
    words = [shlex.split(line.split(" > ")[0], comments=True)[1:] for line in lines]
    return [arguments for arguments in words if arguments[0] != "app" and "--scheduler" not in arguments]


def write_readers_files(named):
    """Small stand-ins for the files that the reference pages suppose the reader to have."""
    patients = bs.datasets.admissions(n=400)[["died", "systolic_bp", "age", "urea", "coma"]]
    pbc = bs.datasets.pbc()[["time", "death", "age", "bili", "edema"]]
    tables = {
        "admissions.csv": patients,
        "patients.csv": patients,
        "prices.csv": bs.datasets.admissions_costs(),
        "heart.csv": patients.rename(columns={"died": "disease"}),
        "new.csv": patients.head(3).assign(patient=["a", "b", "c"]),
        "lung.csv": pbc.assign(status=pbc["death"] + 1, inst=pbc.index % 5).drop(columns="death"),
        "genes.csv.gz": bs.datasets.pbc().rename(columns={"time": "years", "death": "died"}).iloc[:, :12],
    }
    for name, table in tables.items():
        if name in named and not Path(name).exists():
            table.to_csv(name, index=False)
    if "trial.xlsx" in named:
        trial = pbc.assign(days=pbc["time"], died=pbc["death"], bili=np.exp(pbc["bili"]), sex=pbc.index % 2)
        trial.to_excel("trial.xlsx", sheet_name="baseline", index=False)


def run_command(arguments):
    write_readers_files(arguments)
    try:
        status = main(arguments)
    except SystemExit as stop:
        status = stop.code
    assert not status, f"bayesift {shlex.join(arguments)}"


def run_page(page):
    """Run a page's examples in the current folder. Gives what each printed, with the page's excerpt of that."""
    blocks = examples(page)
    for table in REAL_TABLES:
        name = Path(table).name
        if any(name in source for _, source, _ in blocks):
            Path(name).symlink_to(shared(table))
    matplotlib.use("Agg")
    names = {"__name__": "example"}
    for language, source, excerpt in blocks:
        with (
            contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO(), encoding="utf-8")) as output,
            pd.option_context("display.width", 200, "display.max_columns", 20, "display.max_colwidth", 100),
            warnings.catch_warnings(),
        ):
            warnings.filterwarnings("error", module=r"(bayesift|example)\b")
            if language == "python":
                exec(compile(source, page.name, "exec"), names)
            else:
                for arguments in commands(source):
                    run_command(arguments)
        plt.close("all")
        output.seek(0)
        yield output.read(), excerpt


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.stem)
def test_examples_run_and_print_what_the_page_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for printed, excerpt in run_page(page):
        wanted, got = ("..." + " ".join(excerpt.split()) + "...", " ".join(printed.split()))
        same = doctest.OutputChecker().check_output(wanted, got, doctest.ELLIPSIS)
        assert same, f"{page.name} shows\n{excerpt}\nbut the example prints\n{printed}"
