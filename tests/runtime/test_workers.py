import sys
import threading
from concurrent.futures import ThreadPoolExecutor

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


def test_one_search_does_not_keep_another_waiting():
    frame, begun, released = table("binomial"), threading.Event(), threading.Event()
    bs.glm(frame, response="y", progress=False)

    def hold(share, label):
        begun.set()
        assert released.wait(30)

    with ThreadPoolExecutor(1) as pool:
        held = pool.submit(bs.glm, frame, response="y", progress=hold)
        assert begun.wait(30)
        free = bs.glm(frame, response="y", progress=False)
        released.set()
        pd.testing.assert_frame_equal(held.result().inclusion, free.inclusion)
