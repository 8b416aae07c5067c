"""The sparse products for a factor with many levels give what the dense ones do."""

import numpy as np
import pytest
from engine.tables import each_mode, run, table

from bayesift.families import indicators
from bayesift.inference.coefficients.density import density_of, gradients

CASES = [
    ("cox", {}),
    ("cox", {"strata": "site", "entry": "entry", "weights": "w"}),
    ("cox", {"varying": ["x0"]}),
    ("cox", {"varying": ["x0"], "strata": "site", "entry": "entry", "weights": "w"}),
    ("cox", {"cluster": "group"}),
    ("binomial", {}),
    ("binomial", {"cluster": "group", "weights": "w"}),
    ("binomial", {"matched": "group"}),
    ("gaussian", {"cluster": "group"}),
    ("poisson", {}),
]


def with_many_levels(family):
    frame, rng = table(family, n=803), np.random.default_rng(1)
    frame = frame.assign(g=rng.integers(0, 70, 803), site=rng.integers(0, 3, 803), w=rng.integers(1, 4, 803))
    return frame.assign(group=np.argsort(np.argsort(frame.x0 + rng.normal(size=803))) // 8)


@pytest.mark.parametrize(("family", "options"), CASES)
def test_sparse_and_dense_fits_agree(family, options, monkeypatch):
    frame = with_many_levels(family)
    if "entry" in options:
        frame["entry"] = frame["time"] * np.random.default_rng(2).random(len(frame)) / 2
        frame.loc[frame["site"] == 2, "y"] = 0
    slopes = []

    def fitted():
        problem = run(frame, family, terms="x0 + C(g) + x2", max_size=1, **options).problem
        mode = problem.posterior_of((0, 1, 2)).fitted
        slopes.append(gradients(density_of(problem.scorer, mode), np.zeros(1, np.int64), mode.beta / 2))
        return (
            problem.family.likelihood.has_indicators,
            problem.log_bayes_factor((0, 1, 2)),
            each_mode(problem, (0, 1, 2)),
        )

    is_sparse, sparse_score, (sparse,) = fitted()
    monkeypatch.setattr(indicators, "find", lambda study: np.zeros(0, dtype=np.int64))
    still_sparse, dense_score, (dense,) = fitted()
    assert (is_sparse, still_sparse) == (True, False)
    np.testing.assert_allclose(*slopes, atol=1e-3)
    assert sparse_score == pytest.approx(dense_score, abs=1e-6)
    np.testing.assert_allclose(sparse.mean, dense.mean, atol=1e-6)
    np.testing.assert_allclose(sparse.covariance, dense.covariance, atol=1e-6)


@pytest.mark.parametrize("column", ["x0", "g"])
def test_sparse_and_dense_fits_agree_with_gaps(column, monkeypatch):
    frame = with_many_levels("binomial")
    frame[column] = frame[column].mask(np.arange(len(frame)) % 20 == 0)
    sparse = run(frame, "binomial", terms="x0 + x2", always=["C(g)"]).found.inclusion
    monkeypatch.setattr(indicators, "find", lambda study: np.zeros(0, dtype=np.int64))
    assert run(frame, "binomial", terms="x0 + x2", always=["C(g)"]).found.inclusion == pytest.approx(sparse, abs=0.03)


def test_condensed_gaussian_rows_have_no_indicators():
    frame = table("gaussian", n=400).assign(g=np.arange(400) % 70)
    problem = run(frame, "gaussian", terms="x0 + C(g)", evidence="bic", max_size=1).problem
    assert not problem.family.likelihood.has_indicators
    x = np.column_stack([np.ones(400), problem.study.x.T])
    np.testing.assert_allclose(each_mode(problem, (0, 1))[0].mean[1:], np.linalg.lstsq(x, frame["y"])[0][1:], atol=1e-6)
