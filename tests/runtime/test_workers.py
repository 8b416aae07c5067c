import sys

import joblib
import pandas as pd
import pytest
from engine.tables import table

import bayesift as bs
from bayesift.runtime import progress as bars

FRAME = table("binomial", p=6)


def test_the_multiprocessing_backend_gives_the_same_answer():
    with joblib.parallel_config(backend="multiprocessing"):
        there = bs.glm(FRAME, response="y", search="gibbs")
    pd.testing.assert_frame_equal(there.inclusion, bs.glm(FRAME, response="y", search="gibbs").inclusion)


@pytest.mark.parametrize("progress", [None, True])
def test_a_program_without_a_console_can_fit(monkeypatch, progress):
    expected = bs.glm(FRAME, response="y").inclusion
    monkeypatch.setattr(bars, "_DELAY", 0)
    monkeypatch.setattr(sys, "stderr", None)
    monkeypatch.setattr(sys, "stdout", None)
    pd.testing.assert_frame_equal(bs.glm(FRAME, response="y", progress=progress).inclusion, expected)
