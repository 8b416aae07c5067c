"""Checks on the groups that rows come in: clusters, subjects with repeated events, and matched sets."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.data.names import counted
from bayesift.data.outcomes.records import Response, Survival
from bayesift.errors import InputError
from bayesift.messages import Column, Message, Setting, say

_FEW_CLUSTERS = 5


def lies_within(inner: Ints, outer: Ints) -> bool:
    """Whether all the rows of each inner group are in one outer group."""
    return len(np.unique(inner * (outer.max() + 1) + outer)) == len(np.unique(inner))


def combined(codes: Sequence[Ints]) -> Ints:
    """One code for each combination of several columns' codes."""
    return np.unique(np.column_stack(codes), axis=0, return_inverse=True)[1].ravel()


def subjects_are_clusters(outcome: Survival | Response) -> bool:
    """A subject's weight then counts identical clusters. Otherwise a weight counts rows within one."""
    if not isinstance(outcome, Survival) or outcome.subject is None or outcome.cluster is None:
        return False
    return lies_within(outcome.cluster, outcome.subject)


def shared_group(outcome: Survival | Response) -> Ints | None:
    """Each row's cluster or matched set."""
    return outcome.matched if isinstance(outcome, Response) and outcome.matched is not None else outcome.cluster


def check_clusters(cluster: Ints, sizes: Floats, name: str, notes: list[Message]) -> None:
    """`sizes` is how many observations each row stands for."""
    count = cluster.max() + 1
    if count == 1 or count == sizes.sum():
        raise InputError(
            "{column} has {what}, so it makes no clusters. Give {@cluster} the column that rows of one group share,"
            " such as the centre or the patient, or leave it out.",
            about="cluster",
            column=Column(name),
            what="one value" if count == 1 else "a different value on every row",
        )
    if count < _FEW_CLUSTERS:
        notes.append(
            say(
                "{n} clusters say little about how clusters differ. To adjust for these alone, use {always}.",
                n=int(count),
                always=Setting("always", (name,)),
            )
        )


def clusters_of_subjects(
    subject: Ints, events: Floats, cluster: Ints | None, roles: Mapping[str, str], notes: list[Message]
) -> Ints | None:
    """The clusters that were given or, if subjects have repeated events, the subjects."""
    repeats = np.bincount(subject, events).max() > 1 and subject.any()
    if cluster is None:
        if repeats:
            notes.append(
                say("Subjects have repeated events, so each {column} is a cluster.", column=Column(roles["id"]))
            )
        return subject if repeats else None
    if not lies_within(subject, cluster):
        raise InputError(
            "Some subjects in {id} have rows in more than one {column}. Give each subject one, such as the first.",
            about="cluster",
            id=Column(roles["id"]),
            column=Column(roles["cluster"]),
        )
    if repeats and not lies_within(cluster, subject):
        notes.append(
            say(
                "There is one level of clusters, so within each {column} a subject's repeated events count as"
                " independent. Without {@cluster}, the subjects are the clusters.",
                column=Column(roles["cluster"]),
            )
        )
    return cluster


def check_matched(outcome: Response, name: str, notes: list[Message]) -> None:
    assert outcome.matched is not None
    people = outcome.weights if outcome.trials is None else outcome.weights * outcome.trials
    size, cases = np.bincount(outcome.matched, people), np.bincount(outcome.matched, outcome.weights * outcome.y)
    idle = int(((cases == 0) | (cases == size)).sum())
    if idle == len(size):
        raise InputError(
            "No value of {column} has both a case and a control. Give {@matched} the column that a case shares with"
            " its controls.",
            about="matched",
            column=Column(name),
        )
    if idle:
        notes.append(
            say("The fit learns nothing from {sets} with only cases or only controls.", sets=counted(idle, "set"))
        )
