"""What clusters and matched sets add to a summary and a report. Without them, each function adds nothing.

Their likelihoods are in `families/clusters/` and `families/matched.py`.
"""

from __future__ import annotations

from bayesift.data.outcomes.coding import Coding
from bayesift.inference.draws import Draws
from bayesift.inference.record import Record


def tally(record: Record) -> str:
    """For the sample size. Clusters that are the subjects have been counted as those."""
    counts = record.counts
    if counts.groups in (None, counts.subjects):
        return ""
    return f" in {counts.groups:,} {'matched sets' if record.regression.is_matched else 'clusters'}"


def methods_sentences(record: Record) -> str:
    groups, roles = record.counts.groups, record.coding.columns
    if not groups:
        return ""
    if "matched" in roles:
        return f" The likelihood was conditional, exactly, on the number of cases in each of {groups:,} matched sets."
    text = (
        f" Each of the {groups:,} clusters ({roles.get('cluster') or roles['id']}) had a"
        f" {record.regression.cluster_effect}, which was integrated out and whose variance was estimated within each"
        " model."
    )
    if record.settings.evidence.uses_curvature:
        text += " Each term's prior odds were lowered according to its design effect."
    return text


def keywords(coding: Coding) -> dict[str, list[str]]:
    """For repeating an analysis whose clusters take several columns to tell apart."""
    return {"cluster": list(coding.cluster_columns)} if len(coding.cluster_columns) > 1 else {}


def caveat_on_intercept(draws: Draws) -> str:
    return ", in a cluster whose own effect is zero" if draws.cluster_size else ""


def survival_formula(draws: Draws) -> str:
    """How an equation gives survival in a new cluster: from the hazard H if it has periods, or else from its score."""
    variance = draws.cluster_size**2
    if not variance:
        return ""
    inner = "v H" if draws.periods else "(this^-v - 1) exp(score)"
    return f"survival in a new cluster = (1 + {inner})^(-1/v), where v = {variance:.4g}"
