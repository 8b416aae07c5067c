"""From a user's table and options to a Study."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import get_args

import numpy as np
import pandas as pd

from bayesift.data import design, expressions, limits, recipes
from bayesift.data import missing as missing_rows
from bayesift.data.candidates import Candidates, choose
from bayesift.data.design import Recipe, Values
from bayesift.data.encoder import Encoder, fill
from bayesift.data.names import Lookup, as_list, listing, quote
from bayesift.data.outcome import OutcomeColumns, ResponseColumns, SurvivalColumns
from bayesift.data.reading import read_table
from bayesift.data.sources import Sources, is_flat, read_sources
from bayesift.data.study import Floats, GlmFamily, Ints, Study, Survival, Terms
from bayesift.data.variables import Variable, Variables
from bayesift.errors import InputError


def survival_study(
    data: object,
    *,
    time: object,
    event: object,
    event_value: object = None,
    strata: object = None,
    entry: object = None,
    id: object = None,
    censor_time: object = None,
    terms: object = None,
    always: object = None,
    exclude: object = None,
    categorical: object = None,
    missing: str = "drop",
    weights: object = None,
) -> Study:
    """Validate and encode a table for Cox regression."""
    table = _Table(read_table(data), missing)
    roles = table.roles({"time": time, "event": event}, entry=entry, id=id, censor_time=censor_time, weights=weights)
    table.strata = tuple(dict.fromkeys(table.claim(name, "strata") for name in as_list(strata)))
    candidates = choose(table.columns, table.claimed, terms, always, exclude, categorical)
    return table.study(SurvivalColumns(table.frame, roles, table.strata, event_value, table.notes), candidates)


def response_study(
    data: object,
    *,
    response: object,
    family: str = "binomial",
    event_value: object = None,
    trials: object = None,
    offset: object = None,
    terms: object = None,
    always: object = None,
    exclude: object = None,
    categorical: object = None,
    missing: str = "drop",
    weights: object = None,
) -> Study:
    """Validate and encode a table for a generalised linear model."""
    families: tuple[GlmFamily, ...] = get_args(GlmFamily)
    known = families[Lookup(families, "family").position(str(family))]
    table = _Table(read_table(data), missing)
    roles = table.roles({"response": response}, trials=trials, offset=offset, weights=weights)
    candidates = choose(table.columns, table.claimed, terms, always, exclude, categorical)
    return table.study(ResponseColumns(table.frame, roles, known, event_value, table.notes), candidates)


@dataclass
class _Table:
    """A table on its way to being a Study."""

    frame: pd.DataFrame
    missing: str
    strata: tuple[str, ...] = ()
    claimed: dict[str, str] = field(default_factory=dict)
    """The option that each of the outcome's columns was given for."""
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.missing not in missing_rows.RULES:
            raise InputError(f"`missing` must be {listing(missing_rows.RULES, word='or')}, not {quote(self.missing)}.")
        if not len(self.frame):
            raise InputError("The table has no rows.")
        self.columns = Lookup(self.frame.columns.tolist(), "column")

    def claim(self, name: object, role: str) -> str:
        if not isinstance(name, str | int | np.integer):
            raise InputError(f"`{role}` must be the name of a column, not {type(name).__name__}.")
        column = self.columns.name(str(name))
        if self.claimed.setdefault(column, role) != role:
            raise InputError(f"Column {quote(column)} is given as both `{self.claimed[column]}` and `{role}`.")
        return column

    def roles(self, required: Mapping[str, object], **optional: object) -> dict[str, str]:
        given = {**required, **{role: name for role, name in optional.items() if name is not None}}
        return {role: self.claim(name, role) for role, name in given.items()}

    def study(self, columns: OutcomeColumns, candidates: Candidates) -> Study:
        sources, by_nature = self._sources(candidates)
        gaps = sources.gaps(candidates.columns())
        kept = missing_rows.complete_rows(columns, gaps, self.missing, self.notes, self.warnings)
        if (n_rows := columns.weights[kept].sum()) < 3:
            raise InputError(f"An analysis needs at least 3 rows, and there are {n_rows:.0f} to use.")
        rows = slice(None) if kept.all() else np.flatnonzero(kept)
        outcome = columns.take(rows)
        frame = self.frame.iloc[rows]
        values, factors = self._values(sources, candidates, rows, outcome.weights)
        del sources
        variables = Variables(candidates.columns(), factors, rows=(frame, outcome.weights))
        if self.missing == "median" and gaps:
            fill(values, variables)
        made = recipes.learn(candidates, factors, by_nature, values, outcome.weights, self.notes)
        x = design.build(list(candidates.terms), made, values)
        flat = is_flat(x.min(axis=1), x.max(axis=1))
        if flat.any():
            names = list(candidates.terms)
            gone = np.logical_and.reduceat(flat, design.starts(names, made)[:-1])
            for t in np.flatnonzero(gone):
                del candidates.terms[names[t]]
                self.notes.append(f"Left out {quote(names[t])}: constant.")
            x = design.build(list(candidates.terms), made, values)
        terms = _terms(candidates, made)
        encoder = Encoder(
            terms.names,
            made,
            variables,
            self.missing == "median",
            self.strata,
            getattr(columns, "strata_levels", ((),)),
            columns.roles.get("offset"),
        )
        coding = columns.coding(rows)
        return Study(outcome, terms, x, frame, encoder, coding, tuple(self.notes), tuple(self.warnings))

    def _sources(self, candidates: Candidates) -> tuple[Sources, set[str]]:
        names = candidates.columns()
        parts = [part for term in candidates.formulas().values() for part in term]
        wrapped = {str(part.expression) for part in parts if part.kind == "factor"}
        as_numbers = {
            name
            for part in parts
            if part.kind == "spline" or isinstance(part.expression, tuple)
            for name in expressions.sources(part.expression)
        }
        bare = {part.expression for part in parts if part.kind == "plain"} | candidates.terms.keys()
        both = {n for n in wrapped - candidates.categorical if n in bare and self.frame[n].dtype.kind in "biuf"}
        positions = np.array([self.columns.position(name) for name in names], dtype=np.int64)
        sources = read_sources(
            self.frame,
            names,
            positions,
            candidates.asked,
            wrapped | candidates.categorical,
            as_numbers | both,
            self.notes,
        )
        for name, kind in sources.unusable.items():
            self.notes.append(f"Left out {quote(name)}: {kind}.")
        candidates.drop(sources.unusable)
        return sources, set(sources.factors) - both

    def _values(
        self, sources: Sources, candidates: Candidates, rows: Ints | slice, weights: Floats
    ) -> tuple[Values, dict[str, Variable]]:
        codes, factors = {}, {}
        for name in candidates.columns():
            if name in sources.factors:
                factor = sources.factors[name].take(rows)
                limits.check(
                    len(factor.levels), limits.LEVELS, f"Column {quote(name)} has {{}} levels", "Merge levels."
                )
                codes[name] = factor.codes
                factors[name] = Variable(factor.levels[factor.counts(weights).argmax()], levels=factor.levels)
        numbers = sources.numbers if isinstance(rows, slice) else sources.numbers.take(rows, axis=1)
        return Values(
            numbers, sources.position, codes, self.frame.index, None if isinstance(rows, slice) else rows
        ), factors


def _terms(candidates: Candidates, made: Mapping[str, Recipe]) -> Terms:
    names = tuple(candidates.terms)
    position = dict(zip(names, range(len(names)), strict=True))
    parents = {
        position[name]: tuple(sorted(position[parent] for parent in found))
        for name in candidates.formulas()
        if (found := candidates.parents(name))
    }
    forced = {position[name] for name in candidates.forced if name in position}
    forced |= {parent for term in forced for parent in parents.get(term, ())}
    columns = [column for name in names for column in (design.column_names(made[name]) if name in made else (name,))]
    sources = tuple(map(candidates.sources, names))
    return Terms(names, tuple(columns), design.starts(names, made), tuple(sorted(forced)), parents, sources)
