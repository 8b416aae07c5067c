"""From a table, its outcome and its candidates to a Study."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from bayesift.arrays import Floats
from bayesift.data import limits
from bayesift.data.checks import detached, leaks, missing, redundancy
from bayesift.data.checks.rows import doubtful_rows
from bayesift.data.findings import Finding, answerable
from bayesift.data.gaps.cells import Gaps, cells_of, values_of
from bayesift.data.names import listing
from bayesift.data.outcomes.outcome import OutcomeColumns
from bayesift.data.provenance import codebook
from bayesift.data.study import DroppedRows, Response, Study, Survival, Terms
from bayesift.data.terms import design, expressions, recipes
from bayesift.data.terms.candidates import Candidates
from bayesift.data.terms.design import Recipe, Values
from bayesift.data.terms.encoder import Encoder, fill
from bayesift.data.values import blanks, detection
from bayesift.data.values.blanks import Exemption, Owners
from bayesift.data.values.marks import Marks
from bayesift.data.values.ranges import Ranges
from bayesift.data.values.sources import Sources, is_flat, read_sources
from bayesift.data.values.variables import Variable, Variables
from bayesift.errors import InputError
from bayesift.messages import Column, Message, quote, say, sentences

_REASONS = {
    "constant": "constant over the rows used",
    "empty": "empty",
    "identifier": "taken for an identifier",
    "date": "dates, which must be made into durations to be used",
    "strata": "constant within every stratum",
}


def assemble(given: OutcomeColumns, candidates: Candidates, rule: str, marks: Marks | None) -> Study:
    """`rule` says what to do with missing cells. `marks` are the user's `missing_values`, if any were given."""
    return _Assembly(given, candidates, rule, marks).study()


class _Assembly:
    def __init__(self, given: OutcomeColumns, candidates: Candidates, rule: str, marks: Marks | None) -> None:
        self.given = given
        self.candidates = candidates
        self.rule = rule
        self.marks = marks
        self.notes = given.notes
        self.warnings: list[Message] = []
        self.left_out: list[Message] = []

    def study(self) -> Study:
        given, candidates = self.given, self.candidates
        on_lost_rows: list[Message] = []
        if self.rule != "error":
            missing.drop_rows_without_outcome(given, self.notes, on_lost_rows)
        bells = self._read_limits()
        owners = self._fill_within_subjects() if self.rule == "impute" else {}
        sources, by_nature = self._read(_with_only(given.frame, given.counting))
        self._guard(sources)
        self.warnings += on_lost_rows
        exemptions = self._exemptions(sources) if self.rule == "impute" else ()
        filled = blanks.with_stand_ins(given.frame, exemptions)
        if exemptions:
            sources, by_nature = self._read(_with_only(filled, given.counting))
        kept = self._rows(sources)
        dropped = self._dropped(sources, kept)
        rows = slice(None) if kept.all() else np.flatnonzero(kept)
        outcome = given.take(rows)
        frame = given.frame.iloc[rows]
        if not isinstance(rows, slice):
            sources = sources.take(filled.iloc[rows] if exemptions else frame, rows)
            self._leave_out(sources.unusable)
        names = candidates.columns()
        used = {name: sources.factors[name] for name in names if name in sources.factors}
        factors = {name: Variable.of_factor(name, factor, outcome.weights) for name, factor in used.items()}
        variables = Variables(names, factors, rows=(frame, outcome.weights))
        codes = {name: factor.codes for name, factor in used.items()}
        values = Values(sources.numbers, sources.position, codes, given.frame.index, np.flatnonzero(kept))
        labels = codebook(frame)
        if self.rule == "median":
            fill(values, variables, labels)
        gaps = None
        if self.rule == "impute" and sources.gaps(names):
            gaps = Gaps.of(names, cells_of(values, names, variables, labels))
            position = {name: k for k, name in enumerate(names)}
            values = values_of(gaps.cells, position, values, variables, labels)
        made = recipes.learn(candidates, factors, by_nature, values, outcome.weights, self.notes)
        x = self._design(made, values, outcome)
        made = {name: recipe for name, recipe in made.items() if name in candidates.terms}
        terms = self._terms(made)
        variables = variables.only(candidates.columns())
        encoder = Encoder(
            terms.names,
            made,
            variables,
            self.rule == "median",
            given.strata_columns,
            given.strata_levels,
            given.roles.get("offset"),
            marks=self.marks,
            codebook={name: dict(labels[name]) for name in labels if name in variables or name in given.strata_columns},
            ranges=Ranges.of(sources, list(variables)),
            bells={name: bell for name, bell in bells.items() if name in variables},
            draws_gaps=self.rule == "impute",
            owners={name: owner for name, owner in owners.items() if name in variables},
            exemptions=tuple(own for own in exemptions if own.column in variables and own.decider in variables),
        )
        coding = given.coding(rows)
        self.notes += redundancy.notes(x, terms)
        gaps = None if gaps is None else gaps.only(list(variables))
        by_column = {given.roles[role]: values for role, values in outcome.by_role.items()}
        self._act(leaks.restated_outcome(x, terms, sources, by_column))
        notes = tuple(dict.fromkeys(self.notes))
        return Study(outcome, terms, x, frame, encoder, coding, kept, notes, tuple(self.warnings), dropped, gaps)

    def _guard(self, sources: Sources) -> None:
        given, candidates = self.given, self.candidates
        self._act(doubtful_rows(given, sources, candidates.columns(), candidates.asked))
        unasked = dict.fromkeys(name for name in candidates.columns() if name not in candidates.asked)
        self._act(leaks.knowing_columns(given, sources, unasked, self.rule))
        self._act(detached.detached_values(given, sources, candidates, self.marks))

    def _act(self, findings: Iterable[Finding]) -> None:
        for verdict, message, names in answerable(findings):
            (self.warnings if verdict == "warn" else self.notes).append(message)
            if names:
                self.candidates.drop(names)
                self.left_out.append(message)
                self._require_candidates()

    def _read_limits(self) -> dict[str, detection.Bell]:
        names = set(self.candidates.columns()) - self.candidates.categorical
        if bells := detection.find_limits(self.given.frame, names):
            self.given.frame = detection.within_limits(self.given.frame, bells)
            template = (
                "Some results in {names} give only a laboratory's limit. Each counts as the typical value beyond its"
                " limit, under a normal or log-normal distribution fitted to the column."
            )
            self.notes.append(say(template, names=listing(bells)))
        return bells

    def _fill_within_subjects(self) -> Owners:
        """Rows without an outcome count here too, since a baseline form may have a row of its own."""
        given = self.given
        subjects = (given.roles["id"],) if "id" in given.roles else ()
        groupings = [grouping for grouping in (subjects, given.cluster_columns) if grouping]
        if owners := blanks.find_owners(given.frame, self.candidates.columns(), groupings):
            given.frame = blanks.filled_within(given.frame, owners)
            self.notes.append(blanks.owners_note(owners))
        return owners

    def _exemptions(self, sources: Sources) -> tuple[Exemption, ...]:
        given, candidates = self.given, self.candidates
        patient = np.arange(len(given.frame))
        if "id" in given.roles:
            patient = blanks.codes_of(given.frame[given.roles["id"]], exactly=True)
        parts = [part.expression for term in candidates.formulas().values() for part in term]
        undefined = [part for part in parts if not np.isfinite(expressions.evaluate(part, lambda _: np.zeros(1)))]
        needs_value = {name for part in undefined for name in expressions.sources(part)}
        found = blanks.find_exemptions(
            sources, candidates.columns(), np.where(given.counting, patient, -1), needs_value
        )
        self.notes += map(Exemption.note, found)
        return tuple(found)

    def _read(self, frame: pd.DataFrame) -> tuple[Sources, set[str]]:
        """The source columns, and which of them are factors even outside C()."""
        candidates = self.candidates
        parts = [part for term in candidates.formulas().values() for part in term]
        wrapped = {str(part.expression) for part in parts if part.kind == "factor"} - candidates.categorical
        bare = {part.expression for part in parts if part.kind == "plain"}
        stands_alone = {name for name in {*wrapped, *candidates.codebook} if name in bare or name in candidates.terms}
        both = {name for name in stands_alone & wrapped if frame[name].dtype.kind in "biuf"}
        as_factors = wrapped | candidates.categorical | stands_alone
        as_numbers = candidates.computed_with() | both
        sources = read_sources(frame, candidates.columns(), candidates.asked, as_factors, as_numbers, self.notes)
        self._leave_out(sources.unusable)
        sources.factors |= redundancy.with_own_references(sources.factors)
        return sources, set(sources.factors) - both

    def _rows(self, sources: Sources) -> np.ndarray:
        gaps = sources.gaps(self.candidates.columns())
        kept = missing.complete_rows(self.given, gaps, self.rule, self.notes, self.warnings)
        if (n_rows := self.given.weights[kept].sum()) < 3:
            raise InputError(
                "An analysis needs at least 3 rows, and there are {rows:.0f} to use. Add rows.", rows=n_rows
            )
        return kept

    def _dropped(self, sources: Sources, kept: np.ndarray) -> DroppedRows | None:
        given = self.given
        if not (lost := given.counting & ~kept).any():
            return None
        gaps, weights = sources.gaps(self.candidates.columns()) | given.gaps, given.weights[lost]
        known = np.where(given.gaps[given.name][lost], 0, weights)
        events = np.zeros_like(known) if given.events is None else np.where(given.events[lost] > 0, known, 0)
        return DroppedRows(weights, events, known - events, {name: gaps[name][lost] for name in gaps})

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
                self.left_out.append(say("Left out {names}: {reason}.", names=listing(names, 20), reason=words))
                self.notes.append(self.left_out[-1])
        self._require_candidates()

    def _require_candidates(self) -> None:
        if not self.candidates.terms:
            advice = say("Check {@terms} and {@exclude}, and that the table has columns beside the outcome.")
            raise InputError(sentences(["There are no candidate predictors.", *self.left_out, advice]), about="terms")

    def _design(self, made: Mapping[str, Recipe], values: Values, outcome: Survival | Response) -> Floats:
        """The design columns, after leaving out the terms that do not vary."""
        names = list(self.candidates.terms)
        x = design.build(names, made, values)
        starts = design.starts(names, made)
        low, high = x.min(axis=1), x.max(axis=1)
        size = np.maximum(np.abs(low), np.abs(high))
        for column in np.flatnonzero(~(size < limits.LARGEST) | ((size < 1 / limits.LARGEST) & (size > 0)))[:1]:
            name = names[np.searchsorted(starts, column, side="right") - 1]
            raise InputError(
                "{term} reaches {size:.3g}, too extreme to compute with. Rescale it.",
                term=quote(name),
                size=size[column],
            )

        def whole_terms(flat: np.ndarray) -> Iterable[str]:
            return (names[term] for term in np.flatnonzero(np.logical_and.reduceat(flat, starts[:-1])))

        reasons = {}
        if outcome.stratum.any():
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
            self.notes.append(
                say("Every model also holds {parts}, as part of an interaction in {@always}.", parts=parts)
            )
        columns = names
        if made:
            by_term = [design.column_names(made[name]) if name in made else [name] for name in names]
            columns = tuple(column for own in by_term for column in own)
            if len(set(columns)) < len(columns):
                clash = next(column for column in columns if column in position and columns.count(column) > 1)
                raise InputError(
                    "{column} names both a column and a level of a factor. Rename the column.", column=Column(clash)
                )
        sources = tuple(map(candidates.sources, names))
        return Terms(names, columns, design.starts(names, made), tuple(sorted(forced | implied)), parents, sources)


def _with_only(frame: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
    """The table with all other rows emptied. They stay in place, so that messages number the rows as the user does."""
    if rows.all():
        return frame
    flags = dict.fromkeys(frame.columns[frame.dtypes == np.dtype(bool)], "boolean")
    kept = (frame.astype(flags) if flags else frame).reset_index(drop=True).iloc[np.flatnonzero(rows)]
    return kept.reindex(range(len(frame))).set_axis(frame.index)
