"""An encoding that holds no patient's extreme value."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from bayesift.arrays import Floats
from bayesift.data.disclosure import FEWEST_PATIENTS
from bayesift.data.gaps.cells import TermBuilder
from bayesift.data.study import Study, Survival
from bayesift.data.terms.design import Piece
from bayesift.data.values import columns
from bayesift.data.values.variables import Variables

FEWEST_FOR_PERCENTILES = 10 * FEWEST_PATIENTS
"""With fewer patients, the 10th and 90th percentiles are among the most extreme values."""
_BATCH_CELLS = 1 << 20


def without_extremes(study: Study) -> Study:
    """The study with safe summaries and knots. If no knot has moved, its design is the very same array."""
    encoder, terms = study.encoder, study.terms
    recipes = {name: tuple(_safe_piece(piece, study) for piece in recipe) for name, recipe in encoder.recipes.items()}
    safe = replace(encoder, recipes=recipes, variables=_safe_variables(study))
    moved = [term for term, name in enumerate(terms.names) if recipes.get(name) != encoder.recipes.get(name)]
    if not moved:
        return replace(study, encoder=safe)
    x = study.x.copy()
    builder = TermBuilder(safe, tuple(moved))
    cells = builder.read(study.frame) if study.gaps is None else study.gaps.only(builder.sources).cells
    x[np.isin(terms.owners, moved)] = builder.build(cells)
    return replace(study, encoder=safe, x=x)


def _safe_variables(study: Study) -> Variables:
    """No summary lies beyond the fifth most extreme patient, and those of few patients are rounded."""
    variables = study.encoder.variables
    names = list(variables)
    summaries = variables.summaries(names)
    numeric = np.flatnonzero([name not in variables.factors for name in names])
    positions = study.frame.columns.get_indexer([names[k] for k in numeric])
    size = max(1, _BATCH_CELLS // len(study.frame))
    for start in range(0, len(numeric), size):
        batch, values = numeric[start : start + size], columns.block(study.frame, positions[start : start + size])
        lowest, highest, patients = _tails(values, study)
        safe = np.clip(summaries[batch], lowest[:, -1:], highest[:, -1:])
        for k in np.flatnonzero(patients < FEWEST_FOR_PERCENTILES):
            mean, sd = np.nanmean(values[k]), np.nanstd(values[k])
            enough = patients[k] >= 2 * FEWEST_PATIENTS
            rounded = _rounded(safe[k] if enough else np.array([mean, mean - sd, mean + sd]), sd / 4)
            # The median that fills gaps is part of the model.
            safe[k] = [safe[k, 0], *rounded[1:]] if enough and study.encoder.impute else rounded
        summaries[batch] = safe
    return Variables(names, variables.factors, summaries)


def _safe_piece(piece: Piece, study: Study) -> Piece:
    """Each outer knot moves to the mean of the five most extreme patients."""
    if not piece.knots:
        return piece
    plain = replace(study.encoder, names=(piece.label,), recipes={piece.label: (replace(piece, knots=()),)})
    values = plain.encode(study.frame, (0,))
    (lowest,), (highest,), (patients,) = _tails(values, study)
    mean, sd = float(np.nanmean(values)), float(np.nanstd(values))
    if patients < 2 * FEWEST_PATIENTS:
        low, high = _rounded(mean + sd * np.array([-2, 2]), sd)
        return replace(piece, knots=tuple(np.linspace(low, high, len(piece.knots)).tolist()))
    low, high = (tail[0] if tail[0] == tail[-1] else _rounded(tail.mean(), sd / 10) for tail in (lowest, highest))
    inner = np.array(piece.knots[1:-1])
    knots = np.array([low, *inner, high])
    if (np.diff(knots) <= 0).any() or (inner < lowest[-1]).any() or (inner > highest[-1]).any():
        knots = np.linspace(low, max(high, low + sd / 10), len(knots))
    return replace(piece, knots=tuple(knots.tolist()))


def _tails(values: Floats, study: Study) -> tuple[Floats, Floats, np.ndarray]:
    """For each column: the five lowest patients' values and the five highest, from the outside in, and their count."""
    subject = study.outcome.subject if isinstance(study.outcome, Survival) else None

    def ordered(signed: Floats) -> Floats:
        own = signed if subject is None else pd.DataFrame(signed.T).groupby(subject).min().to_numpy().T
        return np.sort(own, axis=1)

    rising, falling = ordered(values), -ordered(-values)
    return rising[:, :FEWEST_PATIENTS], falling[:, :FEWEST_PATIENTS], (~np.isnan(rising)).sum(axis=1)


def _rounded(values: Floats, precision: float) -> Floats:
    """To the largest power of ten that is within the precision."""
    return np.round(values, -int(np.floor(np.log10(precision)))) if precision > 0 else values
