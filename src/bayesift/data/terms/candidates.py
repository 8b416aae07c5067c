"""Which terms the user has put forward, before any cell is read."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import combinations

import pandas as pd

from bayesift.data.names import Lookup, as_list, listing, nearest
from bayesift.data.terms import expressions, formula
from bayesift.data.terms.formula import Part, Term
from bayesift.data.values import cells, columns, levels
from bayesift.errors import InputError
from bayesift.messages import Column, Setting, quote

_FORMULA_SIGN = re.compile(r"[+*:(`~^]| - |^\s*\.\s*(?:-|$)")


@dataclass
class Candidates:
    """Terms by name, in input order. A bare column, of which there may be very many, maps to None."""

    terms: dict[str, Term | None] = field(default_factory=dict)
    forced: set[str] = field(default_factory=set)
    asked: set[str] = field(default_factory=set)
    """The columns that the user named, as against those that are there by default."""
    categorical: set[str] = field(default_factory=set)
    codebook: dict[str, Mapping[str, float]] = field(default_factory=dict)
    """The number for each label, in the columns of labels that a formula computes with."""
    _by_parts: dict[frozenset[Part], str] = field(default_factory=dict)

    def add(self, term: Term) -> str:
        """Add a term unless it is there already, and return its name."""
        if (name := self.find(term)) is not None:
            return name
        name = ":".join(part.label for part in term)
        if name in self.terms:
            raise InputError("{column} is both a column and a formula's term. Rename the column.", column=Column(name))
        if term == (Part(name, name),):
            self.terms[name] = None
        else:
            self.terms[name] = term
            self._by_parts[frozenset(term)] = name
        return name

    def find(self, parts: Collection[Part]) -> str | None:
        """The name of the candidate made of exactly these parts."""
        name = self._by_parts.get(frozenset(parts))
        if name is None and len(parts) == 1:
            (part,) = parts
            if part.kind == "plain" and part.expression in self.terms:
                return str(part.expression)
        return name if name in self.terms else None

    def parts(self, name: str) -> Term:
        return self.terms[name] or (Part(name, name),)

    def formulas(self) -> dict[str, Term]:
        """The terms that are more than a bare column."""
        return {name: self.parts(name) for name in self._by_parts.values() if name in self.terms}

    def sources(self, name: str) -> tuple[str, ...]:
        parts = self.terms[name]
        if parts is None:
            return (name,)
        return tuple(dict.fromkeys(column for part in parts for column in expressions.sources(part.expression)))

    def columns(self) -> list[str]:
        """Every column that some term reads."""
        if not self._by_parts:
            return list(self.terms)
        return list(dict.fromkeys(column for name in self.terms for column in self.sources(name)))

    def computed_with(self) -> set[str]:
        """The columns that some term reads as numbers, in a spline or in arithmetic."""
        parts = [part for term in self.formulas().values() for part in term]
        computed = [part for part in parts if part.kind == "spline" or isinstance(part.expression, tuple)]
        return {name for part in computed for name in expressions.sources(part.expression)}

    def parents(self, name: str) -> list[str]:
        """The candidates that are a part of this interaction."""
        parts = self.parts(name)
        if 2 ** len(parts) <= len(self.terms) + 64:
            subsets = [subset for size in range(1, len(parts)) for subset in combinations(parts, size)]
        else:
            subsets = [(part,) for part in parts]
            subsets += [term for term in self.formulas().values() if set(term) < set(parts)]
        return [parent for parent in dict.fromkeys(map(self.find, subsets)) if parent is not None]

    def drop(self, columns: Collection[str]) -> None:
        """Remove every term that reads one of these columns."""
        columns = set(columns)
        for name in self.formulas():
            if not columns.isdisjoint(self.sources(name)):
                del self.terms[name]
        for name in columns:
            if self.terms.get(name, ()) is None:
                del self.terms[name]


def choose(
    frame: pd.DataFrame,
    columns: Lookup,
    roles: Mapping[str, str],
    terms: object,
    always: object,
    exclude: object,
    categorical: object,
) -> Candidates:
    """The candidates that the options name. `roles` gives the option that each outcome column is for."""
    chosen = Candidates(categorical={columns.name(name, "categorical") for name in as_list(categorical)})
    chosen.asked |= chosen.categorical
    excluded = as_list(exclude)
    others = [name for name in columns.known if name not in roles]

    labels = LabelCodes(frame)

    def read(text: str, keyword: str) -> list[Term]:
        if columns.find(text) is not None or not _FORMULA_SIGN.search(text):
            name = columns.name(text, keyword)
            chosen.asked.add(name)
            return [(Part(name, name),)]
        try:
            parsed, named = formula.parse(text, columns, others, labels.code_of)
        except InputError as error:
            if near := [name for name in nearest(text, others) if _FORMULA_SIGN.search(name)]:
                raise InputError(
                    "{error} Or did you mean the column {column}?",
                    about=keyword,
                    error=error.message,
                    column=Column(near[0]),
                ) from None
            raise
        chosen.asked |= named
        return parsed

    def add(text: str, keyword: str) -> list[str]:
        names = [chosen.add(term) for term in read(text, keyword)]
        for column in (column for name in names for column in chosen.sources(name)):
            if roles.get(column) not in (None, "strata"):
                raise InputError(
                    "Column {column} is given as {role}, so it cannot be a predictor too. "
                    "Take it out of {@terms} and {@always}.",
                    about=keyword,
                    column=Column(column),
                    role=Setting(roles[column]),
                )
        return names

    if terms is None:
        chosen.terms = dict.fromkeys(others)
    for text in as_list(terms):
        add(text, "terms")
    for text in as_list(always):
        chosen.forced.update(add(text, "always"))
    chosen.drop([columns.name(text) for text in excluded if columns.find(text) is not None])
    for text in excluded:
        if columns.find(text) is None:
            for term in read(text, "exclude"):
                if (name := chosen.find(term)) is None:
                    raise InputError("{name} is in {@exclude}, but is neither a column nor a term.", name=quote(text))
                del chosen.terms[name]
    if clash := [name for name in sorted(chosen.forced) if name not in chosen.terms]:
        raise InputError("{name} is in both {@always} and {@exclude}. Take it out of one.", name=quote(clash[0]))
    chosen.codebook = labels.of_columns(chosen.computed_with())
    return chosen


class LabelCodes:
    """The numbers that labels stand for in a formula, so that I(stage > 2) and I(stage == "III") both work.

    They are a file's own codes where it has them. Other labels are numbered from 1, once a formula names one of them.
    """

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame
        self._numbered: dict[str, Mapping[str, float]] = {}

    def _own_codes(self, name: str) -> Mapping[str, float]:
        column = self._frame[name]
        if columns.is_numeric(column.dtype):
            return {}
        return columns.labelled_codes(column) or levels.spelt_codes(columns.factor(column).levels)

    def code_of(self, name: str, label: str, needs_order: bool) -> float:
        column = self._frame[name]
        known, codes = columns.factor(column).levels, self._own_codes(name)
        (position,) = levels.match([cells.label(label)], known, codes)
        if position is None:
            raise InputError(
                "Column {column} has no level {label}. Use {levels}.",
                about="terms",
                column=Column(name),
                label=quote(label),
                levels=listing(known, word="or"),
            )
        if codes:
            return codes[known[position]]
        if columns.is_numeric(column.dtype) or all(map(cells.is_number, known)):
            return float(columns.numbers(pd.Series([known[position]]))[0])
        if needs_order and not getattr(column.dtype, "ordered", False):
            raise InputError(
                "The levels of {column} have no order, so a formula can compare them only with == or !=.",
                about="terms",
                column=Column(name),
            )
        self._numbered[name] = {level: k + 1.0 for k, level in enumerate(known)}
        return position + 1.0

    def of_columns(self, names: Iterable[str]) -> dict[str, Mapping[str, float]]:
        """The codes of those of these columns that have labels."""
        return {name: codes for name in names if (codes := self._numbered.get(name) or self._own_codes(name))}
