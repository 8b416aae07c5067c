"""Start-stop rows as subjects: each one's follow-up to the first event, and the hazard along the way."""

from __future__ import annotations

import numpy as np
import pandas as pd

from bayesift.arrays import Floats, Ints
from bayesift.data.study import Survival
from bayesift.runtime.jit import kernel


def by_subject(outcome: Survival) -> pd.DataFrame:
    """Each subject's `entry`, `time`, `event`, `competed` and `weight` up to the first event, and its `first_row`."""
    rows, is_last = _paths(outcome)
    first, last = rows[np.roll(is_last, 1)], rows[is_last]
    entry = np.full(len(first), -1.0) if outcome.entry is None else outcome.entry[first]
    columns = {
        "entry": entry,
        "time": outcome.time[last],
        "event": outcome.event[last],
        "competed": outcome.competed[last],
        "weight": outcome.weights[first],
    }
    return pd.DataFrame({"first_row": first, **columns})


def hazard_by_horizon(
    outcome: Survival, score: Floats, by_entry: Floats, by_exit: Floats, by_horizon: Floats
) -> Floats:
    """Each subject's cumulative hazard from entry to the horizon, in the order of `by_subject`.

    The last three arguments are the baseline hazard of each row's stratum, which stops rising at the horizon.

    A subject who leaves early has no rows for the time that remains, and keeping the last values would be wrong
    wherever values or strata change with time. So the path goes on as that of the most similar subject who was still
    followed, at the ratio of their hazards. Where nothing changes with time, this keeps the last values exactly.
    """
    assert outcome.entry is not None
    rows, is_last = _paths(outcome)
    relative, stratum = np.exp(np.clip(score[rows], -100, 100)), outcome.stratum[rows]
    entry, time, by_exit = outcome.entry[rows], outcome.time[rows], by_exit[rows]
    during, after = relative * (by_exit - by_entry[rows]), relative * (by_horizon[rows] - by_exit)
    if not is_last.all():
        followed_past = np.where(is_last, time, np.nextafter(time, np.inf))
        has_donor = time < pd.Series(followed_past).groupby(stratum).transform("max").to_numpy()
        # A row's future is known once that of every row which ends later is.
        latest_first = np.lexsort((is_last, -time))
        latest_first = latest_first[(has_donor | ~is_last)[latest_first]]
        by_score = np.lexsort((relative, stratum))
        spans = is_last, stratum, entry, time, followed_past
        _continue_paths(latest_first, by_score, np.argsort(by_score), spans, relative, by_exit, during, after)
    return (during + after)[np.roll(is_last, 1)]


def _paths(outcome: Survival) -> tuple[Ints, np.ndarray]:
    """The rows up to each subject's first event, by subject and time, and whether each is its subject's last."""
    if outcome.subject is None:
        return np.arange(len(outcome.time)), np.ones(len(outcome.time), bool)
    rows = np.lexsort((outcome.time, outcome.subject))
    event = outcome.event[rows]
    rows = rows[pd.Series(event).groupby(outcome.subject[rows]).cumsum().to_numpy() == event]
    return rows, np.diff(outcome.subject[rows], append=-1) != 0


@kernel
def _continue_paths(
    latest_first: Ints,
    by_score: Ints,
    place: Ints,
    spans: tuple[np.ndarray, Ints, Floats, Floats, Floats],
    relative: Floats,
    by_exit: Floats,
    during: Floats,
    after: Floats,
) -> None:
    """Sets the hazard `after` each row: from the subject's next row, or else from the nearest row then followed."""
    is_last, stratum, entry, time, followed_past = spans
    n = len(by_score)
    for row in latest_first:
        if not is_last[row]:
            after[row] = during[row + 1] + after[row + 1]
            continue
        for attempt in range(2, 2 * n + 2):
            neighbour = place[row] + (attempt // 2 if attempt % 2 else -(attempt // 2))
            donor = by_score[min(max(neighbour, 0), n - 1)]
            if stratum[donor] == stratum[row] and entry[donor] <= time[row] < followed_past[donor]:
                after[row] = relative[row] * (by_exit[donor] - by_exit[row] + after[donor] / relative[donor])
                break
