from __future__ import annotations

import dataclasses
import json
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd
import pytest
from cattrs.errors import CattrsError

import bayesift as bs
from bayesift.arrays import Floats, Model
from bayesift.data.saved import DesignSizes
from bayesift.messages import Column, Message, Row, Setting, say
from bayesift.scores.priors import ModelPrior
from bayesift.storage import codec, migrations


@dataclass
class Novel:
    """A class that the codec has never met."""

    values: Floats
    models: list[Model]
    by_model: dict[Model, float]
    table: pd.DataFrame
    prior: ModelPrior
    note: Message
    kind: Literal["plain", "nested"] = "plain"
    inner: dict[str, Novel] = field(default_factory=dict)


def novel():
    table = pd.DataFrame({"terms": [("a", "b"), ()], "size": [2, 0]}, pd.Index(["x", "y"], name="model"))
    note = say("{column} in {row}: {fix}", column=Column("{a}"), row=Row(2), fix=Setting("exclude", ("a",)))
    return Novel(np.array([1.5, np.inf]), [(0, 2), ()], {(1,): 0.5}, table, bs.Bernoulli({"a": 0.2}), note)


def plain(value):
    def listed(node):
        return {"$array": node.tolist()}

    text = json.dumps(codec.encode(value), default=listed)
    return json.loads(text, object_hook=lambda node: np.array(node["$array"]) if "$array" in node else node)


def test_a_new_dataclass_needs_no_saving_code():
    given = dataclasses.replace(novel(), kind="nested", inner={"relapse": novel()})
    found = codec.decode(plain(given), Novel)
    for copy in (found, found.inner["relapse"]):
        np.testing.assert_array_equal(copy.values, given.values)
        pd.testing.assert_frame_equal(copy.table, given.table)
        assert (copy.models, copy.by_model, copy.prior) == (given.models, given.by_model, given.prior)
        assert copy.note == given.note


def test_a_field_that_a_file_lacks_takes_its_default():
    older = {name: value for name, value in plain(novel()).items() if name not in ("kind", "inner")}
    found = codec.decode(older, Novel)
    assert (found.kind, found.inner) == ("plain", {})


@pytest.mark.parametrize(
    "damage",
    [
        {"values": ["text"]},
        {"models": {"sizes": [3], "terms": [0]}},
        {"by_model": [[[1], "0.5"]]},
        {"prior": {"$class": "Gibbs"}},
        {"prior": {"$class": "Sparse", "expected_size": -1}},
        {"kind": "other"},
    ],
)
def test_a_value_of_the_wrong_type_is_refused(damage):
    with pytest.raises((ValueError, TypeError, LookupError, CattrsError)):
        codec.decode(plain(novel()) | damage, Novel)


def test_a_short_message_cannot_ask_for_vast_text():
    nested = say("abc")
    for _ in range(12):
        nested = say("{a}{a}{a}{a}{a}{a}{a}{a}", a=nested)
    for message in (nested, say("{n:2000000000}", n=1)):
        with pytest.raises(ValueError):
            codec.check(message, DesignSizes(0, 0))


def test_the_first_formats_settings_are_parsed_and_never_run():
    assert migrations._setting_from_1("Sparse(expected_size=5)") == {"$class": "Sparse", "expected_size": 5}
    with pytest.raises(ValueError):
        migrations._setting_from_1("__import__('math').floor(1.5)")
