"""One setting on the public league of Burk et al., against their 19 learners, `cv.glmnet` and mgcv's `gam`.

python benchmarks/league.py [concordance] [log_score] [speed] [straight] [rough] [TASK ...]

Each fold's scores are kept in the folder that BAYESIFT_KEPT names, if it is set, so a run can be stopped and resumed,
or made task by task. Delete its `bayesift-*` files after a change to the library. Times are never kept.
With `rough`, the scores come from short chains, which is much quicker.
"""

import statistics
import sys
from functools import partial

import numpy as np
import pandas as pd
from harness import SHARED, heading, kept, ratio, row, run_r, timed
from scipy import special

import bayesift as bs
from bayesift.assess.metrics import concordance as harrell
from bayesift.data.study import Survival

SETTING = {"evidence": bs.Background(g=0.06), "curves": True, "interactions": True}
LEAGUE = SHARED / "data" / "league"
CLINICAL = {
    "cleveland": ("costs/cleveland.csv", "disease"),
    "hepatitis": ("costs/hepatitis.csv", "died"),
    "pima": ("glm/pima532.csv", "type"),
    "spambase": ("glm/spambase.csv.gz", "type"),
}
TUNED = ["CarpenterFdaData", "dataFTR", "e1684", "kidtran", "lung", "mgus", "uis", "whas"]
"""The tasks on which the setting's g was chosen."""
_PLAIN = {"evidence": "auto", "background": True, "curves": False, "interactions": False, "search": "gibbs"}
"""The setting for the clinical tables."""
_ROUGH_SEARCH = bs.Auto(sweeps=100, chains=2)
_MOST_GAM_SECONDS = 15


def published():
    return pd.read_csv(LEAGUE / "published.csv", index_col="task")


def chosen(tasks):
    named = [word for word in sys.argv[1:] if word in published().index or word in CLINICAL]
    return [task for task in tasks if task in named or not named]


def table(task):
    """The task's rows, with the outcome as `status` and perhaps `time`, and for each fold which rows it leaves out."""
    if task in CLINICAL:
        path, outcome = CLINICAL[task]
        frame = pd.read_csv(SHARED / "data" / path).rename(columns={outcome: "status"})
        frame["status"] = frame.status.isin([1, "Yes", "spam"]).astype(int)
        # glmnet takes no gaps, so both methods get the same simple filling.
        frame = frame.fillna(frame.median(numeric_only=True)).fillna(frame.mode().iloc[0])
        dealt = np.argsort(np.lexsort((np.random.default_rng(0).random(len(frame)), frame.status))) % 5
        return frame, [dealt == fold for fold in range(5)]
    frame = pd.read_csv(LEAGUE / f"{task}.csv.gz")
    repeats = [frame.pop(name).to_numpy() for name in ("fold1", "fold2") if name in frame]
    return frame, [folds == fold for folds in repeats for fold in np.unique(folds)]


def fit(frame, **options):
    if "time" in frame:
        return bs.cox(frame, time="time", event="status", missing_values=[], terms=".", progress=False, **options)
    return bs.glm(frame, response="status", missing_values=[], terms=".", progress=False, **options)


def our_scores(frame, out, **options):
    """The linear predictor of the rows left out. A level that only they have becomes the commonest one."""
    new = frame[out].copy()
    for name in frame.select_dtypes(exclude="number"):
        new.loc[~new[name].isin(frame[name][~out]), name] = frame[name][~out].mode()[0]
    mean = fit(frame[~out], **SETTING | options).predict(new)["mean"].to_numpy()
    return mean if "time" in frame else special.logit(np.clip(mean, 1e-15, 1 - 1e-15))


def _glmnet(frame, folds, code):
    """The value of R code in which `cv(k, alpha)` fits `cv.glmnet` without fold k, and `out(k)` marks that fold."""
    outcome, family = ("Surv(d$time + 1e-6, d$status)", "cox") if "time" in frame else ("d$status", "binomial")
    setup = f"""library(survival); set.seed(1); y <- {outcome}; out <- function(k) d$fold == k
    x <- as.matrix(d[setdiff(names(d), c("time", "status", "fold"))])
    cv <- function(k, alpha) cv.glmnet(x[!out(k), ], y[!out(k)], family = "{family}", alpha = alpha)"""
    design = pd.get_dummies(frame, drop_first=True, dtype=float).assign(fold=np.argmax([*folds, ~np.any(folds, 0)], 0))
    return run_r(f"{setup}; {code}", design, "glmnet")


def glmnet_scores(frame, folds):
    """By lasso and ridge, fold and row: the linear predictor at the best cross-validated penalty."""
    code = f"""lapply(1:0, function(alpha) lapply(0:{len(folds) - 1}, function(k)
        as.vector(predict(cv(k, alpha), x, s = "lambda.min"))))"""
    return np.array(_glmnet(frame, folds, code))


def our_mean(measure, task, frame, folds):
    options = {"search": _ROUGH_SEARCH} if "rough" in sys.argv else {}
    options |= _PLAIN if task in CLINICAL else {}
    scores = [kept(f"bayesift-{task}-{k}", partial(our_scores, frame, out, **options)) for k, out in enumerate(folds)]
    return np.mean([measure(frame[out], score) for out, score in zip(folds, scores, strict=True)])


def concordance_of(frame, score):
    rows = np.ones(len(frame))
    return harrell(
        Survival(frame.time.to_numpy(float), frame.status.to_numpy() == 1, rows, 0 * rows.astype(int)), score
    ).value


def log_score_of(frame, score):
    """For survival, Breslow's log partial likelihood per event, less that of no model. Otherwise the mean log score."""
    died = frame.status.to_numpy() == 1
    if "time" not in frame:
        return np.mean(special.log_expit(np.where(died, score, -score)))
    falling = np.argsort(-frame.time.to_numpy(), kind="stable")
    at_risk = np.searchsorted(-frame.time.to_numpy()[falling], -frame.time.to_numpy()[died], side="right")
    return np.mean(score[died] - np.logaddexp.accumulate(score[falling])[at_risk - 1] + np.log(at_risk))


def concordance():
    learners = published().loc[chosen(published().index)]
    best = learners.mean().idxmax()
    heading("Task", "Rows", "bayesift", "Cox", "Additive Cox", f"Best on average ({best})", "Best on the task")
    ours = {}
    for task in learners.index:
        frame, folds = table(task)
        ours[task] = our_mean(concordance_of, task, frame, folds)
        values = ours[task], *learners.loc[task, ["CPH", "GAM", best]], learners.loc[task].max()
        row(task, f"{len(frame):,}", *(f"{value:.4f}" for value in values))
    heading("Place", "Learner", "Mean concordance", "On the tasks that tuned bayesift", "On the others")
    scores = learners.assign(bayesift=ours)
    parts = [scores, scores[scores.index.isin(TUNED)], scores[~scores.index.isin(TUNED)]]
    for place, name in enumerate(scores.mean().sort_values(ascending=False).index, 1):
        row(place, name, *(f"{part[name].mean():.4f}" for part in parts))


def log_score():
    """On the first repeat of each task's folds."""
    for tasks in (chosen(published().index), chosen(CLINICAL)):
        heading("Task", "bayesift", "Lasso", "Ridge")
        means = []
        for task in tasks:
            frame, folds = table(task)
            folds = folds if task in CLINICAL else folds[:3]
            rivals = [
                np.mean([log_score_of(frame[out], score[out]) for out, score in zip(folds, scores, strict=True)])
                for scores in kept(f"glmnet-{task}", partial(glmnet_scores, frame, folds))
            ]
            means.append([our_mean(log_score_of, task, frame, folds), *rivals])
            row(task, *(f"{value:.4f}" for value in means[-1]))
        if means:
            row("Mean", *(f"{value:.4f}" for value in np.mean(means, axis=0)))


def _gam_seconds(frame):
    """A smooth for each number with ten or more values. It is stopped at a limit, which then counts as its time."""
    code = f"""x <- setdiff(names(d), c("time", "status"))
    smooth <- sapply(d[x], function(v) is.numeric(v) && length(unique(v)) >= 10)
    model <- reformulate(ifelse(smooth, sprintf("s(%s)", x), x), "time")
    setTimeLimit(elapsed = {_MOST_GAM_SECONDS})
    took <- seconds(try(gam(model, cox.ph(), d, weights = status, select = TRUE), silent = TRUE))
    setTimeLimit(); took"""
    return run_r(code, frame, "mgcv")


def speed():
    """One fit to each task's first training set."""
    heading("Task", "Rows", "bayesift, s", "cv.glmnet, s", "Ratio", "gam, s", "Ratio")
    lung, _ = table("lung")
    for search in ("enumerate", "gibbs"):
        fit(lung[["time", "status", "age", "sex", "wt.loss"]], search=search, **SETTING)
    ratios = []
    for task in chosen(published().index):
        frame, (out, *_) = table(task)
        ours, _ = timed(partial(fit, frame[~out], **SETTING), 1)
        glmnet = _glmnet(frame, [out], "seconds(cv(0, 1))")
        gam = _gam_seconds(frame[~out])
        ratios.append([np.nan if theirs is None else theirs / ours for theirs in (glmnet, gam)])
        row(task, f"{(~out).sum():,}", ours, glmnet, ratio(glmnet, ours), gam, ratio(gam, ours))
    to_glmnet, to_gam = (ratio(statistics.median(column), 1) for column in zip(*ratios, strict=True))
    row("Median", "", "", "", to_glmnet, "", to_gam)


def _simulated(seed, bent):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(400, 8))
    score = x[:, :3] @ [0.6, -0.4, 0.2] + (0.4 * x[:, 3] ** 2 + 0.5 * x[:, 0] * x[:, 4] if bent else 0)
    event, censoring = rng.exponential(np.exp(-score)), rng.exponential(2, len(x))
    return pd.DataFrame(x).add_prefix("x").assign(time=np.minimum(event, censoring), status=1 * (event < censoring))


def straight(repeats=20):
    """Three straight effects among eight candidates, and then the same with a U and an interaction."""
    heading("Evidence", "Largest move of a parent: median", "Over 0.05", "A child over 0.5", "U found", "Pair found")
    for evidence in ("auto", "adaptive"):
        moves, false, found = [], [], []
        for seed in range(repeats):
            frame, setting = _simulated(seed, bent=False), SETTING | {"evidence": evidence}
            plain, offered = (fit(frame, **own).inclusion.probability for own in ({"evidence": evidence}, setting))
            moves.append((offered - plain).abs().max())
            false.append(offered.drop(plain.index).max() > 0.5)
            bent = fit(_simulated(seed, bent=True), **setting).inclusion.probability
            found.append([bent.get(name, 0) > 0.5 for name in ("curve(x3)", "x0:x4")])
        counts = np.sum(np.array(moves) > 0.05), np.sum(false), *np.sum(found, axis=0)
        row(evidence, float(np.median(moves)), *(f"{count} of {repeats}" for count in counts))


if __name__ == "__main__":
    sections = (concordance, log_score, speed, straight)
    for section in [section for section in sections if section.__name__ in sys.argv] or sections:
        section()
