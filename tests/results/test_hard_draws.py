"""The chain's bound on its work, and rare terms beside gaps."""

import numpy as np
import pandas as pd
import pytest
from results.made_up import fit_of
from scipy import special

import bayesift as bs
from bayesift.inference.coefficients import exact, markov


def clustered_levels(family, n=240, levels=66):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.standard_normal(n), "site": rng.integers(0, 8, n)})
    frame["ward"] = [f"w{number}" for number in rng.permutation(n) % levels]
    eta = 0.8 * frame.x + 0.5 * rng.standard_normal(8)[frame.site]
    if family == "binomial":
        return frame.assign(y=1 * (rng.random(n) < special.expit(eta)))
    failure, censoring = rng.exponential(np.exp(-eta)), rng.exponential(1.5, n)
    return frame.assign(time=np.minimum(failure, censoring), y=1 * (failure < censoring))


@pytest.mark.parametrize("family", ["cox", "binomial"])
def test_a_chain_keeps_to_its_allowance(family, monkeypatch):
    spent, run = [], markov._run

    def counted(chain, positions, *given):
        run(chain, positions, *given)
        spent.append(chain.line_passes / (chain.allowance * len(positions)))

    monkeypatch.setattr(markov, "_run", counted)
    monkeypatch.setattr(exact, "_SECONDS", 3.0)
    frame = clustered_levels(family)
    fit = fit_of(frame, family, terms="x + ward", cluster="site")
    assert np.isfinite(fit.predict(frame, "full")).all(axis=None)
    # The warm-up may add a quarter, and its estimate of a move's cost is rough.
    assert 0.5 < np.mean(spent) < 1.5


def test_a_rationed_chain_has_the_same_posterior(monkeypatch):
    frame = clustered_levels("binomial", levels=40).drop(columns="site")
    free = fit_of(frame, "binomial", terms="x + ward").predict(frame, "full")
    monkeypatch.setattr(exact, "_SECONDS", 0.0)
    errors = (fit_of(frame, "binomial", terms="x + ward").predict(frame, "full") - free).abs()
    assert 0 < errors["mean"].mean() < 0.01
    assert (errors.quantile(0.9) < 0.05).all()


def test_a_rare_term_beside_gaps_has_its_own_models_posterior():
    """With the gaps at their expected values, the strong column's effect leaks into its neighbour's."""
    rng, n = np.random.default_rng(0), 800
    strong = rng.standard_normal(n)
    frame = pd.DataFrame({"strong": strong, "rare": 0.8 * strong + 0.6 * rng.standard_normal(n)})
    frame = frame.assign(time=rng.exponential(np.exp(-2 * strong)), y=1)
    frame.loc[rng.random(n) < 0.5, "strong"] = np.nan
    prior = bs.Bernoulli({"strong": 0.5, "rare": 1e-9})
    fit = fit_of(frame, "cox", model_prior=prior, search=bs.Gibbs(sweeps=60))
    found, expected = (fit.coefficients(using).loc["rare"] for using in ("average", "full"))
    assert found.p_zero > 0.999
    np.testing.assert_allclose(found[["lower", "upper"]], expected[["lower", "upper"]], atol=0.4 * expected.sd)
