"""A first guess at the outcome, for the visitor to confirm. Where a wrong one could pass unseen, there is none."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection

from bayesift.app.source import Source

_TIME = re.compile(
    r"(?=.*(?:time|days|weeks|months|follow|surv|duration|stop)|fu|os|[dpr]fs)"
    r"(?:time|days|weeks|months|years|follow|up|fu|surv|survival|overall|duration|stop|os|[dpr]fs|to|in|event|death"
    r"|[\W_])+$"
)
"""Only names made wholly of such words, so that a prothrombin time is not one."""
_EVENT = re.compile(r"status|event|death|dead|died|censor|relapse|recurrence|fustat")
_RESPONSE = re.compile(r"outcome|response|disease|diagnosis|target|^(?:y|class|label|type)$")
_REVERSED = re.compile(r"cens|cnsr|alive|surviv|free")
_YES = {"1", "true", "yes", "dead", "death", "died", "deceased", "event", "positive"}
_MOST_STATES = 4


def outcome(source: Source) -> dict[str, str]:
    """Values for the form's `kind`, `outcome` and `time`."""

    def named(test: Callable[[str], object]) -> list[str]:
        found = [c.name for c in source.columns.values() if c.usable and test(c.name.casefold())]
        return sorted(found, key=len)

    def states(name: str) -> int:
        return source.columns[name].distinct

    events = [name for name in named(_EVENT.search) if states(name) <= _MOST_STATES]
    # A stray word among the times must not turn survival into yes or no. The run will point it out.
    times = [name for name in named(_TIME.match) if source.columns[name].kind == "mixed" or states(name) > _MOST_STATES]
    if events and times:
        return {"kind": "survival", "outcome": events[0], "time": times[0]}
    for name in [*named(_RESPONSE.search), *events]:
        if states(name) <= _MOST_STATES:
            return {"kind": "binary", "outcome": name}
        if source.columns[name].kind == "number":
            return {"kind": "measurement", "outcome": name}
    return {"kind": "binary"}


def event_values(name: str, levels: Collection[str]) -> set[str]:
    """Codes such as 1/2 or 0/1/2 are left to the visitor, and so is a column that may mark survivors."""
    folded = {level.casefold() for level in levels}
    if len(levels) != 2 or ("1" in folded and "0" not in folded) or _REVERSED.search(name.casefold()):
        return set()
    chosen = {level for level in levels if level.casefold() in _YES}
    return chosen if len(chosen) == 1 else set()
