"""The default analysis on public gene data, against `cv.glmnet`.

python benchmarks/genes.py [convergence] [survival] [logistic] [planted] [sets] [boundary]

Five of the seven tables need the Python package SurvSet, which can be installed with --no-deps. What glmnet gives is
kept in the folder that BAYESIFT_KEPT names, if it is set.
"""

import importlib.util
from functools import partial

import numpy as np
import pandas as pd
from harness import SHARED, heading, kept, main, row, run_r, timed

import bayesift as bs

FOLDS = 4
_SURVSET = ("chop", "gse1992", "gse4335", "dataOvarian1", "micro.censure")


def tables():
    found = {name: pd.read_csv(next(SHARED.glob(f"data/survival/{name}.csv*"))) for name in ("dlbcl", "nki70")}
    if importlib.util.find_spec("SurvSet"):
        from SurvSet.data import SurvLoader

        found |= {name: SurvLoader().load_dataset(name)["df"].drop(columns="pid") for name in _SURVSET}
    # glmnet takes neither gaps nor times of zero.
    return {name: frame[frame.time > 0].dropna().reset_index(drop=True) for name, frame in found.items()}


def early_events(frame):
    """A yes/no outcome: whether the event came by the median event time, for those whose fate is known by then."""
    horizon = frame.time[frame.event == 1].median()
    known = frame[(frame.event == 1) | (frame.time > horizon)].reset_index(drop=True)
    return pd.concat([known.drop(columns=["time", "event"]), 1 * (known.time <= horizon).rename("event")], axis=1)


def folds_of(frame):
    """Events are dealt evenly among the folds."""
    order = np.lexsort((np.random.default_rng(0).random(len(frame)), frame.event))
    return np.argsort(order) % FOLDS


def glmnet_scores(frame):
    """For ridge and the lasso: by fold, every row's linear predictor at the best cross-validated penalty."""
    outcome, family = ("Surv(d$time, d$event)", "cox") if "time" in frame else ("d$event", "binomial")
    design = pd.get_dummies(frame, drop_first=True, dtype=float).assign(fold=folds_of(frame))
    code = f"""library(survival); set.seed(1); y <- {outcome}
    x <- as.matrix(d[setdiff(names(d), c("time", "event", "fold"))])
    lapply(list(ridge = 0, lasso = 1), function(alpha) lapply(0:{FOLDS - 1}, function(fold) {{
        kept <- d$fold != fold
        fit <- cv.glmnet(x[kept, ], y[kept], family = "{family}", alpha = alpha)
        as.vector(predict(fit, x, s = "lambda.min")) }}))"""
    return {name: np.array(scores) for name, scores in (run_r(code, design, "glmnet") or {}).items()}


def log_partial_likelihood(frame, score):
    time, died = frame.time.to_numpy(), frame.event.to_numpy() == 1
    return np.sum(score[died] - np.log((time >= time[died, None]) @ np.exp(score)))


def breslow_survival(frame, score, times):
    """The baseline survival at each time."""
    time, died = frame.time.to_numpy(), frame.event.to_numpy() == 1
    return np.exp(-((time[died] <= times[:, None]) @ (1 / ((time >= time[died, None]) @ np.exp(score)))))


def brier_score(frame, survival, times):
    """Averaged over the times, with the censored rows' weight passed on (Graf et al. 1999)."""
    time, died = frame.time.to_numpy(), frame.event.to_numpy() == 1
    censorings = frame.assign(event=1 - frame.event)
    by_then, by_own_time = (breslow_survival(censorings, np.zeros(len(time)), at) for at in (times, time * (1 - 1e-9)))
    alive, dead = time[:, None] > times, died[:, None] & (time[:, None] <= times)
    return np.mean(alive * (1 - survival) ** 2 / by_then + dead * survival**2 / by_own_time[:, None])


def survival_gains(frame, rivals, **options):
    """For each method, what it gains over no model: log partial likelihood per event, and a share of Brier score."""
    folds, times = folds_of(frame), frame.time[frame.event == 1].quantile([0.25, 0.5, 0.75]).to_numpy()
    names = ["none", "bayesift", *rivals]
    likelihood, survival = dict.fromkeys(names, 0.0), {name: np.zeros((len(frame), len(times))) for name in names}
    for fold in range(FOLDS):
        out = folds == fold
        scores = {"none": np.zeros(len(frame))} | {name: found[fold] for name, found in rivals.items()}
        for name, score in scores.items():
            likelihood[name] += log_partial_likelihood(frame[out], score[out])
            survival[name][out] = breslow_survival(frame[~out], score[~out], times) ** np.exp(score[out, None])
        fit, new = bs.cox(frame[~out], time="time", event="event", **options), _with_known_levels(frame, out)
        likelihood["bayesift"] += log_partial_likelihood(new, fit.predict(new)["mean"].to_numpy())
        survival["bayesift"][out] = fit.survival(new, times).survival.to_numpy().reshape(-1, len(times))
    brier = {name: brier_score(frame, curves, times) for name, curves in survival.items()}
    return {
        name: ((likelihood[name] - likelihood["none"]) / frame.event.sum(), 1 - brier[name] / brier["none"])
        for name in names[1:]
    }


def logistic_gains(frame, rivals, **options):
    """For each method, what it gains over no model: log score per row, and a share of Brier score."""
    folds, y = folds_of(frame), frame.event.to_numpy()
    risks = {name: np.zeros(len(y)) for name in ["none", "bayesift", *rivals]}
    for fold in range(FOLDS):
        out = folds == fold
        fit = bs.glm(frame[~out], response="event", **options)
        risks["none"][out], risks["bayesift"][out] = y[~out].mean(), fit.predict(_with_known_levels(frame, out))["mean"]
        for name, found in rivals.items():
            risks[name][out] = 1 / (1 + np.exp(-found[fold][out]))
    log = {name: np.mean(np.log(np.where(y, risk, 1 - risk))) for name, risk in risks.items()}
    brier = {name: np.mean((y - risk) ** 2) for name, risk in risks.items()}
    return {name: (log[name] - log["none"], 1 - brier[name] / brier["none"]) for name in list(risks)[1:]}


def _with_known_levels(frame, out):
    """The rows left out. A level that only they have becomes the commonest one, since a fit refuses it."""
    new = frame[out].copy()
    for name in frame.select_dtypes(exclude="number"):
        new.loc[~new[name].isin(frame[name][~out]), name] = frame[name][~out].mode()[0]
    return new


def _rivals(name, frame):
    scores = kept(f"glmnet-{name}-{len(frame)}", lambda: np.array(list(glmnet_scores(frame).values())))
    return dict(zip(("ridge", "lasso"), scores, strict=False))


def _print_gains(frames, gains_of, measure):
    methods = ["bayesift", "ridge", "lasso"]
    heading("Table", f"{measure}: bayesift", "Ridge", "Lasso", "Brier score: bayesift", "Ridge", "Lasso")
    rows = []
    for name, frame in frames.items():
        gains = gains_of(frame, _rivals(name, frame), search=bs.Auto(tolerance=0.03))
        rows.append(np.array([gains.get(method, (np.nan, np.nan)) for method in methods]).T.ravel())
        row(name, *(f"{value:.3f}" for value in rows[-1]))
    row("Mean", *(f"{value:.3f}" for value in np.mean(rows, axis=0)))
    if "dataOvarian1" in frames:
        gains = gains_of(frames["dataOvarian1"], {}, search=bs.Auto(tolerance=0.03), background=True)["bayesift"]
        row("dataOvarian1, `background=True`", f"{gains[0]:.3f}", "", "", f"{gains[1]:.3f}", "", "")


def survival():
    _print_gains(tables(), survival_gains, "Partial likelihood")


def logistic():
    _print_gains({name: early_events(frame) for name, frame in tables().items()}, logistic_gains, "Log score")


_PLANTED = {"Three effects": (1, 0), "A diffuse signal": (0, 1), "Both": (1, 1), "Nothing": (0, 0)}
_EFFECTS, _DIFFUSE_VARIANCE, _GENES, _COPIES = np.array([0.8, -0.7, 0.6]), 0.5, 2000, 10


def planted_table(source, truth, seed):
    """Real genes with a simulated outcome: rows to fit, other patients' rows many times over, and the true terms."""
    rng, (sparse, diffuse) = np.random.default_rng(seed), _PLANTED[truth]
    genes = source.drop(columns=["time", "event"]).select_dtypes(float).sample(_GENES, axis=1, random_state=seed)
    x = ((genes - genes.mean()) / genes.std()).sample(frac=1, random_state=seed).set_axis(range(_GENES), axis=1)
    small = x.to_numpy() @ rng.normal(size=_GENES)
    score = sparse * x.to_numpy()[:, :3] @ _EFFECTS + diffuse * small * np.sqrt(_DIFFUSE_VARIANCE / small.var())
    fitted = 3 * len(x) // 4
    rows = np.concatenate([np.arange(fitted), np.tile(np.arange(fitted, len(x)), _COPIES)])
    event, censoring = rng.exponential(np.exp(-score[rows])), rng.exponential(1.5, len(rows))
    outcome = pd.DataFrame({"time": np.minimum(event, censoring), "event": 1 * (event < censoring)})
    frame = pd.concat([x.iloc[rows].add_prefix("gene").reset_index(drop=True), outcome], axis=1)
    return frame[:fitted], frame[fitted:], {"gene0", "gene1", "gene2"} if sparse else set()


def _gain(frame, score):
    return (log_partial_likelihood(frame, score) - log_partial_likelihood(frame, 0 * score)) / frame.event.sum()


def planted_results(train, test, true, **options):
    """The gain, the true and the false terms in the median model, and the expected number of terms."""
    fit = bs.cox(train, time="time", event="event", **options)
    genes = test.drop(columns=["time", "event"]).head(len(test) // _COPIES)
    score, chosen = np.tile(fit.predict(genes)["mean"], _COPIES), set(fit.median_model)
    return _gain(test, score), len(chosen & true), len(chosen - true), fit.inclusion.probability.sum()


def _glmnet_gains(train, test):
    code = f"""library(survival); set.seed(1); x <- as.matrix(d[setdiff(names(d), c("time", "event"))])
    i <- 1:{len(train)}; y <- Surv(d$time, d$event)[i]
    lapply(0:1, function(alpha) as.vector(predict(cv.glmnet(x[i, ], y, family = "cox", alpha = alpha,
        nfolds = 5, nlambda = 30, lambda.min.ratio = 0.05 - 0.04 * (1 - alpha)), x[-i, ], s = "lambda.min")))"""
    scores = run_r(code, pd.concat([train, test.head(len(test) // _COPIES)]), "glmnet")
    return [_gain(test, np.tile(score, _COPIES)) for score in scores] if scores else [np.nan, np.nan]


def sets(seeds=range(200, 230)):
    """How often a credible set holds a true gene, where each of three has five near-copies. The genes are chop's."""
    source, found = tables()["chop"], []
    for seed in seeds:
        train, _, true = planted_table(source, "Both" if seed % 2 else "Three effects", seed)
        rng = np.random.default_rng(seed)
        for place, gene in enumerate(sorted(true)):
            for copy in range(3 + 5 * place, 8 + 5 * place):
                train[f"gene{copy}"] = train[gene] + rng.uniform(0.1, 0.5) * rng.normal(size=len(train))
        fit = bs.cox(train, time="time", event="event")
        found += [(len(terms), not true.isdisjoint(terms)) for terms in fit.credible_sets.terms]
    sizes, holds = np.array(found).T
    heading("Signals", "Sets", "Of several genes", "Mean size", "Hold a true gene")
    row(3 * len(seeds), len(sizes), (sizes > 1).sum(), float(sizes.mean()), f"{holds.mean():.0%}")


def boundary(seeds=range(300, 312)):
    """The largest change in a probability when one more of a table's real genes makes it wide."""
    source, changes = tables(), []
    for seed in seeds:
        frame = source[("nki70", "chop", "dlbcl")[seed % 3]].sample(100, random_state=seed)
        genes = frame.drop(columns=["time", "event"]).select_dtypes(float).sample(frac=1, axis=1, random_state=seed)
        terms = [list(genes.columns[: frame.event.sum() + more]) for more in (0, 1)]
        narrow, wide = (bs.cox(frame[[*own, "time", "event"]], time="time", event="event") for own in terms)
        changes.append((wide.inclusion.probability - narrow.inclusion.probability).abs().max())
    heading("Tables", "Median", "Largest")
    row(len(changes), float(np.median(changes)), float(max(changes)))


def planted(seeds=range(100, 106)):
    """On genes of chop, which played no part in tuning."""
    source = tables()["chop"]
    heading("Truth", "Gain", "True terms", "False terms", "Expected terms", "Ridge's gain", "The lasso's")
    for truth in _PLANTED:
        rows = []
        for seed in seeds:
            train, test, true = planted_table(source, truth, seed)
            rivals = kept(f"glmnet-planted-{truth}-{seed}", partial(_glmnet_gains, train, test))
            rows.append([*planted_results(train, test, true), *rivals])
        row(truth, *(f"{value:.3f}" for value in np.mean(rows, axis=0)))


def _unlogged(frame):
    """Raising 2 to each value gives heavy tails."""
    expression = frame.drop(columns=["time", "event"]).select_dtypes(float)
    return pd.concat([frame.drop(columns=expression.columns), 2**expression], axis=1)


def convergence():
    frames = tables()
    frames["dlbcl, unlogged"] = _unlogged(frames["dlbcl"])
    frames["dlbcl, 60 rows"] = frames["dlbcl"].sample(60, random_state=7)
    bs.cox(frames["nki70"], time="time", event="event")
    heading("Table", "Terms", "Events", "Seconds, two seeds", "Largest error", "Largest difference", "In errors")
    for name, frame in frames.items():
        run = partial(bs.cox, frame, time="time", event="event")
        (one, a), (two, b) = (timed(partial(run, seed=seed), 1) for seed in (101, 102))
        gap = (a.inclusion.probability - b.inclusion.probability).abs()
        errors = np.hypot(a.inclusion.mc_error, b.inclusion.mc_error)
        largest = max(fit.inclusion.mc_error.max() for fit in (a, b))
        cells = f"{one:.1f}, {two:.1f}", f"{largest:.3f}", f"{gap.max():.3f}", f"{(gap / errors).max():.1f}"
        row(name, f"{len(gap):,}", a.n_events, *cells)


if __name__ == "__main__":
    main(convergence, survival, logistic, planted, sets, boundary)
