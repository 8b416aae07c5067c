"""The Python half of the R package in `r/`: R's values in, plain lists out, and messages in R's words.

R calls only `answer`. No array or frame crosses as such, since reticulate converts those differently from one version
to the next, and some versions cannot read NumPy 2. A table comes as the bytes of R's `serialize`, and is read as an
.rds file is. What goes back is a dict whose `kind` tells R what to build.
"""

from __future__ import annotations

import ast
import dataclasses
import io
import json
import re
import tempfile
import warnings
import weakref
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import bayesift as bs
from bayesift.data.files import rds
from bayesift.data.names import Lookup, listing, suggestion
from bayesift.data.terms import formula
from bayesift.errors import InputError, InputWarning
from bayesift.inference.state import Using
from bayesift.messages import Fact, InPython, Member, Row, Setting, quote
from bayesift.options import KEYWORDS
from bayesift.present.document import Block
from bayesift.present.render import Printable, as_text, worded
from bayesift.present.result import Result

_R_INTEGERS = 2**31
_IN_THE_FORMULA = {
    "time": "the time in Surv()",
    "event": "the status in Surv()",
    "entry": "the start time in Surv()",
    "after": "an interval in Surv()",
    "response": "the response",
    "trials": "cbind(successes, failures)",
    "offset": "an offset()",
    "terms": "the formula",
}
_FUNCTIONS = {
    "inclusion": "inclusion(fit)",
    "validate()": "validate(fit)",
    "adjusted_effect()": "adjusted_effect()",
    "predict": "predict()",
    "load": "load_fit()",
}
_TIDY_NAMES = {"mean": "estimate", "ratio": "estimate", "sd": "std.error", "lower": "conf.low", "upper": "conf.high"}

_tables: weakref.WeakKeyDictionary[Result, pd.DataFrame] = weakref.WeakKeyDictionary()
"""What each fit was given, for `predict` without new rows. It is kept here so that R never saves it."""


@dataclasses.dataclass(repr=False)
class _Summary(Printable):
    """It prints as its fit does, and has the `coefficients`, as R's own summaries have."""

    _shown: list[Block]
    coefficients: pd.DataFrame

    def _blocks(self) -> list[Block]:
        return self._shown


def in_r(fact: Fact) -> str:
    """A message's fact as R puts it: `competing=[1, 2]` is `competing = c(1, 2)`."""
    match fact:
        case Setting(keyword) if fact.code == keyword:
            return _IN_THE_FORMULA.get(keyword, str(fact))
        case Setting():
            keyword, value = fact.code.split("=", 1)
            return f"{keyword} = {_r_source(ast.parse(value, mode='eval').body)}"
        case Member(code) if code.startswith("plot."):
            return f'`plot(fit, "{code.removeprefix("plot.")}")`'
        case Member(code):
            return f"`{_FUNCTIONS.get(code, f'fit${code}')}`"
        case Row(number, label):
            return f"row {number:,}" if label in (None, str(number)) else f"the row named {quote(label)}"
        case InPython(otherwise=otherwise):
            return otherwise
    return str(fact)


def _r_source(value: ast.expr | None) -> str:
    """A value that a message spells for Python, spelt for R."""
    match value:
        case ast.Constant(bool(flag)):
            return str(flag).upper()
        case ast.Constant(str(text)):
            return json.dumps(text, ensure_ascii=False)
        case ast.List(items):
            return f"c({', '.join(map(_r_source, items))})" if items else "list()"
        case ast.Dict(keys, values):
            names = (re.sub(r'^"([A-Za-z][\w.]*)"$', r"\1", _r_source(key)) for key in keys)
            return f"list({', '.join(f'{name} = {_r_source(own)}' for name, own in zip(names, values, strict=True))})"
        case ast.Call(ast.Attribute(attr=name), values, named):
            arguments = [*map(_r_source, values), *(f"{one.arg} = {_r_source(one.value)}" for one in named)]
            return f'setting("{name}", {", ".join(arguments)})'
    return "NULL" if value is None else ast.unparse(value)


def answer(request: str, values: Sequence[object], named: Mapping[str, object]) -> dict[str, object]:
    """Run one of `_REQUESTS`. Its errors and warnings come back as text, for R to signal as its own."""
    reply: dict[str, object] = {}
    with warnings.catch_warnings(record=True, action="always", category=InputWarning) as caught:
        try:
            keywords = {name: _from_r(value) for name, value in dict(named).items()}
            reply["value"] = _for_r(_REQUESTS[request](*map(_from_r, values), **keywords))
        except InputError as error:
            text = error.message.worded(in_r)
            reply["error"] = text[:1].upper() + text[1:]
        except TypeError as error:  # An argument that the function does not have.
            reply["error"] = str(error)
        except KeyboardInterrupt:
            reply["interrupted"] = True
    told = (entry.message for entry in caught)
    return reply | {"warnings": [one.message.worded(in_r) for one in told if isinstance(one, InputWarning)]}


def _from_r(value: object) -> Any:
    """R writes 5 for 5.0, so whole numbers become integers, which serve wherever a float does."""
    match value:
        case float() if value.is_integer():
            return int(value)
        case {".table": bytearray(serialized), "rows": rows}:
            return rds.parse(bytes(serialized)).set_axis(rows)
        case {".setting": str(name), "values": values, "named": named}:
            classes = [known for known in bs.__all__ if known[0].isupper()]
            if name not in classes:
                raise InputError("There is no setting {name}. {hint}", name=quote(name), hint=suggestion(name, classes))
            return getattr(bs, name)(*_from_r(values), **dict(_from_r(named)))
        case dict():
            return {name: _from_r(own) for name, own in value.items()}
        case list():
            return list(map(_from_r, value))
    return value


def _for_r(value: object) -> object:
    match value:
        case Result():
            return {"kind": "fit", "handle": value}
        case Printable():
            parts = {name: _member(value, name) for name in _members(value)}
            plain = {name: part for name, part in parts.items() if not callable(part)}
            return _for_r_list(plain) | {"kind": "result", "text": _text(value), "handle": value}
        case pd.DataFrame():
            return _for_r_frame(value)
        case pd.Series():
            return _for_r_vector(value.tolist()) | {"names": list(map(str, value.index))}
        case Mapping():
            return _for_r_list(value)
        case list() | tuple() if any(isinstance(item, Printable) for item in value):
            return {"kind": "list", "values": list(map(_for_r, value))}
        case list() | tuple() | np.ndarray():
            return _for_r_vector(list(value))
        case None | bytearray():
            return value
    if dataclasses.is_dataclass(value):
        return _for_r_list(vars(value))
    return {"kind": "method"} if callable(value) else _for_r_vector([value])


def _for_r_list(parts: Mapping[Any, object]) -> dict[str, object]:
    return {"kind": "list", "values": list(map(_for_r, parts.values())), "names": list(map(str, parts))}


def _for_r_frame(frame: pd.DataFrame) -> dict[str, object]:
    """The index gives the row names, unless it counts the rows, repeats itself, or is numbers to compute with."""
    if frame.index.nlevels > 1 or not frame.index.is_unique or frame.index.dtype.kind == "f":
        frame = frame.reset_index()
    columns = [_for_r_vector(column.tolist()) for _, column in frame.items()]
    rows = None if frame.index.equals(pd.RangeIndex(len(frame))) else _for_r_vector(frame.index.tolist())
    return {"kind": "frame", "values": columns, "names": list(map(str, frame.columns)), "rows": rows}


def _for_r_vector(cells: list[Any]) -> dict[str, object]:
    return {"kind": "vector", "values": [cell if type(cell) is float else _cell(cell) for cell in cells]}


def _cell(cell: object) -> object:
    """A model's terms become the right side of its formula."""
    match cell:
        case np.generic():
            return _cell(cell.item())
        case tuple():
            return " + ".join(map(str, cell)) or "1"
        case int() if abs(cell) >= _R_INTEGERS:
            return float(cell)
        case bool() | int() | float() | str():
            return cell
    return None if pd.isna(cell) is True else str(cell)


def _members(result: object) -> list[str]:
    """`messages` and `encoder` are for interfaces, and `study` holds the rows."""
    return [name for name in dir(result) if name[0] != "_" and name not in ("messages", "encoder", "study")]


def _member(result: object, name: str) -> Any:
    if name not in (known := _members(result)):
        hint = suggestion(name, known, otherwise=f"It has {listing(known, len(known))}.")
        raise InputError("This result has no {name}. {hint}", name=quote(name), hint=hint)
    if name in ("notes", "warnings"):
        ours = {str(message): worded(message, in_r) for message in getattr(result, "messages", ())}
        return [ours.get(text, text) for text in getattr(result, name)]
    return getattr(result, name)


def _call(result: object, name: str, /, *values: object, **named: object) -> object:
    return _member(result, name)(*values, **named)


def _analyse(analysis: str, data: pd.DataFrame, /, **keywords: object) -> Result:
    fit: Result = getattr(bs, analysis)(data, **keywords)
    _tables[fit] = data
    for message in fit.messages[: len(fit.warnings)]:
        warnings.warn(InputWarning(message), stacklevel=1)
    return fit


def _column_keywords() -> list[str]:
    """Those that R users write without quotes, as in `weights = n`."""
    keywords = (keyword for declared in KEYWORDS.values() for keyword in declared.values())
    return sorted({keyword.name for keyword in keywords if keyword.option.takes in ("column", "groups")})


def _is_our_term(text: str, columns: Sequence[str]) -> bool:
    """Whether our own parser reads it. If so, costs, gaps and effects can follow the columns inside it."""

    def no_labels(*_: object) -> float:
        raise InputError("Labels are compared by R.")

    try:
        formula.parse(text, Lookup(columns, "column"), (), no_labels)
    except InputError:
        return False
    return True


def _predict(fit: Result, method: str, new: object, /, **named: object) -> object:
    if new is None and fit not in _tables:
        raise InputError("A saved fit has no rows of its own to predict for. Give {@newdata}.")
    return _call(fit, method, _tables[fit] if new is None else new, **named)


def _text(result: Printable) -> str:
    return as_text(result._blocks(), in_r)


def _tidy(
    fit: Result, exponentiate: bool, /, using: Using = "average", level: float = 0.95, terms: list[str] | None = None
) -> pd.DataFrame:
    """Under broom's names, with the probability that each coefficient is in the model.

    R users quote these numbers, so an `always` term has its adjusted effect, as it has in the printed summary.
    """
    from bayesift.inference.effects.confounders import quoted_from
    from bayesift.inference.effects.summaries import coefficients, ratios

    if not isinstance(fit, bs.Posterior):
        return _member(fit, "equation")().rename(columns={"value": "estimate"}).rename_axis("term").reset_index()
    state, choice = fit._state, fit._state.choice(using)
    summarise = ratios if exponentiate else coefficients
    effects = summarise(state, choice, level, terms)
    for model, forced in quoted_from(state, choice, state.record.terms.forced).items():
        if model != choice:
            effects.update(summarise(state, model, level, state.record.names(forced)))
    tidied = effects[[name for name in effects if name in _TIDY_NAMES]].rename(columns=_TIDY_NAMES)
    return tidied.assign(probability=1 - effects["p_zero"]).rename_axis("term").reset_index()


def _summary(fit: Result, /, **named: Any) -> Printable:
    return _Summary(fit._blocks(), _tidy(fit, False, **named).set_index("term"))


def _glance(fit: bs.Posterior | bs.Decision) -> pd.DataFrame:
    row: dict[str, object] = {"nobs": fit.n_rows, "nevent": fit.n_events, "best.model": fit.best_model}
    if isinstance(fit, bs.Posterior):
        row |= {"best.probability": fit.models["probability"].iloc[0], "evidence": fit.evidence}
    else:
        row |= {"utility": fit.utility, "cutoff": fit.cutoff, "cost": fit.cost}
    return pd.DataFrame([row | {"converged": fit.converged}])


def _picture(fit: Result, which: str | None, pixels: list[float], /, *values: object, **named: object) -> bytearray:
    """A figure as a PNG file that just fits in a width and a height in `pixels`."""
    from bayesift.present.plots import style

    first = "inclusion" if isinstance(fit, bs.Posterior) else "size"
    with style.detached():
        drawn = _member(_member(fit, "plot"), which or first)(*values, **named)
    figure, file = style.figure_of(drawn), io.BytesIO()
    figure.savefig(file, format="png", dpi=min(pixels / figure.get_size_inches()))
    return bytearray(file.getvalue())


def _as_bytes(fit: Result, with_data: bool) -> bytearray:
    """The fit's saved file, for `saveRDS` to carry. A fit that was opened without its rows has none to add."""
    has_data = fit.has_data if isinstance(fit, bs.Posterior) else getattr(fit, "study", None) is not None
    with tempfile.TemporaryDirectory() as folder:
        fit.save(path := Path(folder, "fit.bayesift"), with_data=with_data and has_data)
        return bytearray(path.read_bytes())


def _from_bytes(saved: bytearray) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "fit.bayesift")).write_bytes(saved)
        return bs.load(path)


_REQUESTS: dict[str, Callable[..., object]] = {
    "analyse": _analyse,
    "as_bytes": _as_bytes,
    "call": _call,
    "column_keywords": _column_keywords,
    "from_bytes": _from_bytes,
    "glance": _glance,
    "is_our_term": _is_our_term,
    "load": lambda path: bs.load(path),
    "member": _member,
    "members": _members,
    "picture": _picture,
    "predict": _predict,
    "summary": _summary,
    "text": _text,
    "tidy": _tidy,
}
