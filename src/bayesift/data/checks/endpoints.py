"""A second endpoint among the candidates, such as disease-free survival beside overall survival."""

from __future__ import annotations

import re
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Floats
from bayesift.data.names import words
from bayesift.data.values.sources import Sources

_TIME_WORDS = re.compile(r"times?|days?|weeks?|months?|mos?|years?|yrs?|dur(?:ation)?|aval")
_STATUS_WORDS = re.compile(r"stat(?:us)?|event|ind(?:icator)?|flag|cnsr|cens(?:or|ored)?")
_AN_ENDING = re.compile(
    r"(?:vital )?status|event|dea(?:th|d)|died|recur(?:rence|red)?|relapsed?|progress(?:ion|ed)|os|[dpre]fs|dss|pfi|dfi"
)
_UNIT_RATIOS = (7, 12, 30, 30.4375, 365.25)
"""Days in a week, a month or a year, and months in a year."""
_ROWS_PROBED = 48
_FEWEST = 10
_OFTEN = 0.25
_SLIPS = 0.03
"""The share of rows that may break a rule, as some do in any real export."""


def other_endpoints(
    sources: Sources, names: Collection[str], time: Floats, event: NDArray[np.bool_], rows: NDArray[np.bool_]
) -> list[str]:
    """Those of `names` that are the time of another endpoint, each followed by its status. Only `rows` are judged.

    Both endpoints are censored on the same day, so their times agree on many censored rows, and elsewhere one always
    comes first. A length of stay also never passes the follow-up, but equals it only for those who die.
    """
    censored = rows & ~event
    telling = np.flatnonzero(censored if censored.sum() >= _FEWEST else rows)
    probed = telling[np.linspace(0, len(telling) - 1, min(len(telling), _ROWS_PROBED)).astype(int)]
    numeric, sample = list(sources.position), sources.numbers[:, probed]
    lowest, highest = time[probed] * (1 - 1e-6), time[probed] * (1 + 1e-6)
    agrees = ((sample >= lowest) & (sample <= highest)).sum(axis=1) > len(probed) * _OFTEN / 4
    seldom_negative = (sample < 0).sum(axis=1) <= len(probed) / 10
    found: list[str] = []
    for k in np.flatnonzero(seldom_negative).tolist():
        name = numeric[k]
        is_time = bool(_TIME_WORDS.search(name.lower()))
        if name in names and (is_time or agrees[k]):
            order = _order(sources.numbers[k], time, rows, telling, any_unit=is_time)
            if order is not None:
                found += [name, *_statuses(sources, names, name, order, event)]
    return list(dict.fromkeys(found))


def _order(values: Floats, time: Floats, rows: NDArray[np.bool_], telling: np.ndarray, any_unit: bool) -> Floats | None:
    """For another endpoint's times: -1, 0 or 1 on each row, for before, with or after `time`. Otherwise None."""
    ratios = [1, *_UNIT_RATIOS, *(1 / ratio for ratio in _UNIT_RATIOS)] if any_unit else [1]
    if (known := ~np.isnan(values[telling])).sum() < _FEWEST:
        return None
    judged = telling[known][:2000]
    for ratio in ratios:
        rounding = 0 if ratio == 1 else (ratio * _last_digit(values[judged]) + _last_digit(time[judged])) / 2
        slack = rounding + (1e-6 if ratio == 1 else 0.004) * time
        equal = np.abs(ratio * values[judged] - time[judged]) <= slack[judged]
        if equal.mean() < _OFTEN or len(np.unique(values[judged][equal])) < min(5, len(np.unique(time[judged]))):
            continue
        lead = np.where(rows, ratio * values - time, np.nan)
        order = np.sign(lead) * (np.abs(lead) > slack)
        before, after = (order < 0).sum(), (order > 0).sum()
        if min(before, after) <= _SLIPS * max(before + after, (order == 0).sum() / 2):
            return order
    return None


def _last_digit(values: Floats) -> float:
    """What the values are rounded to."""
    return next((10.0**-places for places in range(4) if np.allclose(values, values.round(places), 0, 1e-6)), 0.0)


def _statuses(
    sources: Sources, names: Collection[str], endpoint: str, order: Floats, event: NDArray[np.bool_]
) -> list[str]:
    """The columns of a few values that are named after this endpoint, or that its times give away."""
    few_valued = {name: factor.codes for name, factor in sources.factors.items() if len(factor.levels) <= 4}
    probed = np.sort(sources.numbers[:, :_ROWS_PROBED], axis=1)
    few = (np.diff(probed, axis=1) > 0).sum(axis=1) < 4
    for name, k in sources.position.items():
        if few[k] and len(distinct := np.unique(sources.numbers[k])) <= 4:
            few_valued[name] = np.where(np.isnan(sources.numbers[k]), -1, np.searchsorted(distinct, sources.numbers[k]))
    return [
        name
        for name, codes in few_valued.items()
        if name in names and (_named_alike(name, endpoint) or _follows(codes, order < 0, (order == 0) & ~event))
    ]


def _named_alike(status: str, endpoint: str) -> bool:
    """As DFS_STATUS is to DFS_MONTHS, and pstat to ptime; or named as an ending in itself, as `death` is."""

    def stem(name: str, suffixes: re.Pattern[str]) -> str:
        return re.sub(rf"\b(?:to|{suffixes.pattern})\b|(?:{suffixes.pattern})$| ", "", words(name))

    own = stem(status, _STATUS_WORDS)
    return bool(_AN_ENDING.fullmatch(words(status))) or (bool(own) and own == stem(endpoint, _TIME_WORDS))


def _follows(codes: np.ndarray, earlier: NDArray[np.bool_], censored_together: NDArray[np.bool_]) -> bool:
    """Whether one value means censored on both endpoints, and is all but absent where the other one came first."""
    first, last = codes[earlier & (codes >= 0)], codes[censored_together & (codes >= 0)]
    if min(len(first), len(last)) < _FEWEST:
        return False
    censoring = np.bincount(last).argmax()
    return bool((last == censoring).mean() > 0.9 and (first == censoring).mean() < 0.2)
