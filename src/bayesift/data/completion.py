"""A study with its gaps filled in."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse.linalg import svds

from bayesift.arrays import Floats, Ints, Model
from bayesift.data.disclosure import FEWEST_PATIENTS
from bayesift.data.gaps.cells import Gaps, TermBuilder, level_counts
from bayesift.data.gaps.column_model import ColumnModel
from bayesift.data.study import Study

MOST_MODELLED_COLUMNS = 120
"""A table with more source columns is searched with its gaps filled once."""
_MOST_COMPONENTS, _REFITS, _ROUGH = 20, 3, 0.3


class Refiller:
    """Rebuilds the design columns that a study's gaps reach."""

    def __init__(self, study: Study) -> None:
        assert study.gaps is not None
        self.study, self.gaps, encoder = study, study.gaps, study.encoder
        incomplete, known = set(self.gaps.incomplete), {*encoder.recipes, *self.gaps.names}
        # A term that a fold has made constant must stay so.
        varies = np.logical_or.reduceat(np.ptp(study.x, axis=1) > 0, study.terms.starts[:-1])
        self.terms: Model = tuple(
            term
            for term, (name, sources) in enumerate(zip(study.terms.names, study.terms.sources, strict=True))
            if varies[term] and name in known and not incomplete.isdisjoint(sources)
            if study.terms.kinds.get(term) != "missing"
        )
        self.columns: Ints = np.flatnonzero(np.isin(study.terms.owners, self.terms))
        self.builder = TermBuilder(encoder, self.terms)

    def completed(self, gaps: Gaps) -> Study:
        """The study with other stand-ins."""
        x = self.study.x.copy()
        built = self.builder.build(gaps.only(self.builder.sources).cells)
        x[self.columns] = np.where(np.isnan(built), x[self.columns], built)
        return replace(self.study, x=x, gaps=gaps)

    def filled(self, stand_ins: Floats) -> Study:
        return self.completed(self.gaps.filled(stand_ins))

    def expected(self, model: ColumnModel) -> Study:
        """The study with what each row's other cells, and not its outcome, lead one to expect in its gaps."""
        study, incomplete = self.study, self.gaps.missing.any(axis=0)
        # Every term is built, so that every column is consulted.
        known = {*study.encoder.recipes, *self.gaps.names}
        terms = tuple(term for term, name in enumerate(study.terms.names) if name in known)
        columns, builder = np.flatnonzero(np.isin(study.terms.owners, terms)), TermBuilder(study.encoder, terms)
        built, x = study.x[np.ix_(columns, incomplete)], study.x.copy()
        model.fill(built, builder, self.gaps.only(builder.sources).observed[:, incomplete], study.encoder.variables)
        x[np.ix_(self.columns, incomplete)] = built[np.searchsorted(columns, self.columns)]
        return replace(study, x=np.where(np.isnan(x), study.x, x))


def has_common_blanks(study: Study, column: str) -> bool:
    """Whether so many patients have a blank in a column, and so many have none, that neither group is anyone."""
    assert study.gaps is not None
    missing, patient = study.gaps.missing[study.gaps.names.index(column)], study.outcome.subject
    for rows in (missing, ~missing):
        n_patients = study.outcome.weights @ rows if patient is None else len(np.unique(patient[rows]))
        if n_patients < FEWEST_PATIENTS:
            return False
    return True


def is_very_wide(study: Study) -> bool:
    return len(study.encoder.variables) > MOST_MODELLED_COLUMNS


def column_model(study: Study, tables: Sequence[Gaps]) -> ColumnModel:
    return ColumnModel.of(tables, study.encoder, study.outcome.weights, study.outcome.subject)


def with_expected_values(study: Study) -> Study:
    """Before any search: each gap at what its row's other cells suggest, judged by the cells that are known."""
    if study.gaps is None or is_very_wide(study):
        return study
    return Refiller(study).expected(column_model(study, [replace(study.gaps, cells=study.gaps.observed)]))


def filled_once(study: Study, borrows: bool) -> Study:
    """For a very wide table. A number's gaps take its mean or, if it `borrows`, what the leading components predict."""
    gaps = study.gaps
    assert gaps is not None
    is_factor, observed = np.array(level_counts(gaps.names, study.encoder.variables)) > 0, gaps.observed
    empty = gaps.missing.all(axis=1)
    observed[empty] = gaps.cells[empty]
    mean, sd = np.nanmean(observed, axis=1, keepdims=True), np.nanstd(observed, axis=1, keepdims=True)
    guess = np.zeros(observed.shape)
    if borrows:
        standard = np.nan_to_num((observed - mean) / np.where(sd > 0, sd, 1.0))
        guess[~is_factor] = _low_rank(standard[~is_factor], gaps.missing[~is_factor])
    low, high = np.nanmin(observed, axis=1, keepdims=True), np.nanmax(observed, axis=1, keepdims=True)
    guess = np.clip(mean + sd * guess, low, high)
    for k in np.flatnonzero(is_factor):
        guess[k] = np.bincount(observed[k, ~np.isnan(observed[k])].astype(np.int64)).argmax()
    return Refiller(study).filled(guess[gaps.missing])


def _low_rank(standard: Floats, missing: np.ndarray) -> Floats:
    """The part of a standardised table that stands out from noise, refitted a few times with its gaps filled by it."""
    rank = min(_MOST_COMPONENTS, min(standard.shape) // 2)
    # Pure noise gives singular values up to this.
    edge = np.sqrt(standard.shape).sum()
    fitted = np.zeros(standard.shape)
    for _ in range(_REFITS if rank and standard.any() else 0):
        left, values, right = svds(np.where(missing, fitted, standard), rank, tol=_ROUGH, random_state=0)
        fitted = (left * np.maximum(values - edge**2 / np.maximum(values, 1e-9), 0)) @ right
    return fitted
