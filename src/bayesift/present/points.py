"""A chart for paper: whole points for each variable, and the risk for each total."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayesift.errors import InputError
from bayesift.inference.chart.points import TOLERANCE, ChartItem, point_scale
from bayesift.inference.chart.ranges import Cells
from bayesift.inference.hazards.steps import curve_limit
from bayesift.inference.prediction.predictor import Predictor
from bayesift.inference.prediction.rows import as_frame, check_times
from bayesift.inference.state import State, Using
from bayesift.present import findings
from bayesift.present.causes import event_name
from bayesift.present.document import Block, Paragraph, Section, Table
from bayesift.present.equation import round_times
from bayesift.present.render import Printable, as_page, write_page
from bayesift.present.text import amount, percent
from bayesift.present.validation import Validation

_TERMINAL_WIDTH, _PAGE_WIDTH = 86, 125
"""The characters that the columns of a table share."""


class PointsChart(Printable):
    """Add the points of each variable, and look the total up. It prints as a chart.

    Attributes:
        points: A row for each `variable` and `range`, with its `points`. Variables that interact share their rows.
        risks: By total, the probability of the event: a column for each time, and for each stratum if there are any.
        agreement: The share of the training rows for which the chart is within 0.03 of the model.
    """

    def __init__(self, state: State, using: Using, times: ArrayLike | None, units: Mapping[str, str]) -> None:
        if not isinstance(units, Mapping):
            raise InputError("{@units} must give a unit for each of some columns.")
        self._predictor = predictor = Predictor.of(state, using)
        record, self._using, self._units = state.record, using, units
        self._times, labels = None, ["Risk"]
        if record.regression.is_survival:
            if record.has_round_curves and not record.counts.last_time:
                raise InputError(curve_limit(0))
            self._times = round_times(predictor) if times is None else np.unique(check_times(times))
            labels = [f"By {amount(time)}" for time in self._times]
            if not len(self._times) or self._times[-1] > predictor.event.baseline.steps.last_time.max(initial=0):
                raise InputError("{@times} must hold at least one time, and none past the end of follow-up.")
        elif times is not None:
            raise InputError("{@times} apply only to a time to an event.")
        self._scale = scale = point_scale(predictor, self._times)
        if record.encoder.strata_columns:
            labels = [f"{label}, {stratum}" for stratum in record.encoder.stratum_labels for label in labels]
        risks = scale.risks(predictor, scale.totals, self._times).reshape(len(scale.totals), -1)
        self.risks = pd.DataFrame(risks, pd.Index(scale.totals, name="total"), labels)
        lines = [line for item in scale.items for line in _lines(item)]
        self.points = pd.DataFrame(lines, columns=["variable", "range", "points"])
        self.agreement, self.title = scale.agreement, f"Risk of {event_name(record.coding)}, by points"

    def apply(self, new: object) -> pd.DataFrame:
        """On the index of `new`, what the chart gives by hand: the `total`, and the risk for each time."""
        frame, encoder = as_frame(new), self._predictor.record.encoder
        totals = self._scale.total_of(frame)
        risks = self._scale.risks(self._predictor, totals, self._times)[np.arange(len(frame)), encoder.strata(frame)]
        names = ["risk"] if self._times is None else [f"risk by {amount(time)}" for time in self._times]
        return pd.DataFrame(np.column_stack([totals, risks]), frame.index, ["total", *names])

    def validate(self, folds: int = 5, *, horizon: float | None = None, data: object = None) -> Validation:
        """Score the `chart` as it would be used by hand, beside its `model`, on rows that it was not made from.

        Each of the `folds` repeats the selection and makes its own chart. With `data`, this chart is scored on that
        cohort instead. For survival, risks are judged by the `horizon`, which by default is the chart's middle time.
        """
        from bayesift.assess import chart, measures

        measures.check_request(folds, None, data)
        state = self._predictor.event.state
        if horizon is None and self._times is not None:
            horizon = self._times[(len(self._times) - 1) // 2]
        if data is None:
            return Validation(chart.internal(state, self._using, self._times, folds, horizon), state)
        return Validation(chart.external(self._predictor, self._scale, data, horizon), state)

    def write(self, path: str | os.PathLike[str]) -> Path:
        """Write the chart as one HTML page, to be printed."""
        subtitle = findings.sample_size(self._predictor.record)
        return write_page(as_page(self.title, subtitle, [Section("Chart", self.tables())]), path)

    def tables(self, width: int = _PAGE_WIDTH) -> list[Block]:
        """The chart without its title."""
        variables = {
            str(variable): list(zip(rows["range"], rows["points"].map(str), strict=True))
            for variable, rows in self.points.groupby("variable", sort=False)
        }
        shown = self.risks.map(_risk)
        runs = shown.ne(shown.shift()).any(axis=1).cumsum()
        totals = [(_span(rows.index[0], rows.index[-1]), *rows.iloc[0]) for _, rows in shown.groupby(runs)]
        time = self._predictor.record.coding.columns.get("time")
        caption = "Then look the total up."
        if time:
            caption += f" Times are in {self._units.get(time, f'the unit of {time}')}."
        if self._times is not None and self._times[-1] > (end := self._predictor.record.counts.last_time or 0):
            caption += f" Past {amount(end)} the risks are extrapolated."
        caption += (
            f" For {percent(self.agreement)} of the rows analysed, this is within {TOLERANCE} of the model's risk."
        )
        first = "Add up the points, one line for each variable. A value that falls between two lines takes the first."
        names = [cells.variable for item in self._scale.items for cells in item.cells if cells.variable in self._units]
        if names:
            first += f" Units: {'; '.join(f'{name}, {self._units[name]}' for name in names)}."
        return [
            *([_in_columns(("Value", "Points"), variables, first, width)] if variables else []),
            _in_columns(("Total", *shown), {"": totals}, caption, width),
        ]

    def _blocks(self) -> list[Block]:
        return [Paragraph(self.title, "title"), *self.tables(_TERMINAL_WIDTH)]


def _risk(value: float) -> str:
    if np.isnan(value):
        return "–"
    return "<1%" if value < 0.005 else ">99%" if value >= 0.995 else f"{value:.0%}"


def _span(first: int, last: int) -> str:
    return str(first) if first == last else f"{first}–{last}"


def _lines(item: ChartItem) -> Iterator[tuple[str, str, int]]:
    """Neighbouring ranges with the same points make one line."""
    *outer, last = item.cells
    for place in itertools.product(*(range(len(cells)) for cells in outer)):
        given = [f"{cells.variable} {_label(cells, k, k + 1)}" for cells, k in zip(outer, place, strict=True)]
        heading, points = f"{last.variable}, if {' and '.join(given)}" if given else last.variable, item.points[place]
        starts = np.arange(len(last)) if last.levels else np.flatnonzero(np.diff(points, prepend=-1))
        for first, stop in itertools.pairwise([*starts, len(last)]):
            yield heading, _label(last, first, stop), int(points[first])


def _label(cells: Cells, first: int, stop: int) -> str:
    """For the cells from `first` up to `stop`."""
    if cells.levels:
        return cells.levels[first]
    start, has_open_ends = amount(cells.edges[first]), cells.is_rare.any()
    if stop == len(cells):
        return start if first == stop - 1 and not has_open_ends else f"{start} or more"
    if first == 0 and has_open_ends:
        return f"under {amount(cells.edges[stop])}"
    end = amount(round(cells.last_in(stop - 1), 12))
    return start if end == start else f"{start} to {end}"


def _in_columns(header: Sequence[str], parts: Mapping[str, Sequence[Sequence[str]]], caption: str, room: int) -> Table:
    """A long, narrow table folded to fit across a page. Each part has a heading, which a new column repeats."""
    blank, lines = [""] * len(header), [line for part in parts.values() for line in part]
    widths = [max(map(len, column)) for column in zip(header, *lines, strict=True)]
    width = sum(widths[1:]) + max(widths[0], *map(len, parts)) + 2 * len(header) + 2
    count = int(np.clip(min(room // width, len(lines) // 8), 1, 4))
    height = -(-(len(lines) + (2 * len(parts) + 2 * count if any(parts) else 0)) // count)
    columns: list[list[Sequence[str]]] = [[]]
    for heading, part in parts.items():
        for place, line in enumerate(part):
            # A short part is not broken across columns.
            needed = 1 if place else min(len(part), 4) + 2
            if len(columns[-1]) + needed > height and columns[-1] and len(columns) < count:
                columns.append([])
            if heading and (not place or not columns[-1]):
                columns[-1] += [*([blank] if columns[-1] else []), [heading, *blank[1:]]]
            columns[-1].append(line)
    rows = [[cell for line in across for cell in line] for across in itertools.zip_longest(*columns, fillvalue=blank)]
    align = "<" + ">" * (len(header) - 1)
    return Table([*header] * len(columns), rows, align * len(columns), caption, fold=len(header))
