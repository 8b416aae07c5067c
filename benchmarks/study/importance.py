"""Marginal likelihoods under the conventional prior by importance sampling. It shares no code with the engine."""

import numpy as np
from scipy import special

DRAWS, DF = 2000, 10


class Cox:
    """With Breslow's treatment of ties."""

    flat = 0

    def __init__(self, x, time, event):
        order = np.argsort(-time)
        self.x, self.time, self.event = x[order], time[order], event[order].astype(bool)
        self.at_risk = self.time >= self.time[self.event, None]

    def precision(self):
        times = np.unique(self.time)
        here = self.time == times[:, None]
        at_risk, deaths = (self.time >= times[:, None]).sum(axis=1), (here & self.event).sum(axis=1)
        hazard = np.cumsum(deaths / at_risk)
        if_censored = 1 - np.exp(-hazard) + hazard * np.exp(-hazard)
        leaving = (here & ~self.event).sum(axis=1) / np.maximum(at_risk - deaths, 1)
        expected = if_censored.copy()
        for t in reversed(range(len(times) - 1)):
            expected[t] = leaving[t] * if_censored[t] + (1 - leaving[t]) * expected[t + 1]
        weights = np.where(self.event, expected @ here, if_censored @ here)
        return np.cov(self.x.T, aweights=weights, ddof=0)

    def log_likelihood(self, eta):
        """For each column of eta."""
        totals = np.cumsum(np.exp(eta), axis=0)[self.at_risk.sum(axis=1) - 1]
        return (eta[self.event] - np.log(totals)).sum(axis=0)

    def derivatives(self, x, eta):
        shares = self.at_risk * np.exp(eta)
        shares /= shares.sum(axis=1, keepdims=True)
        means = shares @ x
        return (x[self.event] - means).sum(axis=0), x.T * shares.sum(axis=0) @ x - means.T @ means


class Logistic:
    flat = 1

    def __init__(self, x, event):
        self.x, self.y = np.column_stack([np.ones(len(x)), x]), event * 1.0

    def precision(self):
        return self.y.var() * np.cov(self.x.T, ddof=0)

    def log_likelihood(self, eta):
        return self.y @ eta - np.log1p(np.exp(eta)).sum(axis=0)

    def derivatives(self, x, eta):
        mean = special.expit(eta)
        return (self.y - mean) @ x, x.T * (mean * (1 - mean)) @ x


def log_marginals(family, precision, terms, rng):
    """Laplace's approximation, the sampled value, and the latter's standard error."""
    columns = [*range(family.flat), *(family.flat + term for term in terms)]
    x, prior, k = family.x[:, columns], precision[np.ix_(columns, columns)], len(columns)
    constant = np.linalg.slogdet(prior[family.flat :, family.flat :] / (2 * np.pi))[1] / 2

    def log_density(beta):
        return family.log_likelihood(x @ beta) - (beta * (prior @ beta)).sum(axis=0) / 2 + constant

    mode, step = np.zeros(k), np.ones(1)
    while np.abs(step).max(initial=0) > 1e-8:
        gradient, information = family.derivatives(x, x @ mode)
        step = np.linalg.solve(information + prior, gradient - prior @ mode)
        mode += step / max(1, np.abs(x @ step).max() / 3)
    spread = np.linalg.cholesky(np.linalg.inv(information + prior))
    volume = np.log(np.diag(spread)).sum()
    # Mirrored draws from a t distribution, whose tails are heavier than the posterior's.
    t = rng.standard_normal((k, DRAWS // 2)) * np.sqrt(DF / rng.chisquare(DF, DRAWS // 2))
    proposal = special.gammaln((DF + k) / 2) - special.gammaln(DF / 2) - k / 2 * np.log(DF * np.pi) - volume
    proposal -= (DF + k) / 2 * np.log1p((t**2).sum(axis=0) / DF)
    laplace = log_density(mode[:, None])[0] + k / 2 * np.log(2 * np.pi) + volume
    pairs = np.mean([np.exp(log_density(mode[:, None] + s * spread @ t) - proposal - laplace) for s in (1, -1)], axis=0)
    return laplace, laplace + np.log(pairs.mean()), pairs.std() / pairs.mean() / np.sqrt(len(pairs))
