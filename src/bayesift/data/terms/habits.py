"""What people write in a formula out of habit from R, and how it is spelt here."""

from __future__ import annotations

import re

from bayesift.messages import Message, Setting, say

_CALL = re.compile(r"(?<![\w.])(?:\w+::)?(?P<function>[A-Za-z][\w.]*)\(\s*(?=(?P<arguments>[^()]{0,200}))")
_RANDOM_EFFECT = re.compile(r"\|\s*(?P<group>[\w.]+)\s*\)")
_KEYWORDS = {"strata": "strata", "strat": "strata", "cluster": "cluster", "frailty": "cluster", "tt": "varying"}
_SPLINES = frozenset({"ns", "nsk", "bs", "rcs", "s", "cr", "pspline", "poly", "pol", "fp"})
_FACTORS = frozenset({"as.factor", "ordered", "relevel", "catg"})


def advice(formula: str) -> Message | None:
    """What to write in place of the formula's first R habit, if it has one."""
    formula = re.sub(r"`[^`]*`|\"[^\"]*\"|'[^']*'", lambda quoted: re.sub(r"[(|]", " ", quoted[0]), formula)
    if found := _RANDOM_EFFECT.search(formula):
        return say("in place of a random effect, give {cluster}", cluster=Setting("cluster", found["group"]))
    for call in _CALL.finditer(formula):
        first, *rest = [argument.strip() for argument in call["arguments"].split(",")]
        if (ours := _our_spelling(call["function"], first, rest)) is not None:
            return say("in place of {function}(), {ours}", function=call["function"], ours=ours)
    return None


def _our_spelling(function: str, first: str, rest: list[str]) -> Message | None:
    if function in _KEYWORDS:
        column = first.strip("`")
        value = (column, *rest) if function == "strata" and rest else column
        return say("give {setting} beside the formula", setting=Setting(_KEYWORDS[function], value))
    if function in _SPLINES:
        size = re.fullmatch(r"(?:(?:df|k|nk|parms) ?= ?)?([1-9]\d?)", rest[0]) if rest else None
        if size is None:
            return say("write spline({x})", x=first)
        counts_knots = function in ("rcs", "s")
        return say("write spline({x}, {df})", x=first, df=max(1, int(size[1]) - 1) if counts_knots else int(size[1]))
    if function in _FACTORS:
        return say("write C({x})", x=first)
    if function == "offset":
        return say("put the offset in a column and name it as {@offset}")
    if function == "Surv":
        return say("name the outcome with {@time} and {@event}, and give only the part after the ~")
    if function == "scale":
        return say("write {x}: its scale and mean do not affect the probabilities", x=first)
    return None
