import os
import signal
import subprocess
import sys

import joblib
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from engine.tables import table

import bayesift as bs


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        yield client


def tasks_run(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


FRAME = table("binomial", n=200, p=8)
OPTIONS = {"response": "y", "costs": dict.fromkeys(FRAME, 0.2)}
WORK = {
    "blocks": lambda: bs.glm(FRAME, **OPTIONS).models,
    "chains": lambda: bs.glm(FRAME, response="y", search="gibbs").inclusion,
    "utility": lambda: bs.maximize_utility(FRAME, payoffs=bs.Payoffs(10, -20, -10, 1), splits=16, **OPTIONS).models,
}


@pytest.mark.parametrize("name", WORK)
def test_a_cluster_gives_the_same_answer(client, name):
    here, before = WORK[name](), tasks_run(client)
    with joblib.parallel_config(backend="dask"):
        there = WORK[name]()
    assert tasks_run(client) > before
    pd.testing.assert_frame_equal(here, there, check_exact=True)


def test_validation_folds_run_on_the_cluster(client):
    fit = bs.glm(FRAME, response="y")
    here, before = str(fit.validate(folds=3)), tasks_run(client)
    again = bs.glm(FRAME, response="y")
    with joblib.parallel_config(backend="dask"):
        assert str(again.validate(folds=3)) == here
    assert tasks_run(client) >= before + 3


@pytest.mark.long
def test_the_command_line_takes_a_scheduler(client, tmp_path):
    FRAME.to_csv(tmp_path / "table.csv", index=False)
    command = [sys.executable, "-m", "bayesift", "glm", tmp_path / "table.csv", "--response", "y", "--json"]
    here, before = subprocess.check_output(command), tasks_run(client)
    assert subprocess.check_output([*command, "--scheduler", client.scheduler.address]) == here
    assert tasks_run(client) > before


@pytest.mark.parametrize(("search", "p"), [("enumerate", 16), ("gibbs", 40)])
@pytest.mark.long
def test_losing_a_worker_changes_nothing(client, search, p):
    frame, killed = table("cox", n=300, p=p), []
    client.wait_for_workers(2)
    victim, before = min(client.run(os.getpid).values()), tasks_run(client)

    def kill_one(share, label):
        if not killed and tasks_run(client) > before:
            killed.append(share)
            os.kill(victim, signal.SIGKILL)

    with joblib.parallel_config(backend="dask"):
        there = bs.cox(frame, time="time", event="y", search=search, progress=kill_one)
    assert killed[0] < 0.9
    assert there.converged
    here = bs.cox(frame, time="time", event="y", search=search)
    pd.testing.assert_frame_equal(here.inclusion, there.inclusion, check_exact=True)
