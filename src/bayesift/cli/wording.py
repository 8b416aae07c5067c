"""Advice written for Python, such as `event_value=2`, reworded for the command line: `--event-value 2`."""

from __future__ import annotations

import re
import shlex
from dataclasses import fields

from bayesift.cli import options

_OWN = """time event event_value strata entry id censor_time ties response family trials offset
payoffs splits validation_share times using level"""
_SHARED = (options.Data, options.Prices, options.Method, options.Search, options.Running)
_KEYWORD = "|".join([*_OWN.split(), *(field.name for group in _SHARED for field in fields(group))])

_QUOTED = r"""(?<!\w)'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
_ATOM = rf"{_QUOTED}|-?\d+(?:\.\d+)?(?:e-?\d+)?|True|False|\.\.\.|…"
_CALL = r"(?:bs\.|bayesift\.)?(?:Sparse|Auto|Gibbs|Mc3|RjMcmc|Tempered|TwoStep|Bic|Conventional|PiMom)\([^()]*\)"
_ADVICE = re.compile(
    rf"""(?P<tick>`?)(?<![\w.-])(?:
        (?:(?:{_KEYWORD})=)?(?P<call>{_CALL})
      | (?P<keyword>{_KEYWORD})=(?P<value>\[(?:\s*(?:{_ATOM}),?)*\]|{_ATOM})?
    )(?P=tick)
    | `(?P<named>{_KEYWORD})`
    | {_QUOTED}""",
    re.VERBOSE,
)
_REPEATED = re.compile(r"(--[\w-]+(?: [\w-]+)?)\s+\(\1\)")
# The option that stands for a class's first argument, and the one that chooses a class.
_FIRST = {
    "Sparse": "expected_size",
    "Bic": "window",
    "TwoStep": "threshold",
    "Conventional": "g",
    "PiMom": "tau",
}
_CHOSEN = {"Mc3": "mc3", "RjMcmc": "rjmcmc", "Tempered": "tempered"}


def in_options(text: str) -> str:
    """Quoted text is left alone, since it holds the user's own names."""
    return _REPEATED.sub(r"\1", _ADVICE.sub(_reword, text))


def flag(keyword: str) -> str:
    return "--" + keyword.replace("_", "-")


def _reword(match: re.Match[str]) -> str:
    if match["call"]:
        name, arguments = match["call"][:-1].split("(")
        name = name.rpartition(".")[2]
        words = [f"--search {_CHOSEN[name]}"] if name in _CHOSEN else []
        for argument in filter(None, map(str.strip, arguments.split(","))):
            keyword, _, value = argument.rpartition("=")
            keyword = keyword or _FIRST.get(name, "tolerance")
            words.append(_option(keyword, value))
        return " ".join(words) or match[0]
    keyword = match["keyword"] or match["named"]
    return _option(keyword, match["value"] or "") if keyword else match[0]


def _option(keyword: str, value: str) -> str:
    words = [shlex.quote(atom[1:-1]) if atom[0] in "'\"" else atom for atom in re.findall(_ATOM, value)]
    return " ".join([flag(keyword), *words])
