"""From flat options, such as `--evidence bic --window 20`, to the library's objects: `Bic(window=20)`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from bayesift.cli.options import Method, SearchOptions
from bayesift.cli.wording import flag
from bayesift.data.names import join
from bayesift.errors import InputError
from bayesift.messages import Setting, quote


def posterior_keywords(method: Method, search: SearchOptions) -> dict[str, Any]:
    """The keywords that `cox` and `glm` share."""
    tuning = {name: value for name, value in vars(search).items() if name != "search"}
    return {
        "weights": method.weights,
        "cost_weight": method.cost_weight,
        "max_size": method.max_size,
        "evidence": _choose(
            "evidence",
            method.evidence,
            {name: getattr(method, name) for name in ("g", "baseline", "window", "tau", "r")},
        ),
        "model_prior": _choose(
            "model_prior",
            method.model_prior,
            {"expected_size": method.expected_size, "probability": _probabilities(method.probability)},
        ),
        "search": _choose("search", search.search, tuning),
    }


def _choose(keyword: str, name: str | None, parameters: dict[str, Any]) -> Any:
    """Without a name, the parameters say which is meant: `--window` alone chooses BIC."""
    from bayesift.scores.evidence import EVIDENCES
    from bayesift.scores.priors import Bernoulli, Sparse
    from bayesift.search.strategies import SEARCHES

    priors = {kind.name: kind for kind in (Sparse, Bernoulli)}
    registries: dict[str, Mapping[str, Any]] = {"evidence": EVIDENCES, "model_prior": priors, "search": SEARCHES}
    classes = registries[keyword]
    given = {parameter: value for parameter, value in parameters.items() if value is not None}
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


def _probabilities(words: list[str] | None) -> float | dict[str, float] | None:
    if words is None:
        return None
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
