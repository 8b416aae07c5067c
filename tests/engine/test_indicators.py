"""The sparse products for a factor with many levels give what the dense ones do."""

import numpy as np
import pytest
from engine.tables import run, table

from bayesift.families import indicators
from bayesift.scores.density import density_of, gradients


@pytest.mark.parametrize(
    ("family", "options"),
    [("cox", {}), ("cox", {"strata": "site", "entry": "entry", "weights": "w"}), ("binomial", {}), ("poisson", {})],
)
def test_sparse_and_dense_fits_agree(family, options, monkeypatch):
    frame, rng = table(family, n=1503), np.random.default_rng(1)
    frame = frame.assign(g=rng.integers(0, 70, 1503), site=rng.integers(0, 3, 1503), w=rng.integers(1, 4, 1503))
    if options:
        frame["entry"] = frame["time"] * rng.random(1503) / 2
        frame.loc[frame["site"] == 2, "y"] = 0

    slopes = []

    def fitted():
        problem = run(frame, family, terms="x0 + C(g) + x2", max_size=1, **options).problem
        mode = problem.posterior_of((0, 1, 2)).fitted
        slopes.append(gradients(density_of(problem.scorer, mode), np.zeros(1, np.int64), mode.beta / 2))
        return problem.family.likelihood.has_indicators, problem.log_bayes_factor((0, 1, 2)), problem.modes((0, 1, 2))

    is_sparse, sparse_score, (sparse,) = fitted()
    monkeypatch.setattr(indicators, "find", lambda study: {})
    still_sparse, dense_score, (dense,) = fitted()
    assert (is_sparse, still_sparse) == (True, False)
    np.testing.assert_allclose(*slopes, atol=1e-3)
    assert sparse_score == pytest.approx(dense_score, abs=1e-6)
    np.testing.assert_allclose(sparse.mean, dense.mean, atol=1e-6)
    np.testing.assert_allclose(sparse.covariance, dense.covariance, atol=1e-6)


def test_condensed_gaussian_rows_have_no_indicators():
    frame = table("gaussian", n=400).assign(g=np.arange(400) % 70)
    problem = run(frame, "gaussian", terms="x0 + C(g)", evidence="bic", max_size=1).problem
    assert not problem.family.likelihood.has_indicators
    x = np.column_stack([np.ones(400), problem.study.x.T])
    np.testing.assert_allclose(problem.modes((0, 1))[0].mean[1:], np.linalg.lstsq(x, frame["y"])[0][1:], atol=1e-6)
