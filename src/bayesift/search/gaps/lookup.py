"""The cells of the design that gaps reach, in a form that a kernel can rebuild.

A gap always takes one of its column's own values, so each piece of a term is computed once for all of those. A cell is
then a product of numbers that are looked up. Only a piece that reads several columns, such as log(a / b), has too many
cases for that, and is computed afresh from each draw.
"""

from __future__ import annotations

import copy
import ctypes
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayesift.arrays import Floats, Ints, Model
from bayesift.data.gaps.cells import Gaps, TermBuilder
from bayesift.data.study import Study
from bayesift.data.terms import expressions
from bayesift.data.terms.design import Piece
from bayesift.runtime.jit import routine
from bayesift.runtime.structs import IntMatrix, Struct


class Slots(NamedTuple):
    """The separate unknowns. Each holds a code, which is a place among the values that its column may take."""

    size: int
    of_cell: Ints
    """Source columns by rows. A known cell has slot `size`, whose code is always 0."""
    values: list[Floats]
    """By source column."""

    def filled(self, gaps: Gaps, codes: Ints, column: int, rows: Ints | slice) -> Floats:
        """Some cells of one source column."""
        slot, known = self.of_cell[column, rows], gaps.cells[column, rows]
        return np.where(slot < self.size, self.values[column][codes[slot]], known)

    def stand_ins(self, gaps: Gaps, codes: Ints) -> Floats:
        """As `Gaps.filled` takes them."""
        incomplete = np.flatnonzero(gaps.missing.any(axis=1)).tolist()
        return np.concatenate([self.filled(gaps, codes, k, np.flatnonzero(gaps.missing[k])) for k in incomplete])


class CellLookup(Struct):
    """Cell c is the product, over each d, of table[offset[d][c] + codes[slot[d][c]]]."""

    n_cells: int
    depth: int
    offset: IntMatrix
    slot: IntMatrix
    table: Floats
    present: Floats
    """Each cell's value in the design as it stands."""
    codes: Ints
    has_formulas: int
    compute_formulas: Callable[[], None]
    """Writes to the table the pieces that read several columns."""


class _Formula(NamedTuple):
    piece: Piece
    rows: Ints
    start: int
    """Where its columns stand in the table."""


class CellRecipes:
    """For some terms of a study. The cells are at `columns` and `rows` of its design, sorted by column."""

    def __init__(self, study: Study, terms: Model, slots: Slots) -> None:
        assert study.gaps is not None
        self._gaps, self._slots, self._builder = study.gaps, slots, TermBuilder(study.encoder, terms)
        self._sources = [study.gaps.names.index(name) for name in self._builder.sources]
        self._parts, self._formulas = [np.ones(1)], list[_Formula]()
        recipes = [study.encoder.recipe_of(term) for term in terms]
        depth = max(map(len, recipes), default=1)
        blocks = [np.zeros((2 + 2 * depth, 0), np.int64)]
        for term, recipe in zip(terms, recipes, strict=True):
            sources = [study.gaps.names.index(name) for name in study.terms.sources[term]]
            rows = np.flatnonzero((slots.of_cell[sources] < slots.size).any(axis=0))
            columns = np.arange(*study.terms.starts[term : term + 2])
            block = np.zeros((2 + 2 * depth, len(columns), len(rows)), np.int64)
            block[0], block[1], block[2 + depth :] = columns[:, None], rows, slots.size
            # The first piece's columns vary fastest.
            own_columns = np.unravel_index(columns - columns[0], [piece.width for piece in recipe], order="F")
            for d, (piece, own) in enumerate(zip(recipe, own_columns, strict=True)):
                offsets, block[2 + depth + d] = self._tabulate(piece, rows)
                block[2 + d] = offsets[own]
            blocks.append(block.reshape(len(block), -1))
        (self.columns, self.rows), offset, slot = np.split(np.hstack(blocks), [2, 2 + depth])
        self._lookup = CellLookup(
            n_cells=len(self.rows),
            depth=depth,
            offset=offset,
            slot=slot,
            table=np.concatenate(self._parts),
            present=study.x[self.columns, self.rows],
            has_formulas=bool(self._formulas),
        )

    def _tabulate(self, piece: Piece, rows: Ints) -> tuple[Ints, Ints]:
        """Adds a piece to the table. Returns its offsets, by its own columns and these rows, and each row's slot."""
        slots, start = self._slots, sum(map(len, self._parts))
        name, *others = expressions.sources(piece.expression)
        source, slot = self._gaps.names.index(name), np.full(len(rows), slots.size)
        if others:
            self._formulas.append(_Formula(piece, rows, start))
        else:
            slot = slots.of_cell[source, rows]
        # Each known row has a case of its own, and the cases of a gap follow them.
        is_known = slot == slots.size
        cases = np.concatenate([rows[is_known], np.zeros(0 if is_known.all() else len(slots.values[source]), np.int64)])
        cells = self._gaps.cells[np.array(self._sources)[:, None], cases]
        if not is_known.all():
            cells[self._sources.index(source), is_known.sum() :] = slots.values[source]
        self._parts.append(self._builder.piece(piece, cells).ravel())
        case_of_row = np.where(is_known, np.cumsum(is_known) - 1, is_known.sum())
        return start + len(cases) * np.arange(piece.width)[:, None] + case_of_row, slot

    def lookup(self, codes: Ints) -> CellLookup:
        """One for a single chain, which reads these codes."""
        lookup = copy.copy(self._lookup)
        lookup.codes, lookup.present = codes, lookup.present.copy()
        if self._formulas:
            lookup.table = table = lookup.table.copy()
            lookup.compute_formulas = ctypes.CFUNCTYPE(None)(lambda: self._compute_formulas(codes, table))
        return lookup

    def _compute_formulas(self, codes: Ints, table: Floats) -> None:
        for piece, rows, start in self._formulas:
            cells = np.array([self._slots.filled(self._gaps, codes, source, rows) for source in self._sources])
            table[start : start + piece.width * len(rows)] = self._builder.piece(piece, cells).ravel()


@routine
def find_changes(lookup: CellLookup, change: Floats) -> None:
    """How far the codes would move each cell. NaN where they leave it undefined."""
    if lookup.has_formulas:
        lookup.compute_formulas()
    table, codes = lookup.table, lookup.codes
    for c in range(lookup.n_cells):
        value = 1.0
        for d in range(lookup.depth):
            value *= table[lookup.offset[d][c] + codes[lookup.slot[d][c]]]
        change[c] = value - lookup.present[c]
