"""The facts in a message as the command line puts them: `event_value=2` is `--event-value 2`."""

from __future__ import annotations

import shlex

from bayesift.messages import Fact, InPython, Member, Setting

_MEMBERS = {
    "validate()": "--validate",
    "sensitivity()": "--sensitivity",
    "equation()": "the equation in --report",
    **dict.fromkeys(("inclusion", "models", "notes"), "--json"),
}
_FLAGS = {"by": "--validate-by"}


def in_options(fact: Fact) -> str:
    match fact:
        case Setting(keyword, value) if value is None or value is True:
            return flag(keyword)
        case Setting(keyword, tuple(values)):
            return shlex.join([flag(keyword), *map(str, values)])
        case Setting(keyword, value):
            return shlex.join([flag(keyword), str(value)])
        case Member(code):
            return _MEMBERS.get(code, f"{fact} in Python")
        case InPython(otherwise=otherwise):
            return otherwise
    return str(fact)


def flag(keyword: str) -> str:
    return _FLAGS.get(keyword, "--" + keyword.replace("_", "-"))
