"""Value labels, as statistics programs attach them to codes."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Real
from typing import Any

import pandas as pd

from bayesift.data.names import join
from bayesift.data.provenance import annotated
from bayesift.data.values import cells
from bayesift.messages import Column, quote, say


def labelled(frame: pd.DataFrame, labels: Mapping[str, Mapping[Any, str]]) -> pd.DataFrame:
    """Labels become levels in the order of their codes. A measurement with only a few labels stays a number."""
    notes, codebook = [], {}
    for name, meanings in labels.items():
        present = sorted(value for value in frame[name].dropna().unique().tolist() if value != "")
        named = [value for value in present if value in meanings]
        if len(named) > len(present) / 2:
            levels = {value: cells.label(meanings.get(value) or value) for value in present}
            frame[name] = frame[name].map(levels).astype(pd.CategoricalDtype(list(dict.fromkeys(levels.values()))))
            if len(set(levels.values())) == len(levels) and isinstance(present[0], Real):
                codebook[name] = {label: float(code) for code, label in levels.items()}
        elif named:
            notes.append(
                say(
                    "{column} has labels on only some values, so {values} stayed as it is. "
                    "If that means missing, give it in {@missing_values}.",
                    column=Column(name),
                    values=join([f"{cells.label(value)} ({quote(meanings[value])})" for value in named], 5),
                )
            )
    return annotated(frame, notes, codebook)
