"""The definitions, written as plainly and slowly as possible, for the kernels to be checked against."""

import numpy as np
from scipy import optimize, special


class Cox:
    flat = 0

    def __init__(self, time, event, entry=None, stratum=None, efron=True):
        self.time, self.event, self.efron = np.asarray(time, float), np.asarray(event, bool), efron
        self.entry = np.full(len(time), -1.0) if entry is None else np.asarray(entry, float)
        self.stratum = np.zeros(len(time)) if stratum is None else np.asarray(stratum)

    def risk_sets(self):
        for s, t in sorted(set(zip(self.stratum[self.event], self.time[self.event], strict=True))):
            here = self.stratum == s
            yield s, t, here & (self.entry < t) & (t <= self.time), here & (self.time == t) & self.event

    def derivatives(self, x, beta):
        eta = x @ beta
        value, gradient, information = eta[self.event].sum(), x[self.event].sum(0), np.zeros((len(beta),) * 2)
        for _, _, at_risk, dying in self.risk_sets():
            for r in range(dying.sum()):
                w = np.exp(eta) * (at_risk - dying * r / dying.sum() * self.efron)
                mean = w @ x / w.sum()
                value, gradient = value - np.log(w.sum()), gradient - mean
                information += (x - mean).T * w @ (x - mean) / w.sum()
        return value, gradient, information

    def weights(self, censor_time=None, hazard=None):
        steps = [(s, t, dying.sum() / at_risk.sum()) for s, t, at_risk, dying in self.risk_sets()]
        hazard = hazard or (lambda stratum, c: sum(h for s, t, h in steps if s == stratum and t <= c))
        weights = []
        for i, s in enumerate(self.stratum):
            here, chances, left = self.stratum == s, {}, 1.0
            if self.event[i] and censor_time is None:
                for t in np.unique(self.time[here & (self.time >= self.time[i])]):
                    leaving = here & (self.time == t)
                    open_to = (here & (self.entry < t) & (t <= self.time)).sum() - (leaving & self.event).sum()
                    chances[t] = left * (leaving & ~self.event).sum() / max(open_to, 1)
                    left -= chances[t]
                chances[t] += left
            else:
                chances[censor_time[i] if self.event[i] else self.time[i]] = 1.0
            h = np.array([hazard(s, c) - hazard(s, self.entry[i]) for c in chances])
            weights.append(list(chances.values()) @ (1 - np.exp(-h) + h * np.exp(-h)))
        return np.array(weights)

    def prior(self, x):
        w, x = self.weights(), x.copy()
        for s in np.unique(self.stratum[w > 0]):
            x[self.stratum == s] -= np.average(x[self.stratum == s], axis=0, weights=w[self.stratum == s])
        return x.T * w @ x / w.sum()


class Glm:
    """The first column of x is the intercept's."""

    flat = 1

    def __init__(self, family, y, trials=1.0, offset=0.0):
        self.family, self.y, self.trials, self.offset = family, np.asarray(y, float), trials, offset
        self.n = float(np.sum(trials * np.ones(len(y))))

    def parts(self, eta):
        """The log likelihood, and each row's residual, observed weight and expected weight."""
        y, mu = self.y, np.exp(eta)
        if self.family == "poisson":
            return (y * eta - mu).sum(), y - mu, mu, mu
        if self.family == "binomial":
            p = special.expit(eta)
            w = self.trials * p * (1 - p)
            return (y * eta - self.trials * np.logaddexp(0, eta)).sum(), y - self.trials * p, w, w

        def slope(t):
            return (special.digamma(y + t) - special.digamma(t) - np.log1p(mu / t) + (mu - y) / (mu + t)).sum()

        t = optimize.brentq(slope, 1e-3, 1e4, xtol=1e-13)
        value = special.gammaln(y + t) - special.gammaln(t) + t * np.log(t) + y * eta - (y + t) * np.log(mu + t)
        return value.sum(), t * (y - mu) / (mu + t), (y + t) * t * mu / (mu + t) ** 2, mu * t / (mu + t)

    def derivatives(self, x, beta):
        value, residual, weight, _ = self.parts(x @ beta + self.offset)
        return value, residual @ x, x.T * weight @ x

    def prior(self, x):
        v = self.parts(mode(self, x[:, :1], np.zeros((1, 1)))[0] + self.offset + np.zeros(len(x)))[3]
        x = x - v @ x / v.sum()
        return x.T * v @ x / self.n


def mode(family, x, precision):
    """The mode, the penalised log likelihood there, and the curvature."""
    beta = np.zeros(x.shape[1])
    for _ in range(300):
        value, gradient, information = family.derivatives(x, beta)
        step = np.linalg.solve(information + precision, gradient - precision @ beta)
        if np.abs(x @ step).max(initial=0) < 1e-7:
            return beta, value - beta @ precision @ beta / 2, information + precision
        beta = beta + step / max(1.0, np.abs(x @ step).max() / 2)
    raise AssertionError("the twin did not converge")


def laplace(family, x, g=1.0, prior=None):
    precision = (family.prior(x) if prior is None else prior) / g
    _, value, curvature = mode(family, x, precision)
    proper = precision[family.flat :, family.flat :]
    return value + np.linalg.slogdet(proper)[1] / 2 - np.linalg.slogdet(curvature)[1] / 2


def robust(log_evidence, n, k):
    """Brute-force quadrature over log g."""
    lowest = np.log((1 + n) / (n * (k + 1)) - 1 / n)
    points, masses = np.polynomial.legendre.leggauss(8)
    edges = lowest + np.array([0, 0.5, 1, 2, 3, 4.5, 7, 11, 18])
    t = (edges[:-1, None] + np.diff(edges)[:, None] * (points + 1) / 2).ravel()
    density = 0.5 * np.sqrt((1 + n) / (n * (k + 1))) * (np.exp(t) + 1 / n) ** -1.5 * np.exp(t)
    weights = (np.diff(edges)[:, None] * masses / 2).ravel() * density
    return special.logsumexp([log_evidence(g) for g in np.exp(t)], b=weights)


def pimom(family, x, tau=0.25, r=1):
    f = family.flat
    x = np.hstack([x[:, :f], x[:, f:] / x[:, f:].std(axis=0, ddof=1)])
    beta = mode(family, x, family.prior(x))[0]
    beta[f:] += 0.2 * np.sign(beta[f:])
    for _ in range(200):
        b, (value, gradient, information) = beta[f:], family.derivatives(x, beta)
        gradient[f:] += 2 * tau / b**3 - (r + 1) / b
        information[f:, f:] += np.diag(6 * tau / b**4 - (r + 1) / b**2)
        step = np.linalg.solve(information, gradient)
        if np.abs(step).max() < 1e-10:
            break
        beta = beta + step / max(1, 3 * np.abs(step[f:] / b).max(initial=0))
    prior = r / 2 * np.log(tau) - special.gammaln(r / 2) - (r + 1) * np.log(np.abs(b)) - tau / b**2
    return value + (prior + np.log(2 * np.pi) / 2).sum() - np.linalg.slogdet(information)[1] / 2
