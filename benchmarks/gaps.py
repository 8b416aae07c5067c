"""Missing values: selection, coverage, Monte Carlo errors and speed.

    python benchmarks/gaps.py [selection coverage coverage_wide coverage_causes bends constants errors wide ...]

GAPS_REPLICATES sets how many tables each simulation draws. With GAPS_CACHE set to a folder, replicates are kept there,
so that a run that is stopped goes on where it left off. `large` needs the Python package SurvSet.
"""

import functools
import importlib.util
import os
import pickle
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from harness import SHARED, heading, main, ratio, row, run_r, timed
from scipy import special

import bayesift as bs
from bayesift.data.gaps import margins, products
from bayesift.search.gaps import copula

COX = {"time": "time", "event": "event", "progress": False}
REPLICATES = int(os.environ.get("GAPS_REPLICATES", 100))


def replicates(name, function, count=REPLICATES):
    """The function's value for each seed, as an array."""
    path = Path(os.environ["GAPS_CACHE"], f"{name}.pickle") if "GAPS_CACHE" in os.environ else None
    found = pickle.loads(path.read_bytes()) if path and path.exists() else []
    for seed in range(len(found), count):
        found.append(function(seed))
        if path:
            path.write_bytes(pickle.dumps(found))
    return np.array(found[:count], dtype=float)


def correlated(rng, n, p, rho=0.5):
    steps = np.arange(p)
    return rng.multivariate_normal(np.zeros(p), rho ** np.abs(steps[:, None] - steps), n, method="cholesky")


def with_follow_up(rng, x, score):
    time, censoring = rng.exponential(np.exp(-score)), rng.exponential(2.0, len(score))
    frame = pd.DataFrame(x).add_prefix("x")
    return frame.assign(time=np.minimum(time, censoring), event=(time <= censoring) * 1)


def expected_values(x, missing, covariance):
    """Each gap at its mean given the row's other cells."""
    filled = x.copy()
    for values, lacks in zip(filled, missing, strict=True):
        slopes = np.linalg.solve(covariance[np.ix_(~lacks, ~lacks)], covariance[np.ix_(~lacks, lacks)])
        values[lacks] = values[~lacks] @ slopes
    return filled


def selection():
    """Three true terms among ten, whose neighbours correlate at 0.6. Every other column is 35% missing."""
    beta, steps = np.array([0.5, 0, 0, -0.4, 0, 0, 0.3, 0, 0, 0]), np.arange(10)

    def one(seed):
        rng = np.random.default_rng(seed)
        x = correlated(rng, 300, 10, 0.6)
        whole, missing = with_follow_up(rng, x, x @ beta), np.zeros(x.shape, bool)
        missing[:, ::2] = rng.random((300, 5)) < 0.35
        gappy, told = whole.copy(), whole.copy()
        gappy.iloc[:, :10] = np.where(missing, np.nan, x)
        told.iloc[:, :10] = expected_values(x, missing, 0.6 ** np.abs(steps[:, None] - steps))
        fits = [bs.cox(table, **COX) for table in (whole, gappy, told, gappy.dropna())]
        fits.append(bs.cox(gappy, **COX, missing="median"))
        chances = np.array([fit.inclusion["probability"] for fit in fits])
        return ((chances - (beta != 0)) ** 2).sum(axis=1), (chances[:, beta == 0] > 0.5).sum(axis=1)

    found = replicates("selection", one)
    (error, false), errors = found.mean(axis=0), found[:, 0]
    heading("Table", "Squared error of the probabilities", "Against complete data", "Its SE", "False positives")
    for k, name in enumerate(["Complete", '`"impute"`', "Means under the true correlations", '`"drop"`', '`"median"`']):
        against = error[k] / error[0]
        row(
            name,
            error[k],
            against,
            np.std(errors[:, k] - against * errors[:, 0]) / error[0] / len(found) ** 0.5,
            false[k],
        )


def strong_effect(seed, kind, n=300):
    """A log hazard ratio of 1 for a column that lacks half its values, mostly where there was no early event."""
    rng = np.random.default_rng(seed)
    x = correlated(rng, n, 3)
    x[:, 0] = {"normal": x[:, 0], "skewed": np.exp(0.7 * x[:, 0]), "yes/no": x[:, 0] > 0.3}[kind]
    frame = with_follow_up(rng, x, x[:, 0] - x[:, 0].mean() + 0.5 * x[:, 1])
    early = (frame["event"] == 1) & (frame["time"] < frame["time"].median())
    return frame.assign(x0=frame["x0"].mask(rng.random(n) < special.expit(0.6 - 1.7 * early)))


def strong_effect_among_many(seed, by_outcome, n=400, p=150):
    """The same effect among 150 columns that share five factors and resemble their neighbours. All lack 5% besides."""
    rng = np.random.default_rng([seed, 1])
    x = rng.standard_normal((n, 5)) @ rng.normal(0, 0.25, (5, p)) + 0.83 * correlated(rng, n, p)
    frame = with_follow_up(rng, x, x[:, 0] + 0.5 * x[:, 1])
    early = (frame["event"] == 1) & (frame["time"] < frame["time"].median())
    frame["x0"] = frame["x0"].mask(rng.random(n) < (special.expit(0.6 - 1.7 * early) if by_outcome else 0.4))
    return frame.mask((rng.random(frame.shape) < 0.05) & frame.columns.str.startswith("x"))


def strong_effect_on_two_causes(seed, on_other, n=600):
    """The column also acts on a competing cause, and is mostly missing in those whom that cause took early."""
    rng = np.random.default_rng([seed, 2])
    x = correlated(rng, n, 3)
    ends = rng.exponential(np.exp([np.full(n, 0.7), -x[:, 0] - 0.5 * x[:, 1], -on_other * x[:, 0]]))
    frame = pd.DataFrame(x).add_prefix("x").assign(time=ends.min(axis=0), event=ends.argmin(axis=0))
    early = (frame["event"] == 2) & (frame["time"] < frame["time"].quantile(0.75))
    return frame.assign(x0=frame["x0"].mask(rng.random(n) < np.where(early, 0.85, 0.3)))


def _coverage(tables):
    """`tables` has, by name, a function from a seed to a table."""
    heading("Table", "Replicates", "Mean estimate of 1", "95% intervals that cover", "The same for a second column")
    for name, table_of in tables.items():

        def one(seed, table_of=table_of):
            frame = table_of(seed)
            fit = bs.cox(frame, **COX, event_value=1, competing=set(frame["event"]) - {0, 1}, search=bs.Auto(sweeps=64))
            table = fit.coefficients(terms=["x0", "x1"])
            return table["mean"].iloc[0], *((table["lower"] < [1, 0.5]) & (table["upper"] > [1, 0.5]))

        row(name, REPLICATES, *replicates(f"coverage-{name.replace('/', '-')}", one).mean(axis=0))


def coverage():
    _coverage({kind: functools.partial(strong_effect, kind=kind) for kind in ("normal", "skewed", "yes/no")})


def coverage_wide():
    patterns = {"wide, at random": False, "wide, by the outcome": True}
    _coverage({name: functools.partial(strong_effect_among_many, by_outcome=own) for name, own in patterns.items()})


def coverage_causes():
    effects = {"causes, same sign": 1.0, "causes, opposite signs": -1.0}
    _coverage({name: functools.partial(strong_effect_on_two_causes, on_other=own) for name, own in effects.items()})


def bending(seed, shape, n=600):
    """Only x matters. It bends with a, or follows a's product with b, and is mostly missing on one side."""
    rng = np.random.default_rng([seed, 3])
    a, b, c = rng.standard_normal(n), rng.integers(0, 2, n), rng.standard_normal(n)
    shapes = {
        "a × yes/no": (a * (2 * b - 1), 0.1 + 0.7 * b),
        "a × number": (a * c, special.expit(2 * c)),
        "U": (a**2 - 1, special.expit(2 * a)),
        "wave": (1.3 * np.sin(2 * a), special.expit(2 * a)),
    }
    mean, lacks = shapes[shape]
    x = mean + 0.5 * rng.standard_normal(n)
    whole = pd.DataFrame({"x": x, "a": a, "b": b, "c": c, "y": rng.binomial(1, special.expit(x))})
    return whole, whole.assign(x=whole["x"].mask(rng.random(n) < lacks))


def bends():
    heading(
        "Shape", "Replicates", "Complete: a is above a half", "With gaps", "Mean probability of a, complete", "Gaps"
    )
    for shape in ("a × yes/no", "a × number", "U", "wave"):

        def one(seed, shape=shape):
            options = {"response": "y", "progress": False, "search": bs.Auto(tolerance=0.03)}
            return [bs.glm(table, **options).inclusion["probability"]["a"] for table in bending(seed, shape)]

        found = replicates(f"bends-{shape.replace('/', '-')}", one)
        row(shape, REPLICATES, *(found > 0.5).mean(axis=0), *found.mean(axis=0))


def constants():
    """The most that any probability moves when a constant of the copula is halved or doubled."""
    lung, hepatitis = (_clinical()[name] for name in ("lung", "hepatitis"))
    bent = functools.partial(bs.glm, bending(0, "U")[1], response="y", progress=False)
    usual_ridge = margins.shrinkage
    changes = {
        "Another seed": (copula, "_COMMON", [copula._COMMON]),
        "Ridge": (margins, "shrinkage", [lambda k, n, by=by: by * usual_ridge(k, n) for by in (0.5, 2)]),
        "Common value": (copula, "_COMMON", [copula._COMMON * by for by in (0.5, 2)]),
        "Own scale": (copula, "_CLEARLY_LESS", [0.8, 0.95]),
        **{
            name: (products, name, [getattr(products, name) * by for by in (0.5, 2)])
            for name in ("_CHANCE", "_LEAST_WORTH", "_REACH")
        },
    }
    usual = {analyse: analyse(seed=1).inclusion["probability"] for analyse in (lung, hepatitis, bent)}
    heading("Constant", "lung", "hepatitis", "U")
    for label, (module, name, values) in changes.items():
        moves = []
        for value in values:
            with mock.patch.object(module, name, value):
                moves.append([(analyse().inclusion["probability"] - usual[analyse]).abs().max() for analyse in usual])
        row(label, *np.max(moves, axis=0))


def smcfcs():
    """The full model's coefficient and standard deviation for the column with gaps, on 1,000 rows."""
    heading("Column", "bayesift", "SD", "smcfcs", "SE")
    for kind, method in (("normal", "norm"), ("yes/no", "logreg")):
        frame = strong_effect(0, kind, 1000)
        ours = bs.cox(frame, **COX, always=["x0", "x1", "x2"]).coefficients("full").loc["x0"]
        code = f"""library(survival); set.seed(1); model <- "Surv(time, event) ~ x0 + x1 + x2"
            invisible(capture.output(made <- smcfcs(d, "coxph", model, c("{method}", "", "", "", ""), m = 20)))
            fits <- lapply(made$impDatasets, function(one) coxph(as.formula(model), one))
            b <- sapply(fits, function(fit) coef(fit)[1]); v <- sapply(fits, function(fit) vcov(fit)[1, 1])
            c(mean(b), sqrt(mean(v) + 1.05 * var(b)))"""
        row(kind, ours["mean"], ours["sd"], *(run_r(code, frame, "smcfcs") or (None, None)))


def _clinical():
    lung, pbc = (pd.read_csv(SHARED / f"data/survival/{name}.csv") for name in ("lung", "pbc"))
    hepatitis = pd.read_csv(SHARED / "data/costs/hepatitis.csv")
    pbc = pbc.assign(event=(pbc.pop("status") == 2) * 1)
    return {
        "lung": lambda **options: bs.cox(lung, time="time", event="status", event_value=2, progress=False, **options),
        "hepatitis": lambda **options: bs.glm(hepatitis, response="died", progress=False, **options),
        "pbc": lambda **options: bs.cox(pbc, **COX, **options),
    }


def errors():
    """How often a seed's estimate is within two of its stated errors of the mean over all seeds."""
    heading("Table", "Seeds", "Within two errors", "Spread over stated error")
    for name, analyse in _clinical().items():
        found = replicates(f"errors-{name}", lambda seed, f=analyse: f(seed=seed).inclusion, max(REPLICATES // 10, 4))
        estimate, error = found.transpose(2, 0, 1)
        z = (estimate - estimate.mean(axis=0)) / error / np.sqrt(1 - 1 / len(found))
        row(name, len(found), float(np.mean(np.abs(z) < 2)), float(np.sqrt(np.mean(z**2))))


def wide():
    """Three true terms among 300, with a tenth of all cells missing."""
    beta = np.zeros(300)
    beta[[0, 100, 200]] = 0.6

    def one(seed):
        rng = np.random.default_rng(seed)
        x = rng.standard_normal((400, 5)) @ rng.normal(0, 0.35, (5, 300)) + 0.7 * rng.standard_normal((400, 300))
        whole = with_follow_up(rng, x, x @ beta).drop(columns="x299").assign(x299=x[:, 299])
        gappy = whole.mask((rng.random(whole.shape) < 0.1) & whole.columns.str.startswith("x"))
        options = COX | {"evidence": "conventional", "model_prior": bs.Sparse(3), "search": bs.Auto(tolerance=0.05)}
        chances = np.array([bs.cox(table, **options).inclusion["probability"] for table in (whole, gappy)])
        return chances[:, beta != 0].mean(axis=1), (chances[:, beta == 0] > 0.5).sum(axis=1)

    found = replicates("wide", one, max(REPLICATES // 10, 2)).mean(axis=0)
    heading("Table", "Mean probability of the true terms", "False positives")
    for name, figures in zip(["Complete", "Filled once"], found.T, strict=True):
        row(name, *figures)


def utility():
    """A rule is chosen with a third of two tests missing, and judged on new cases that have the same gaps."""
    costs, payoffs = dict.fromkeys([f"x{j}" for j in range(6)], 0.3), bs.Payoffs(0, -30, -30, 0)

    def cases(rng, n):
        x = correlated(rng, n, 6)
        whole = pd.DataFrame(x).add_prefix("x").assign(y=rng.binomial(1, special.expit(x @ [1.2, 0, 0.8, 0, 0.6, 0])))
        return whole, whole.assign(**{name: whole[name].mask(rng.random(n) < 1 / 3) for name in ("x0", "x2")})

    def one(seed):
        rng = np.random.default_rng(seed)
        tables, (_, new) = cases(rng, 600), cases(rng, 20_000)
        rules = [bs.maximize_utility(t, response="y", costs=costs, payoffs=payoffs, progress=False) for t in tables]
        return [-30 * np.mean(rule.predict(new)["call"] != new["y"]) - rule.cost for rule in rules]

    heading("Utility per new case: chosen on complete data", "Chosen on the data with gaps")
    row(*replicates("utility", one, max(REPLICATES // 5, 2)).mean(axis=0))


def speed():
    heading("Table", "Seconds", "Converged")
    for name, analyse in _clinical().items():
        analyse(search=bs.Auto(sweeps=2))
        seconds, fit = timed(analyse)
        row(name, seconds, fit.converged)


def large():
    if not importlib.util.find_spec("SurvSet"):
        return
    from SurvSet.data import SurvLoader

    frame = SurvLoader().load_dataset("support2")["df"].drop(columns="pid")
    _clinical()["lung"](search=bs.Auto(sweeps=2))
    heading("support2, by seed", "Seconds", "Converged", "Largest error")
    for seed in range(max(REPLICATES // 25, 1)):
        seconds, fit = timed(functools.partial(bs.cox, frame, **COX, seed=seed), 1)
        row(seed, seconds, fit.converged, fit.search.largest_error)


def rival():
    """mice with 20 imputations, and bas.glm on each. It enumerates Pima's 128 models, and samples the others'."""
    hepatitis, cleveland = (pd.read_csv(SHARED / f"data/costs/{name}.csv") for name in ("hepatitis", "cleveland"))
    pima = bs.datasets.pima()
    pima = pima.assign(
        **{name: pima[name].mask(np.arange(len(pima)) % 5 == k) for k, name in enumerate(["bp", "skin"])}
    )
    tables = {"hepatitis": (hepatitis, "died"), "cleveland": (cleveland, "disease"), "Pima": (pima, pima.columns[-1])}
    heading("Table", "mice and bas.glm, seconds", "bayesift", "Ratio")
    for name, (frame, response) in tables.items():
        method = 'method = "deterministic"' if name == "Pima" else 'method = "MCMC", MCMC.iterations = 10000'
        code = f"""library(BAS); d[d == ""] <- NA; d <- droplevels(d)
            seconds({{made <- mice(d, m = 20, printFlag = FALSE, seed = 1)
            for (k in 1:20) bas.glm({response} ~ ., data = complete(made, k), family = binomial(), {method},
                betaprior = g.prior(nrow(d)), modelprior = beta.binomial(1, 1))}})"""
        analyse = functools.partial(bs.glm, frame, response=response, progress=False)
        analyse(search=bs.Auto(sweeps=2))
        theirs, (ours, _) = run_r(code, frame, "mice"), timed(analyse)
        row(name, theirs, ours, ratio(theirs, ours))


if __name__ == "__main__":
    main(
        selection,
        coverage,
        coverage_wide,
        coverage_causes,
        bends,
        constants,
        errors,
        wide,
        utility,
        smcfcs,
        speed,
        large,
        rival,
    )
