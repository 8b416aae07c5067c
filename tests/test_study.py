import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import integrate

import bayesift as bs

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT))

from benchmarks.study import importance, methods, plan, runner, scenarios, tables  # noqa: E402


@pytest.fixture(scope="module")
def quick(tmp_path_factory):
    """What the command prints, and the folder of its results."""
    cache = tmp_path_factory.mktemp("study")
    command = [sys.executable, "-m", "benchmarks.study", "--quick", "--cache", str(cache)]
    return subprocess.check_output(command, cwd=ROOT, text=True, encoding="utf-8"), cache


@pytest.mark.long
def test_the_quick_study_finds_strong_signals_and_little_else(quick):
    printed, cache = quick
    tasks = plan.trials(plan.QUICK, 1)
    results = runner.run(tasks, cache, seconds=0)
    assert len(results) == len(tasks)
    frame = tables.trial_frame(results)
    strong = frame[frame["scenario"] == "strong"]
    assert strong.groupby("method")["true"].mean().min() >= 4.5
    assert strong["concordance"].min() > 0.75
    assert frame.loc[frame["method"] == "auto", "false"].mean() < 0.5
    assert "| 30 | strong, Cauchy AFT |" in printed
    assert "nan" not in printed


@pytest.mark.long
def test_laplace_is_close_with_20_events(quick):
    results = pd.DataFrame(runner.run(plan.comparisons(quick=True), quick[1], seconds=0).values())
    assert results["events"].tolist() == [20, 20]
    assert results["plain_gap"].max() < 1e-4
    assert results[["moved", "references_gap"]].max(axis=None) < 0.02


def test_importance_sampling_against_quadrature_where_laplace_is_poor():
    x, time, event = np.array([[2.0], [1.0], [0.0], [-3.0]]), np.arange(4.0), np.array([1, 1, 0, 0])
    family, precision = importance.Cox(x, time, event), np.array([[0.3]])

    def density(b):
        risk = np.exp(b * x[:, 0])
        return risk[0] / risk.sum() * risk[1] / risk[1:].sum() * np.exp(-0.15 * b * b) * np.sqrt(0.3 / 2 / np.pi)

    laplace, sampled, error = importance.log_marginals(family, precision, [0], np.random.default_rng(0))
    exact = np.log(integrate.quad(density, -15, 15)[0])
    assert abs(sampled - exact) < 3 * error < abs(laplace - exact)


@pytest.mark.parametrize("censoring", scenarios.CENSORED)
def test_the_generator_makes_the_cox_model_that_it_claims(censoring):
    rows, _, beta = scenarios.Scenario(8, rho=0.8, censoring=censoring, n=20_000).draw(0)
    fit = bs.cox(scenarios.table(rows.x, time=rows.time, event=rows.event), time="time", event="event", max_size=1)
    np.testing.assert_allclose(fit.coefficients("full")["mean"], beta, atol=0.08)
    assert 1 - rows.event.mean() == pytest.approx(scenarios.CENSORED[censoring], abs=0.01)
    assert np.corrcoef(rows.x.T)[0, 2] == pytest.approx(0.64, abs=0.02)


def test_the_lassos_partial_likelihood_by_hand():
    rows = scenarios.Sample(np.log([[2.0], [1.0], [3.0]]), np.array([2.0, 3.0, 1.0]), np.array([True, False, True]))
    np.testing.assert_allclose(np.exp(methods.partial_likelihood(rows, np.array([[1.0, 0.0]]))), [1 / 3, 1 / 6])
