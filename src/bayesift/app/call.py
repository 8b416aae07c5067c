"""The call to the library that a form asks for. The same object is run and written out as Python."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import pandas as pd

import bayesift as bs
from bayesift.app import worker
from bayesift.app.fields import FIELDS, PAYOFFS
from bayesift.app.form import Form
from bayesift.app.problems import Problem, locate, number
from bayesift.app.source import Source
from bayesift.data.names import listing, quote, suggestion
from bayesift.errors import InputError
from bayesift.present.text import literal


@dataclass(frozen=True)
class Call:
    function: str
    source: Source
    keywords: dict[str, Any]
    outcome_columns: dict[str, str]
    formula: str

    @classmethod
    def of(cls, form: Form) -> Call:
        """Raises a Problem if the form is incomplete."""
        utility = form.pricing == "utility"
        function = "maximize_utility" if utility else "cox" if form.kind == "cox" else "glm"
        keywords = _outcome(form) | _variables(form) | _pricing(form) | _settings(form)
        return cls(function, form.source, keywords, form.outcome_columns(), form.values["formula"])

    def run(self) -> Any:
        try:
            return getattr(bs, self.function)(self.source.frame, progress=worker.progress, **self.keywords)
        except InputError as error:
            problem = locate(error, self.outcome_columns, self.formula)
            if problem.control == "budget" and "payoffs" in self.keywords:
                problem.control = "cap"
            raise problem from None

    def code(self) -> str:
        """A script. Users' text enters it only through `repr`."""
        arguments = "".join(f"    {name}={_source(value)},\n" for name, value in self.keywords.items())
        tabled = any(isinstance(value, pd.DataFrame) for value in self.keywords.values())
        return (
            f"# Repeats an analysis made in the bayesift {bs.__version__} app.\n"
            + "import pandas as pd\n" * tabled
            + f"import bayesift as bs\n\ndata = {self.source.code}\n"
            + f"fit = bs.{self.function}(\n    data,\n{arguments})\nprint(fit)\n"
        )


def _source(value: object) -> str:
    if isinstance(value, pd.DataFrame):
        rows = "".join(f"            {row!r},\n" for row in value.to_numpy(object).tolist())
        return f"pd.DataFrame(\n        [\n{rows}        ],\n        columns={list(value)!r},\n    )"
    return f"bs.{value!r}" if isinstance(value, bs.Payoffs | bs.Sparse) else literal(value)


def _number(form: Form, name: str) -> float:
    return number(form.values[name], name, f"“{FIELDS[name].label}”")


def _outcome(form: Form) -> dict[str, Any]:
    if form.pricing == "utility" and form.kind != "binomial":
        raise Problem("pricing", "Payoffs need a yes/no outcome. Choose that, or another way to count costs.")
    chosen = form.outcome_columns()
    if "outcome" not in chosen:
        raise Problem("outcome", "Choose the column that holds the outcome.")
    if form.kind == "cox" and "time" not in chosen:
        raise Problem("time", "Choose the column that holds the follow-up time.")
    for control, column in chosen.items():
        if column not in form.source.columns:
            raise Problem(control, f"There is no column {quote(column)}. {suggestion(column, form.source.names)}")
    outcome = chosen.pop("outcome")
    keywords: dict[str, Any] = {"event" if form.kind == "cox" else "response": outcome}
    if form.kind in ("cox", "binomial") and "trials" not in chosen:
        if not form.levels:
            raise Problem("outcome", f"Choose a column that says whether the event happened, not {quote(outcome)}.")
        events = [level for level in form.levels if level in form.events]
        if not events:
            raise Problem("event_value", "Tick the value that means that the event happened.")
        keywords["event_value"] = events if len(events) > 1 else events[0]
    if form.kind != "cox" and form.pricing != "utility":
        keywords["family"] = form.values["family"] if form.kind == "count" else form.kind
    return {"time": chosen.pop("time"), **keywords, **chosen} if form.kind == "cox" else keywords | chosen


def _variables(form: Form) -> dict[str, Any]:
    """The shorter of `terms` and `exclude`. What the library leaves out by itself is left to it, for its notes."""
    variables, formula = form.variables(), form.values["formula"].strip()
    roles = [(column, form.role(column)) for column in variables]
    used = [column for column, role in roles if role in ("candidate", "always")]
    if not formula and all(role != "candidate" for _, role in roles):
        raise Problem("variables", "Make at least one variable a candidate.")
    left = [column.name for column, role in roles if role == "out" and column.usable]
    # Excluding a column would also remove the formula's terms that read it.
    if len(used) < len(left) or any(name in formula for name in left) or not all(column.usable for column in used):
        keywords = {"terms": [column.name for column in used] + [formula] * bool(formula)}
    else:
        keywords = {"terms": [".", formula] if formula else [], "exclude": left}
    for keyword in ("always", "strata"):
        keywords[keyword] = [column.name for column, role in roles if role == keyword]
    keywords["categorical"] = [column.name for column in used if column.name in form.categorical]
    return {keyword: names for keyword, names in keywords.items() if names}


def _pricing(form: Form) -> dict[str, Any]:
    if form.pricing == "none":
        return {}
    if form.pricing == "utility":
        amounts = [_number(form, name) for name in PAYOFFS]
        try:
            own: dict[str, Any] = {"payoffs": bs.Payoffs(*amounts)}
        except InputError as error:
            message = str(error).partition(", in the order")[0].rstrip(".")
            for name in PAYOFFS:
                message = message.replace(name, f"“{FIELDS[name].label}”")
            raise Problem("payoffs", f"{message}.") from None
        if form.values["cap"].strip():
            own["budget"] = _number(form, "cap")
    else:
        name = "budget" if form.pricing == "budget" else "cost_weight"
        own = {name: _number(form, name)}
    return {"costs": _costs(form), **own}


def _costs(form: Form) -> dict[str, float] | pd.DataFrame:
    rest = _number(form, "other_cost") if form.values["other_cost"].strip() else None
    costs, blank = {}, []
    for column in form.variables():
        name, used = column.name, form.role(column) in ("candidate", "always")
        if not used and name not in form.values["formula"]:
            continue
        if typed := form.costs.get(name, "").strip():
            costs[name] = number(typed, f"cost:{column.position}", f"the cost of {quote(name)}")
        elif rest is not None:
            costs[name] = rest
        elif used:
            blank.append(column)
        if costs.get(name, 0) < 0:
            raise Problem(f"cost:{column.position}" if typed else "other_cost", "A cost must be 0 or more.")
    if blank:
        raise Problem(
            f"cost:{blank[0].position}",
            f"Type a cost for {listing((column.name for column in blank), most=5)}; 0 is allowed. "
            f"Or fill in “{FIELDS['other_cost'].label}”.",
        )
    if form.groups.keys().isdisjoint(costs):
        return costs
    rows = [(name, cost, *form.groups.get(name, ("", 0))) for name, cost in costs.items()]
    return pd.DataFrame(rows, columns=["variable", "cost", "group", "group_cost"], dtype=object)


def _settings(form: Form) -> dict[str, Any]:
    """Only those that differ from the library's defaults."""
    names = ["missing", "seed", "splits"]
    if form.pricing != "utility":
        names[2:] = ["evidence", "model_prior", "max_size", "search", *["ties"] * (form.kind == "cox")]
    changed = [name for name in names if form.values[name].strip() not in (FIELDS[name].first, "")]
    keywords: dict[str, Any] = {n: form.values[n] if FIELDS[n].choices else _number(form, n) for n in changed}
    if keywords.get("model_prior") == "sparse":
        size = _number(form, "expected_size")
        if size <= 0:
            raise Problem("expected_size", "This must be above 0.")
        keywords["model_prior"] = bs.Sparse(size)
    return keywords
