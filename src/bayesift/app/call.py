"""The call to the library that a form asks for. The same object is run and written out as Python."""

from __future__ import annotations

from dataclasses import dataclass, is_dataclass

import pandas as pd

import bayesift as bs
from bayesift.app import worker
from bayesift.app.fields import COLUMN_FIELDS, FIELDS, PAYOFFS, SETTING_FIELDS
from bayesift.app.form import Form
from bayesift.app.prices import cost
from bayesift.app.source import Source
from bayesift.app.wording import Mistake, control_of, cures, in_words, listed, number
from bayesift.choices import FAMILY_LISTINGS, keyword_for
from bayesift.data.names import suggestion
from bayesift.data.values.marks import typed_marks
from bayesift.errors import InputError
from bayesift.messages import Column, Message, Setting, quote
from bayesift.options import KEYWORDS
from bayesift.present.text import literal

_SET_BY_VARIABLE = ("always", "strata", "exclude", "categorical", "costs")


@dataclass(frozen=True)
class Call:
    function: str
    source: Source
    keywords: dict[str, object]
    outcome_columns: dict[str, str]

    @classmethod
    def of(cls, form: Form) -> Call:
        """Raises a Mistake if the form is incomplete."""
        _check_payoffs_apply(form)
        keywords = _outcome(form) | _variables(form) | _pricing(form) | _settings(form)
        return cls(form.function, form.source, keywords, form.outcome_columns())

    def run(self) -> bs.Posterior | bs.Decision:
        try:
            return getattr(bs, self.function)(self.source.frame, progress=worker.progress, **self.keywords)
        except InputError as error:
            raise Mistake(self._control(error.message), in_words(error), cures(error.message)) from None

    def _control(self, message: Message) -> str:
        """The control that is at fault."""
        subject = message.subject
        term = dict(message.facts).get("term")
        if term and "".join(str(term).strip("'\"").split()) in "".join(str(self.keywords.get("terms", "")).split()):
            return "formula"
        if isinstance(subject, Setting) and subject.keyword in _SET_BY_VARIABLE:
            subject = next((part for part in message.parts() if isinstance(part, Column)), None)
            if subject is None:
                return "variables"
        if isinstance(subject, Column):
            for control, column in self.outcome_columns.items():
                if column == subject.name:
                    return control
            known = self.source.columns.get(subject.name)
            return f"column:{known.position}" if known else "formula"
        if subject is None:
            return "run"
        if subject.keyword == "budget" and self.function == "maximize_utility":
            return "cap"
        return control_of(subject.keyword)

    def code(self) -> str:
        """A script. Users' text enters it only through `repr`."""
        arguments = "".join(f"    {name}={_source(value)},\n" for name, value in self.keywords.items())
        tabled = any(isinstance(value, pd.DataFrame) for value in self.keywords.values())
        imports = "import pandas as pd\nimport bayesift as bs" if tabled else "import bayesift as bs"
        return (
            f"# Repeats an analysis made in the bayesift {bs.__version__} app.\n{imports}\n\n"
            f"data = {self.source.code}\nfit = bs.{self.function}(\n    data,\n{arguments})\nprint(fit)\n"
        )


def _source(value: object) -> str:
    if isinstance(value, pd.DataFrame):
        rows = "".join(f"            {row!r},\n" for row in value.to_numpy(object).tolist())
        return f"pd.DataFrame(\n        [\n{rows}        ],\n        columns={list(value)!r},\n    )"
    return f"bs.{value!r}" if is_dataclass(value) else literal(value)


def _number(form: Form, name: str) -> float:
    return number(form[name], name, f"“{FIELDS[name].label}”", thousands=name in ("horizon", "max_seconds"))


def _check_payoffs_apply(form: Form) -> None:
    """Payoffs take fewer of the columns that say what a row means, and ignoring one would answer another question."""
    if form["pricing"] != "utility":
        return
    if not form.kind.has_events:
        raise Mistake(
            "pricing", "Payoffs need a yes/no or survival outcome. Choose one, or another way to count costs."
        )
    otherwise = KEYWORDS[FAMILY_LISTINGS[form.family].analysis]
    lost = [
        FIELDS[name].label
        for name in COLUMN_FIELDS
        if form[name] and name in otherwise and name not in KEYWORDS[form.function]
    ]
    if lost:
        raise Mistake(
            "pricing",
            f"Payoffs cannot allow for “{lost[0]}”. Choose another way to count costs, or clear that under "
            "“Statistical settings”.",
        )


def _outcome(form: Form) -> dict[str, object]:
    chosen = form.outcome_columns()
    if "outcome" not in chosen:
        raise Mistake("outcome", "Choose the column that holds the outcome.")
    if form.kind.has_times and "time" not in chosen:
        raise Mistake("time", "Choose the column that holds the follow-up time.")
    for control, column in chosen.items():
        if column not in form.source.columns:
            raise Mistake(control, f"There is no column {quote(column)}. {suggestion(column, form.source.names)}")
    outcome = chosen.pop("outcome")
    keywords: dict[str, object] = {"response": outcome}
    if form.kind.has_times:
        keywords = {"time": chosen.pop("time"), "event": outcome}
    if form.has_events:
        keywords |= form.outcome_values.keywords(form.kind.has_times)
    keywords |= {name: family for name, family in keyword_for(form.family).items() if name in KEYWORDS[form.function]}
    if form.applies("order") and form["order"].strip():
        keywords["order"] = listed(form["order"])
    return keywords | _by_keyword(chosen)


def _by_keyword(chosen: dict[str, str]) -> dict[str, str | list[str]]:
    """The column of each keyword, or its columns if it has several controls."""
    columns: dict[str, list[str]] = {}
    for control, column in chosen.items():
        columns.setdefault(FIELDS[control].keyword or control, []).append(column)
    return {keyword: names if len(names) > 1 else names[0] for keyword, names in columns.items()}


def _variables(form: Form) -> dict[str, object]:
    """Candidates are left to the library's default, since it spares columns that are named some of its checks."""
    variables, extra = form.variables(), form["formula"].strip()
    roles, in_formula = form.roles_of(variables), form.formula_columns()
    if not extra and "candidate" not in roles.values():
        raise Mistake("variables", "Make at least one variable a candidate.")
    used = [column for column in variables if roles[column.name] in ("candidate", "always")]
    left = [column.name for column in variables if roles[column.name] == "out" and column.usable]
    # Excluding a column would also remove the extra terms that read it, so it is subtracted instead.
    default = " - ".join([".", *(f"`{name}`" for name in left if name in in_formula)])
    further = [*(column.name for column in used if not column.usable), *([extra] if extra else [])]
    keywords = {
        "terms": [default, *further] if further else [],
        "exclude": [name for name in left if name not in in_formula],
        "always": [name for name, role in roles.items() if role == "always"],
        "strata": [name for name, role in roles.items() if role == "strata"],
        "categorical": [column.name for column in used if column.name in form.categorical],
    }
    return {keyword: names for keyword, names in keywords.items() if names}


def _pricing(form: Form) -> dict[str, object]:
    if form["pricing"] == "none":
        return {}
    keywords: dict[str, object] = {
        name: _number(form, name) for name in ("budget", "cost_weight", "horizon") if form.applies(name)
    }
    if form["pricing"] == "utility":
        amounts = [_number(form, name) for name in PAYOFFS]
        try:
            keywords["payoffs"] = bs.Payoffs(*amounts)
        except InputError as error:
            raise Mistake("payoffs", in_words(error)) from None
        if form["cap"].strip():
            keywords["budget"] = _number(form, "cap")
    rest = cost(form["other_cost"], "other_cost", "the cost of the rest") if form["other_cost"].strip() else None
    variables, in_formula = form.variables(), form.formula_columns()
    roles = form.roles_of(variables)
    paid = [
        column for column in variables if roles[column.name] in ("candidate", "always") or column.name in in_formula
    ]
    return {"costs": form.prices.for_library(paid, rest), **keywords}


def _settings(form: Form) -> dict[str, object]:
    """Only those that differ from the library's defaults. Columns go with the outcome."""
    keywords: dict[str, object] = {}
    for name in form.changed_settings():
        field = SETTING_FIELDS[name]
        if field.keyword and field.takes != "column" and form.applies(name):
            keywords[name] = _value(form, name)
    if form.applies("expected_size"):
        keywords["model_prior"] = bs.Sparse(_positive(form, "expected_size"))
    if form.applies("max_seconds") and form["max_seconds"].strip():
        sampler = {"auto": bs.Auto, "gibbs": bs.Gibbs, "tempered": bs.Tempered}[form["search"]]
        keywords["search"] = sampler(max_seconds=_positive(form, "max_seconds"))
    return keywords


def _positive(form: Form, name: str) -> float:
    value = _number(form, name)
    if value <= 0:
        raise Mistake(name, "This must be above 0.")
    return value


def _value(form: Form, name: str) -> object:
    """What a setting's control holds, as the library takes it."""
    match FIELDS[name].takes:
        case "number" | "integer":
            return _number(form, name)
        case "offer" | "switch":
            return bool(form[name])
        case "candidates" | "values":
            return listed(form[name])
        case "marks":
            try:
                return typed_marks(listed(form[name]), form.source.frame)
            except InputError as error:
                raise Mistake(name, in_words(error)) from None
    return form[name]
