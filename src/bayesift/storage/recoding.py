"""A study coded so that no column of its design, and no number in its encoding, describes fewer than five patients.

What is shared is fitted to this study, so whatever is worked out from a design is safe without being looked at again.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints
from bayesift.data.disclosure import FEWEST_PATIENTS, POOLED_LEVEL, rounded
from bayesift.data.gaps.cells import Gaps, TermBuilder
from bayesift.data.names import listing
from bayesift.data.outcomes.base import Outcome
from bayesift.data.study import Study
from bayesift.data.terms import design
from bayesift.data.terms.design import Piece
from bayesift.data.terms.encoder import Encoder, level_numbers
from bayesift.data.values import columns
from bayesift.data.values.variables import Variable, Variables
from bayesift.messages import Message, say

FEWEST_FOR_PERCENTILES = 10 * FEWEST_PATIENTS
"""With fewer patients, the 10th and 90th percentiles are among the most extreme values."""

_BATCH_CELLS = 1 << 20
_LARGEST_PATIENT = 20
"""Clusters with no more rows than this, on average, may well be patients, and are counted as such."""
_NO_OTHER_LEVEL = "(no other level)"


class Patients:
    """Counts the patients behind some rows. A patient with several rows counts once, and a row of weight 3 as three."""

    def __init__(self, outcome: Outcome) -> None:
        codes, self._sizes = outcome.patient, outcome.people
        if outcome.cluster is not None and len(codes) <= _LARGEST_PATIENT * len(np.unique(outcome.cluster)):
            codes = outcome.cluster
        self.codes: Ints | None = codes if len(np.unique(codes)) < len(codes) else None
        """Whom each row belongs to, unless each has its own."""

    def by_group(self, group: Ints, count: int) -> Floats:
        """For each of so many groups, given each row's group, or -1."""
        rows = pd.DataFrame({"group": group, "patient": self.codes, "size": self._sizes})[group >= 0]
        if self.codes is not None:
            rows = rows.groupby(["group", "patient"], as_index=False).min()
        return np.bincount(rows["group"], rows["size"], count).astype(float)

    def singles_out(self, values: Floats) -> tuple[NDArray[np.bool_], Floats]:
        """For columns by rows: whether some patients, but fewer than five, differ from all others; and their value."""
        usual = np.nanmedian(values, axis=1) if np.isnan(values).any() else np.median(values, axis=1)
        differs = (values != usual[:, None]) & ~np.isnan(values)
        most_rows = 1 if self.codes is None else np.bincount(self.codes).max()
        found = np.zeros(len(values), bool)
        for k in np.flatnonzero(differs.any(axis=1) & (differs.sum(axis=1) < FEWEST_PATIENTS * most_rows)):
            found[k] = self.by_group(differs[k] - 1, 1)[0] < FEWEST_PATIENTS
        return found, usual


@dataclass(frozen=True)
class Recoding:
    """How the source columns change."""

    new_codes: dict[str, Ints]
    """For each factor that has rare levels, each level's new code."""
    constants: dict[str, float]
    """For each number that singles patients out, the value that everyone else has."""
    rare_levels: frozenset[str]

    def __call__(self, gaps: Gaps) -> Gaps:
        cells = gaps.cells.copy()
        for row, name in zip(cells, gaps.names, strict=True):
            known = ~np.isnan(row)
            if name in self.new_codes:
                row[known] = self.new_codes[name][row[known].astype(np.int64)]
            elif name in self.constants:
                row[known] = self.constants[name]
        return replace(gaps, cells=cells)


def recoded(study: Study) -> tuple[Study, Recoding]:
    """The study has a note on what changed. A design or an outcome that has not is the very same object."""
    patients, encoder = Patients(study.outcome), study.encoder
    summaries, constants = _numbers(study, patients)
    factors, new_codes, rare_levels = dict(encoder.variables.factors), {}, set()
    for name, factor in encoder.variables.factors.items():
        counts = patients.by_group(columns.codes(study.frame[name], factor.levels), len(factor.levels))
        if (is_rare := counts < FEWEST_PATIENTS).any():
            factors[name], new_codes[name] = _pooled(factor, is_rare, counts[is_rare].sum() >= FEWEST_PATIENTS)
            rare_levels |= set(factor.levels) - set(factors[name].levels)
    recoding = Recoding(new_codes, constants, frozenset(rare_levels))
    safe = _encoder(study, Variables(list(encoder.variables), factors, summaries), recoding, patients)
    study, thin = _without_thin_cells(_rebuilt(study, safe, recoding), patients)
    outcome, coding = study.outcome.shareable(study.coding)
    pooled = [*new_codes, *([] if outcome is study.outcome else [coding.outcome])]
    return replace(study, outcome=outcome, coding=coding, notes=tuple(_notes(pooled, [*constants, *thin]))), recoding


def _notes(pooled: list[str], left_out: list[str]) -> list[Message]:
    opening = "So that a saved fit or a report describes no fewer than {n} patients, "
    templates = {
        opening + "its effects and predictions pool the rare levels of {names}.": pooled,
        opening + "its effects and predictions leave out what singles patients out in {names}.": left_out,
    }
    return [say(text, n=FEWEST_PATIENTS, names=listing(names)) for text, names in templates.items() if names]


def _numbers(study: Study, patients: Patients) -> tuple[Floats, dict[str, float]]:
    """Each column's summaries, rounded and no further out than the fifth most extreme patient; and the constants."""
    variables = study.encoder.variables
    names = list(variables)
    summaries, constants = variables.summaries(names), dict[str, float]()
    numeric = np.flatnonzero([name not in variables.factors for name in names])
    positions = study.frame.columns.get_indexer([names[k] for k in numeric])
    size = max(1, _BATCH_CELLS // len(study.frame))
    for start in range(0, len(numeric), size):
        batch, values = numeric[start : start + size], columns.block(study.frame, positions[start : start + size])
        lowest, highest, counts = _tails(values, patients)
        safe, sd = np.clip(summaries[batch], lowest[:, -1:], highest[:, -1:]), np.nanstd(values, axis=1)
        safe = rounded(safe, sd[:, None] / 100)
        for k in np.flatnonzero(counts < FEWEST_FOR_PERCENTILES):
            is_enough, mean = counts[k] >= 2 * FEWEST_PATIENTS, np.nanmean(values[k])
            coarse = rounded(safe[k] if is_enough else mean + sd[k] * np.array([0, -1, 1]), sd[k] / 4)
            # The median that fills gaps is part of the model.
            safe[k] = [safe[k, 0], *coarse[1:]] if is_enough and study.encoder.impute else coarse
        singles_out, usual = patients.singles_out(values)
        # Where the patients are so few, every column would count, and the rounding above has to serve.
        singles_out &= counts >= 2 * FEWEST_PATIENTS
        summaries[batch] = np.where(singles_out[:, None], usual[:, None], safe)
        constants |= {names[k]: value for k, value in zip(batch[singles_out], usual[singles_out].tolist(), strict=True)}
    return summaries, constants


def _pooled(factor: Variable, is_rare: NDArray[np.bool_], are_enough: bool) -> tuple[Variable, Ints]:
    """The rare levels become one, which comes last. If even that is rare, its patients count as the reference level."""
    common = tuple(level for level, rare in zip(factor.levels, is_rare, strict=True) if not rare) or (_NO_OTHER_LEVEL,)
    new_codes = np.where(is_rare, len(common) if are_enough else 0, np.cumsum(~is_rare) - 1)
    levels = (*common, POOLED_LEVEL)
    return Variable(levels[new_codes[factor.levels.index(str(factor.typical))]], levels=levels), new_codes


def _encoder(study: Study, variables: Variables, recoding: Recoding, patients: Patients) -> Encoder:
    encoder = study.encoder
    codebook, read_as_numbers = dict(encoder.codebook), encoder.sources(tuple(range(len(encoder.names))))[0]
    for name, new_codes in recoding.new_codes.items():
        if name in codebook or name in read_as_numbers:
            old, levels = level_numbers(name, encoder.variables, encoder.codebook), variables[name].levels
            is_kept = np.isin(encoder.variables[name].levels, levels)
            kept = dict(zip(np.array(levels)[new_codes[is_kept]].tolist(), old[is_kept].tolist(), strict=True))
            codebook[name] = dict.fromkeys(levels, float(np.median(old[is_kept])) if kept else 0.0) | kept

    def safe_piece(piece: Piece) -> Piece:
        if not piece.levels or (new_codes := recoding.new_codes.get(str(piece.expression))) is None:
            return _with_round_knots(piece, study, patients) if piece.knots else piece
        levels = variables[str(piece.expression)].levels
        if piece.shares:
            shares = np.append([1 - sum(piece.shares)] * piece.first, piece.shares)
            piece = replace(piece, shares=tuple(np.bincount(new_codes, shares, len(levels))[piece.first :].tolist()))
        return replace(piece, levels=levels)

    ranges = encoder.ranges
    if ranges is not None:
        is_constant = np.isin(list(variables), list(recoding.constants))
        codes = {name: own for name, own in ranges.codes.items() if name not in recoding.constants}
        codes = {name: own for name, own in codes.items() if _are_common(own.values, study.frame[name], patients)}
        low, high = np.where(is_constant, -np.inf, ranges.low), np.where(is_constant, np.inf, ranges.high)
        ranges = replace(ranges, low=low, high=high, codes=codes)
    exemptions = [own for own in encoder.exemptions if recoding.rare_levels.isdisjoint([*own.values, own.stand_in])]
    recipes = {name: tuple(map(safe_piece, recipe)) for name, recipe in encoder.recipes.items()}
    return replace(
        encoder, recipes=recipes, variables=variables, codebook=codebook, ranges=ranges, exemptions=tuple(exemptions)
    )


def _are_common(codes: tuple[float, ...], column: pd.Series, patients: Patients) -> bool:
    """Whether five patients have each code. The rows of one patient count once."""
    places = pd.Index(codes).get_indexer(pd.Index(columns.numbers(column)))
    return patients.codes is None or bool(patients.by_group(places, len(codes)).min() >= FEWEST_PATIENTS)


def _with_round_knots(piece: Piece, study: Study, patients: Patients) -> Piece:
    """Each outer knot moves to the mean of the five most extreme patients, and all are rounded."""
    plain = replace(study.encoder, names=(piece.label,), recipes={piece.label: (replace(piece, knots=()),)})
    values = plain.encode(study.frame, (0,))
    (lowest,), (highest,), (count,) = _tails(values, patients)
    mean, sd = float(np.nanmean(values)), float(np.nanstd(values))
    if count < 2 * FEWEST_PATIENTS:
        low, high = rounded(mean + sd * np.array([-2, 2]), sd)
        return replace(piece, knots=tuple(np.linspace(low, high, len(piece.knots)).tolist()))
    low, high = (tail[0] if tail[0] == tail[-1] else rounded(tail.mean(), sd / 10) for tail in (lowest, highest))
    inner = rounded(np.array(piece.knots[1:-1]), np.diff(piece.knots).min() / 10)
    knots = np.array([low, *inner, high])
    if (np.diff(knots) <= 0).any() or (inner < lowest[-1]).any() or (inner > highest[-1]).any():
        knots = np.linspace(low, max(high, low + sd / 10), len(knots))
    return replace(piece, knots=tuple(knots.tolist()))


def _tails(values: Floats, patients: Patients) -> tuple[Floats, Floats, Ints]:
    """For each column: the five lowest patients' values and the five highest, from the outside in, and their count."""

    def ordered(signed: Floats) -> Floats:
        own = signed if patients.codes is None else pd.DataFrame(signed.T).groupby(patients.codes).min().to_numpy().T
        return np.sort(own, axis=1)

    rising, falling = ordered(values), -ordered(-values)
    return rising[:, :FEWEST_PATIENTS], falling[:, :FEWEST_PATIENTS], (~np.isnan(rising)).sum(axis=1)


def _rebuilt(study: Study, safe: Encoder, recoding: Recoding) -> Study:
    """The study under another encoding of the same terms."""
    terms, old = study.terms, study.encoder
    changed = [
        term
        for term, (name, sources) in enumerate(zip(terms.names, terms.sources, strict=True))
        if safe.recipes.get(name) != old.recipes.get(name) or not recoding.constants.keys().isdisjoint(sources)
    ]
    if not changed:
        return replace(study, encoder=safe)
    starts = design.starts(terms.names, safe.recipes)
    names = tuple(name for term in range(len(terms.names)) for name in design.column_names(safe.recipe_of(term)))
    rebuilt = replace(terms, columns=names, starts=starts)
    x = np.zeros((starts[-1], study.x.shape[1]))
    x[~np.isin(rebuilt.owners, changed)] = study.x[~np.isin(terms.owners, changed)]
    # A term that is held constant, as for a cause with hardly any events, stays so.
    if changed := [term for term in changed if np.ptp(study.x[terms.owners == term], axis=1).any()]:
        reader = TermBuilder(old, tuple(changed))
        cells = reader.read(study.frame) if study.gaps is None else study.gaps.only(reader.sources).cells
        missing = np.isnan(cells) if study.gaps is None else study.gaps.only(reader.sources).missing
        cells = recoding(Gaps(tuple(reader.sources), cells, missing)).cells
        x[np.isin(rebuilt.owners, changed)] = np.nan_to_num(TermBuilder(safe, tuple(changed)).build(cells, missing))
    constants = pd.DataFrame(recoding.constants, study.frame.index)
    frame = pd.concat([study.frame.drop(columns=constants.columns), constants], axis=1)
    frame.attrs = study.frame.attrs
    return replace(study, terms=rebuilt, x=x, frame=frame, encoder=safe, gaps=study.gaps and recoding(study.gaps))


def _without_thin_cells(study: Study, patients: Patients) -> tuple[Study, list[str]]:
    """An interaction or a transform may single patients out though none of its columns does. Also names those terms."""
    terms, is_thin = study.terms, np.zeros(len(study.x), bool)
    for term, name in enumerate(terms.names):
        recipe, own = study.encoder.recipes.get(name, ()), slice(*terms.starts[term : term + 2])
        if len(recipe) > 1 or any(not piece.levels for piece in recipe):
            is_thin[own] = patients.singles_out(study.x[own])[0]
        is_pair = terms.kinds.get(term) == "pair"
        if is_pair or len(recipe) > 1:
            # The main effects and the intercept give away a thin cell that has no column of its own. A pair's columns
            # are centred, so none of its cells has one.
            in_thin_cell = _in_thin_cell(study, term, patients)
            is_thin[own] |= in_thin_cell.any() if is_pair else (~study.x[own][:, in_thin_cell].any(axis=0)).any()
    if not is_thin.any() or study.x.shape[1] < 2 * FEWEST_PATIENTS:
        return study, []
    names = [terms.names[term] for term in np.unique(terms.owners[is_thin])]
    return replace(study, x=np.where(is_thin[:, None], 0.0, study.x)), names


def _in_thin_cell(study: Study, term: int, patients: Patients) -> NDArray[np.bool_]:
    """For each row: whether the term crosses levels, and under five patients have this row's."""
    sources = set(study.terms.sources[term])
    margins = [k for k, own in enumerate(study.terms.sources) if k != term and own and sources.issuperset(own)]
    indicators = [column for column in study.x[np.isin(study.terms.owners, margins)] if len(np.unique(column)) <= 2]
    if not indicators:
        return np.zeros(study.x.shape[1], bool)
    cell = np.unique(indicators, axis=1, return_inverse=True)[1].ravel()
    return (patients.by_group(cell, cell.max() + 1) < FEWEST_PATIENTS)[cell]
