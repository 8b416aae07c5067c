"""From what was typed after an option to the value that the library takes."""

from __future__ import annotations

from collections.abc import Container, Mapping
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from bayesift.cli.options import MethodParameters
from bayesift.cli.terminal import flag
from bayesift.errors import InputError
from bayesift.messages import Setting, quote
from bayesift.options import ValueKind

if TYPE_CHECKING:
    import pandas as pd

_FORMULA_SIGNS = set("+*:(~")


def read_value(takes: ValueKind, typed: Any, frame: pd.DataFrame) -> object:
    """`typed` is what the parser made of an option that takes this kind of value."""
    from bayesift.data.values.marks import typed_marks

    match takes:
        case "groups" | "candidates":
            return read_names(typed, frame)
        case "offer":
            return read_names(typed, frame) if typed else True
        case "terms":
            return _terms(typed, frame)
        case "marks":
            return typed_marks(typed, frame)
    return typed


def read_names(words: list[str], columns: Container[str]) -> list[str]:
    """`age,sex` is two names, unless a column is called that or the comma is inside a term's brackets."""
    names = []
    for word in words:
        is_whole = word in columns or "(" in word
        names += [word] if is_whole else [part.strip() for part in word.split(",")]
    return [name for name in names if name]


def _terms(words: list[str], columns: Container[str]) -> list[str] | str:
    """Names of columns, or else a formula, whether or not the shell has split it at its spaces."""
    names = read_names(words, columns)
    if not any(_FORMULA_SIGNS & set(name) for name in names if name not in columns):
        return names
    if len(words) == 1 or {"+", "*", "-"} & set(words):
        return " ".join(words)
    return " + ".join(f"`{name}`" if name in columns else name for name in names)


def read_units(words: list[str] | None) -> dict[str, str]:
    pairs = [word.partition("=") for word in words or []]
    if not all(name and unit for name, _, unit in pairs):
        raise InputError("Give each of {@units} as COLUMN=UNIT, such as age=years.")
    return {name: unit for name, _, unit in pairs}


def with_parameters(typed: Mapping[str, Any], parameters: MethodParameters) -> dict[str, object]:
    """Flat options, such as `--evidence bic --window 20`, become the library's objects: `Bic(window=20)`."""
    chosen = dict(typed)
    for keyword, own in vars(parameters).items():
        given = {name: value for name, value in vars(own).items() if value is not None}
        if "probability" in given:
            given["probability"] = _probabilities(given["probability"])
        chosen[keyword] = _choose(keyword, typed[keyword], given)
    return chosen


def _choose(keyword: str, name: str | None, given: dict[str, object]) -> object:
    """Without a name, the parameters say which is meant: `--window` alone chooses BIC."""
    from bayesift.data.names import join
    from bayesift.scores.evidence import EVIDENCES
    from bayesift.scores.priors import Bernoulli, Sparse
    from bayesift.search.strategies import SEARCHES

    priors = {kind.name: kind for kind in (Sparse, Bernoulli)}
    registries: dict[str, Mapping[str, type]] = {"evidence": EVIDENCES, "model_prior": priors, "search": SEARCHES}
    classes = registries[keyword]
    if not given and name not in priors:
        return name
    takers = [choice for choice, kind in classes.items() if given.keys() <= {field.name for field in fields(kind)}]
    listed = join([flag(parameter) for parameter in given])
    if not takers:
        raise InputError(
            "{listed} do not go together: they belong to different choices of {keyword}.",
            listed=listed,
            keyword=Setting(keyword),
        )
    if name is not None and name not in takers:
        raise InputError(
            "With {listed}, {keyword} must be {takers}, not {name}.",
            listed=listed,
            keyword=Setting(keyword),
            takers=join(takers, word="or"),
            name=name,
        )
    if name == "sparse" and not given:
        raise InputError("--model-prior sparse needs --expected-size, the number of terms you expect to matter.")
    return classes[name or takers[0]](**given)


def _probabilities(words: list[str]) -> float | dict[str, float]:
    pairs = [word.rpartition("=") for word in words]
    try:
        if all(term for term, _, _ in pairs):
            return {term: float(value) for term, _, value in pairs}
        return float(" ".join(words))
    except ValueError:
        raise InputError(
            "{@probability} takes one number, or pairs such as age=0.9 sex=0.5, not {given}.",
            given=quote(" ".join(words)),
        ) from None
