"""From a table, its outcome and its candidates to a Study."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np

from bayesift.arrays import Floats
from bayesift.data import limits
from bayesift.data.checks import leaks, missing, redundancy
from bayesift.data.names import listing, quote
from bayesift.data.outcomes.outcome import OutcomeColumns, SurvivalColumns
from bayesift.data.study import Response, Study, Survival, Terms
from bayesift.data.terms import design, expressions, recipes
from bayesift.data.terms.candidates import Candidates
from bayesift.data.terms.design import Recipe, Values
from bayesift.data.terms.encoder import Encoder, fill
from bayesift.data.values.sources import Sources, is_flat, read_sources
from bayesift.data.values.variables import Variable, Variables
from bayesift.errors import InputError

_REASONS = {
    "constant": "constant over the rows used",
    "empty": "empty",
    "identifier": "taken for an identifier",
    "date": "dates, which must be made into durations to be used",
    "strata": "constant within every stratum",
}


def assemble(given: OutcomeColumns, candidates: Candidates, rule: str) -> Study:
    """`rule` says what to do with missing cells."""
    return _Assembly(given, candidates, rule).study()


class _Assembly:
    def __init__(self, given: OutcomeColumns, candidates: Candidates, rule: str) -> None:
        self.given = given
        self.candidates = candidates
        self.rule = rule
        self.notes = given.notes
        self.warnings: list[str] = []
        self.left_out: list[str] = []

    def study(self) -> Study:
        given, candidates = self.given, self.candidates
        sources, by_nature = self._read()
        kept = self._rows(sources)
        rows = slice(None) if kept.all() else np.flatnonzero(kept)
        outcome = given.take(rows)
        frame = given.frame.iloc[rows]
        if not isinstance(rows, slice):
            sources = sources.take(frame, rows)
            self._leave_out(sources.unusable)
        names = candidates.columns()
        used = {name: sources.factors[name] for name in names if name in sources.factors}
        factors = {name: Variable.of_factor(name, factor, outcome.weights) for name, factor in used.items()}
        variables = Variables(names, factors, rows=(frame, outcome.weights))
        codes = {name: factor.codes for name, factor in used.items()}
        values = Values(sources.numbers, sources.position, codes, given.frame.index, np.flatnonzero(kept))
        if self.rule == "median":
            fill(values, variables)
        made = recipes.learn(candidates, factors, by_nature, values, outcome.weights, self.notes)
        x = self._design(made, values, outcome)
        made = {name: recipe for name, recipe in made.items() if name in candidates.terms}
        terms = self._terms(made)
        encoder = Encoder(
            terms.names,
            made,
            variables.only(candidates.columns()),
            self.rule == "median",
            given.strata_columns,
            given.strata_levels,
            given.roles.get("offset"),
        )
        coding = given.coding(rows)
        self.notes += redundancy.notes(x, terms)
        self.warnings += leaks.restated_outcome(x, terms, outcome, given.roles)
        if "id" not in given.roles:
            claimed = {*given.roles.values(), *given.strata_columns}
            others = [name for name in frame.columns.tolist() if name not in claimed]
            self.warnings += leaks.repeated_subjects(frame, others, "entry" in given.roles)
        return Study(outcome, terms, x, frame, encoder, coding, kept, tuple(self.notes), tuple(self.warnings))

    def _read(self) -> tuple[Sources, set[str]]:
        """The source columns, and which of them are factors even outside C()."""
        candidates, frame = self.candidates, self.given.frame
        parts = [part for term in candidates.formulas().values() for part in term]
        wrapped = {str(part.expression) for part in parts if part.kind == "factor"} - candidates.categorical
        computed = [part for part in parts if part.kind == "spline" or isinstance(part.expression, tuple)]
        as_numbers = {name for part in computed for name in expressions.sources(part.expression)}
        bare = {part.expression for part in parts if part.kind == "plain"}
        both = {n for n in wrapped if (n in bare or n in candidates.terms) and frame[n].dtype.kind in "biuf"}
        as_factors = wrapped | candidates.categorical
        sources = read_sources(frame, candidates.columns(), candidates.asked, as_factors, as_numbers | both, self.notes)
        self._leave_out(sources.unusable)
        if isinstance(self.given, SurvivalColumns) and self.given.entry is None:
            leaks.refuse_unnamed_entry(sources, self.given.time, candidates.terms, candidates.asked)
        return sources, set(sources.factors) - both

    def _rows(self, sources: Sources) -> np.ndarray:
        gaps = sources.gaps(self.candidates.columns())
        if late := [name for name in leaks.recorded_after(gaps, self.given) if name not in self.candidates.asked]:
            reason = "filled in for only one class of the outcome, so known only once the outcome is"
            if self.rule != "median":
                raise InputError(
                    f"Values are missing in {missing.tally({name: gaps[name] for name in late}, self.given.weights)}: "
                    f"{reason}. Leave it out with exclude={late!r}. No `missing` rule can fill it in."
                )
            self.warnings.append(f"Left out {listing(late)}: {reason}.")
            self.candidates.drop(late)
            gaps = sources.gaps(self.candidates.columns())
        kept = missing.complete_rows(self.given, gaps, self.rule, self.notes, self.warnings)
        if (n_rows := self.given.weights[kept].sum()) < 3:
            raise InputError(f"An analysis needs at least 3 rows, and there are {n_rows:.0f} to use. Add rows.")
        return kept

    def _leave_out(self, reasons: Mapping[str, str], are_terms: bool = False) -> None:
        """Drop columns with all their terms, or single terms, and say why."""
        if are_terms:
            for name in reasons:
                del self.candidates.terms[name]
        elif reasons:
            used = set(self.candidates.columns())
            reasons = {name: reason for name, reason in reasons.items() if name in used}
            self.candidates.drop(reasons)
        for reason, words in _REASONS.items():
            if names := [name for name in reasons if reasons[name] == reason]:
                self.left_out.append(f"Left out {listing(names, 20)}: {words}.")
                self.notes.append(self.left_out[-1])
        if not self.candidates.terms:
            advice = "Check `terms` and `exclude`, and that the table has columns beside the outcome."
            raise InputError(" ".join(["There are no candidate predictors.", *self.left_out, advice]))

    def _design(self, made: Mapping[str, Recipe], values: Values, outcome: Survival | Response) -> Floats:
        """The design columns, after leaving out the terms that do not vary."""
        names = list(self.candidates.terms)
        x = design.build(names, made, values)
        starts = design.starts(names, made)
        low, high = x.min(axis=1), x.max(axis=1)
        size = np.maximum(np.abs(low), np.abs(high))
        for column in np.flatnonzero(~(size < limits.LARGEST) | ((size < 1 / limits.LARGEST) & (size > 0)))[:1]:
            name = names[np.searchsorted(starts, column, side="right") - 1]
            raise InputError(f"{quote(name)} reaches {size[column]:.3g}, too extreme to compute with. Rescale it.")

        def whole_terms(flat: np.ndarray) -> Iterable[str]:
            return (names[term] for term in np.flatnonzero(np.logical_and.reduceat(flat, starts[:-1])))

        reasons = {}
        if isinstance(outcome, Survival) and outcome.stratum.any():
            reasons = dict.fromkeys(whole_terms(redundancy.flat_within(x, outcome.stratum)), "strata")
        reasons |= dict.fromkeys(whole_terms(is_flat(low, high)), "constant")
        if not reasons:
            return x
        self._leave_out(reasons, are_terms=True)
        del x
        return design.build(list(self.candidates.terms), made, values)

    def _terms(self, made: Mapping[str, Recipe]) -> Terms:
        candidates = self.candidates
        names = tuple(candidates.terms)
        position = dict(zip(names, range(len(names)), strict=True))
        parents = {
            position[name]: tuple(sorted(position[parent] for parent in found))
            for name in candidates.formulas()
            if (found := candidates.parents(name))
        }
        forced = {position[name] for name in candidates.forced if name in position}
        if implied := {parent for term in forced for parent in parents.get(term, ())} - forced:
            parts = listing(names[term] for term in sorted(implied))
            self.notes.append(f"Every model also holds {parts}, as part of an interaction in `always`.")
        columns = names
        if made:
            columns = tuple(c for name in names for c in (design.column_names(made[name]) if name in made else (name,)))
            if len(set(columns)) < len(columns):
                clash = next(column for column in columns if column in position and columns.count(column) > 1)
                raise InputError(f"{quote(clash)} names both a column and a level of a factor. Rename the column.")
        sources = tuple(map(candidates.sources, names))
        return Terms(names, columns, design.starts(names, made), tuple(sorted(forced | implied)), parents, sources)
