"""The Python half of the R package. The package's own tests, which need R, are in r/tests."""

import re
from pathlib import Path

import pandas as pd
import pytest

import bayesift as bs
from bayesift.data.values.marks import Marks
from bayesift.messages import Member, Row, Setting
from bayesift.r import answer, in_r


@pytest.mark.parametrize(
    ("fact", "words"),
    [
        (Setting("budget"), "`budget`"),
        (Setting("after"), "an interval in Surv()"),
        (Setting("curves", True), "curves = TRUE"),
        (Setting("event_value", 'a="b"'), r'event_value = "a=\"b\""'),
        (Setting("competing", (1, -2.5)), "competing = c(1, -2.5)"),
        (Setting("competing", (), python="competing=[]"), "competing = list()"),
        (
            Setting("max_seconds", 9, python="search=bs.Auto(max_seconds=9)"),
            'search = setting("Auto", max_seconds = 9)',
        ),
        (Marks().setting_with({"bp": ("9", "0"), "a b": ()}), 'missing_values = list(bp = c(9, 0), "a b" = list())'),
        (Member("notes"), "`fit$notes`"),
        (Member("plot.forest"), '`plot(fit, "forest")`'),
        (Row(3, "3"), "row 3"),
        (Row(3, "57"), "the row named '57'"),
    ],
)
def test_facts_are_spelt_as_in_r(fact, words):
    assert in_r(fact) == words


def test_a_formula_is_never_run(tmp_path):
    marker = tmp_path / "ran"
    terms = f"~ I(open({str(marker)!r}, 'w'))"
    reply = answer("analyse", ["glm", bs.datasets.pima()], {"response": "type", "terms": terms})
    assert "Cannot read the formula" in reply["error"]
    assert not marker.exists()


def test_a_frame_goes_back_as_plain_cells():
    class Holder:
        table = pd.DataFrame({"terms": [("a", "b"), ()], "n": [2**40, 1], "call": pd.array([True, None])}, ["x", "y"])

    frame = answer("member", [Holder(), "table"], {})["value"]
    assert [column["values"] for column in frame["values"]] == [["a + b", "1"], [2.0**40, 1], [True, None]]
    assert frame["rows"]["values"] == ["x", "y"]


def test_the_two_halves_have_one_version():
    description = (Path(__file__).parents[1] / "r" / "DESCRIPTION").read_text()
    assert re.search(r"^Version: (.*)$", description, re.MULTILINE)[1] == bs.__version__
