import csv
import io

import pandas as pd
import pytest

import bayesift as bs
from bayesift.data.files.output import atomic, check_writable, to_csv
from bayesift.data.prepare import response_study
from bayesift.data.pricing import ceiling, check_budget, read_costs

PRICES = "variable,cost,group,group_cost\nglu,0.1,blood,2.5\nbmi,0.2,,\nped,1000,blood,2.5\nspare,,,\n"


@pytest.fixture(scope="module")
def terms():
    return response_study(bs.datasets.pima(), response="type", terms="glu*bmi + log(ped)", always="bmi").terms


@pytest.mark.parametrize(
    "text",
    [
        PRICES,
        "Preise 2024\n\n" + PRICES.replace(",", ";").replace(".", ",").replace("1000", "1.000"),
        "Variable, Cost, Group, Group cost\nglu, $0.10, Blood, $2.50\nbmi, $0.20\nped, $1000, blood\n",
    ],
)
def test_columns_and_groups_are_paid_once(terms, tmp_path, text):
    (tmp_path / "costs.csv").write_text(text)
    costs = read_costs(tmp_path / "costs.csv", terms)
    assert [costs.of(model) for model in [(), (1,), (0, 1, 2), (0, 3)]] == [0, 0.2, 2.8, 1002.6]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PRICES.replace("ped", "pedi"), "no cost for 'ped', though there is for 'pedi'"),
        (PRICES + "bmi,3,,\n", "'bmi' two different"),
        (PRICES.replace("1000,blood,2.5", "1,blood,3"), "two group costs"),
        (PRICES.replace("2.5", ""), "no group_cost"),
        (PRICES.replace("0.2,,", "0.2,,1"), "no group"),
        (PRICES.replace("0.2", "free"), "'free'"),
        (PRICES.replace("0.2", "€1").replace("0.1", "$1"), "currencies"),
        ("test,price\nglu,1\n", "'variable' and 'cost'"),
    ],
)
def test_mistakes_in_costs_are_named(terms, tmp_path, text, message):
    (tmp_path / "costs.csv").write_text(text, encoding="utf-8")
    with pytest.raises(bs.InputError, match=message):
        read_costs(tmp_path / "costs.csv", terms)


def test_rounding_never_decides_a_budget(terms):
    costs = read_costs(pd.Series({"glu": 0.1, "bmi": 0.2, "ped": 0}), terms)
    assert costs.of((0, 1)) == 0.3
    assert 0.1 + 0.2 <= ceiling(0.3) < 0.3000001
    check_budget(0.2, costs, terms)
    for budget in (0.19, -1, float("nan"), "5"):
        with pytest.raises(bs.InputError, match="budget"):
            check_budget(budget, costs, terms)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "out"
    path.write_text("old")
    path.chmod(0o600)
    with pytest.raises(KeyboardInterrupt), atomic(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])
    with atomic(path) as file:
        file.write(b"new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


def test_unwritable_paths_and_inputs_are_refused(tmp_path):
    source = tmp_path / "data.csv"
    source.touch()
    (tmp_path / "soft").symlink_to(source)
    (tmp_path / "hard").hardlink_to(source)
    cases = {"soft": "overwrite", "hard": "overwrite", "no/out": "no folder", ".": "is a folder", "x" * 300: "long"}
    for name, message in cases.items():
        with pytest.raises(bs.InputError, match=message):
            check_writable(tmp_path / name, [source, {"a": 1}, None])


def test_exported_text_is_no_spreadsheet_formula():
    frame = pd.DataFrame({"@x": ["+cmd", "-1.5"], "terms": [("=a", "b"), ()], "n": [-1, 2]}, index=["=cmd()", " -a"])
    assert list(csv.reader(io.StringIO(to_csv(frame.rename_axis("term"))))) == [
        ["term", "'@x", "terms", "n"],
        ["'=cmd()", "'+cmd", "'=a + b", "-1"],
        ["' -a", "-1.5", "", "2"],
    ]
