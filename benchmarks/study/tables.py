"""Results as Markdown tables. A mean is followed by its standard error over the replicates."""

from itertools import pairwise

import numpy as np
import pandas as pd

from benchmarks.harness import heading, row

from .methods import METHODS

MEASURES = {
    "true": ("True positives", 1, 1),
    "false": ("False positives", 1, 1),
    "error": ("Coefficient error", 1, 2),
    "concordance": ("Held-out concordance, %", 100, 1),
}
"""Title, factor and decimals."""
BANDS = [0.05, 0.25, 0.5, 0.75, 0.95, 1.0001]
NOTICEABLE = 0.02


def trial_frame(results):
    return pd.DataFrame(
        {"p": s.p, "scenario": s.label, "signal": s.signal, "replicate": replicate, "method": method, **result}
        for (_, s, replicate, method, _), result in results.items()
    ).sort_values("p", kind="stable")


def estimate(values, factor=1, decimals=1):
    values = factor * pd.Series(values, dtype=float).dropna()
    return f"{values.mean():.{decimals}f} ({values.sem():.{decimals}f})" if len(values) > 1 else "–"


def by_method(group, measure, methods=METHODS):
    return [group.loc[group["method"] == method, measure] for method in methods]


def _run_in(block, methods=METHODS):
    return {method: label for method, label in methods.items() if method in set(block["method"])}


def title(text, *columns):
    print(f"\n### {text}")
    heading(*columns)


def print_trials(frame):
    bayesian = {name: label for name, label in METHODS.items() if name != "lasso"}
    print_differences(frame)
    for measure, (text, *form) in MEASURES.items():
        title(text, "p", "Scenario", *METHODS.values())
        rows = frame[frame[measure].notna() & ((frame["signal"] != "none") | (measure in ("false", "error")))]
        for (p, scenario), group in rows.groupby(["p", "scenario"], sort=False):
            row(f"{p:,}", scenario, *(estimate(values, *form) for values in by_method(group, measure)))
    for kind, text in (("effect", "true coefficients"), ("risk", "held-out log hazards")):
        title(f"Coverage of the {text}, %: averaged / best model", "p", "Scenario", *bayesian.values())
        for (p, scenario), group in frame.dropna(subset="cover_effect_best").groupby(["p", "scenario"], sort=False):
            both = zip(*(by_method(group, f"cover_{kind}_{u}", bayesian) for u in ("average", "best")), strict=True)
            row(f"{p:,}", scenario, *(" / ".join(estimate(values, 100, 0) for values in pair) for pair in both))
    print_calibration(frame[frame["method"] != "lasso"], bayesian)
    print_searches(frame, bayesian)


def print_differences(frame):
    """Methods share their data sets, so differences are taken first. Each replicate then averages its scenarios."""
    measures = MEASURES | {"cover_effect_average": ("Coverage, %", 100, 1)}
    title("Each method minus a reference", "p", "Method", *(text for text, *_ in measures.values()))
    values = frame.set_index(["method", "p", "replicate", "scenario"])[list(measures)].astype(float).sort_index()
    values.loc[values.index.get_level_values("scenario") == "no signal", ["true", "concordance"]] = np.nan
    for p in frame["p"].unique():
        methods = _run_in(frame[frame["p"] == p])
        reference = "adaptive" if "adaptive" in methods else "auto"
        del methods[reference]
        for method, label in methods.items():
            gaps = (values.loc[method, p] - values.loc[reference, p]).groupby("replicate").mean()
            row(f"{p:,}", label, *(estimate(gaps[name], factor, 2) for name, (_, factor, _) in measures.items()))


def print_calibration(frame, methods):
    title("Share of terms that are real, %, by inclusion probability", "p", "Probability", *methods.values())
    for p, group in frame.groupby("p"):
        for low, high in pairwise(BANDS):
            cells = []
            for lists in zip(by_method(group, "real", methods), by_method(group, "noise", methods), strict=True):
                real, noise = (np.array([sum(low <= v < high for v in values) for values in kind]) for kind in lists)
                total = (real + noise).sum()
                share = real.sum() / max(total, 1)
                # Terms of one data set are not independent, so the error is that of a ratio of sums over data sets.
                error = np.linalg.norm(real - share * (real + noise)) / max(total, 1)
                cells.append(f"{100 * share:.0f} ({100 * error:.0f}) of {total}" if total else "–")
            row(f"{p:,}", f"{low:.2f} to {high:.2f}", *cells)


def print_searches(frame, methods):
    title("The searches", "p", "Method", "Fits", "Not converged", "Error above 0.05", "At the size limit", "Seconds")
    for p, block in frame.groupby("p"):
        for method, label in _run_in(block, methods).items():
            fits = block[block["method"] == method]
            capped = sum(any("at the limit" in text for text in texts) for texts in fits["warnings"])
            counts = (int(fits["unconverged"].sum()), int((fits["mc_error"] > 0.05).sum()), capped)
            row(f"{p:,}", label, len(fits), *counts, float(fits["search_seconds"].mean()))
    lasso = frame[frame["method"] == "lasso"]
    print(f"\nThe lasso chose the last penalty of its path in {lasso['at_end'].sum()} of {len(lasso)} fits.")
    for fit in frame.dropna(subset="warnings").itertuples():
        for text in (text for text in fit.warnings if "at the limit" not in text):
            print(f"- {fit.method}, p = {fit.p:,}, {fit.scenario}, replicate {fit.replicate}: {text}")


def print_comparisons(results):
    frame = pd.DataFrame({"case": case, "replicate": r, **result} for (_, case, r), result in results.items())
    columns = ("Family", "Data", "Events", "Sets", "Log Bayes factor", "Probability", "Mean", "By rjmcmc")
    title("Laplace's largest error", *columns, f"Sets above {NOTICEABLE}")
    for case, group in frame.groupby("case", sort=False):
        worst = group[["log_error", "moved", "moved_rjmcmc"]].max().map("{:.3f}".format).tolist()
        counts = (f"{group['events'].mean():.0f}", len(group))
        mean, above = estimate(group["moved"], 1, 3), int((group["moved"] > NOTICEABLE).sum())
        row(case.family, case.label, *counts, *worst[:2], mean, worst[2], above)
    print(
        f"\nThe engine's log Bayes factors are within {frame['plain_gap'].max():.0e} of a plain Laplace approximation."
        f" Importance sampling's probabilities have standard errors up to {frame['sampling_error'].max():.4f},"
        f" and are within {frame['references_gap'].max():.3f} of rjmcmc's.\n"
    )
    for found in frame[frame["moved"] > NOTICEABLE].itertuples():
        print(f"- {found.case}, replicate {found.replicate}: {found.approximate:.3f} for {found.exact:.3f}")
