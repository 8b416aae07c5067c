"""The values that saved results are made of. Each reader raises a ValueError or TypeError for a malformed one."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from bayesift.arrays import Model
from bayesift.data.saved import texts
from bayesift.data.study import Terms

Tree = dict[str, Any]
"""JSON values under string keys, with NumPy arrays of numbers allowed anywhere. Tuples come back as lists."""


def array(value: Any, dtype: Any, *shape: int | None, below: int | None = None) -> np.ndarray:
    """`value` as an array of this type and shape (None: any length).

    `below` also requires 0 <= value < below. Kernels do not check bounds, so check whatever they index by.
    """
    checked = np.asarray(value)
    checked = checked.astype(dtype, order="C", casting="same_kind" if checked.size else "unsafe")
    if any(want not in (None, have) for want, have in zip(shape, checked.shape, strict=True)):
        raise ValueError(f"an array has shape {checked.shape}, not {shape}")
    if below is not None and checked.size and not 0 <= checked.min() <= checked.max() < below:
        raise ValueError("an index is out of range")
    return checked


def pack(models: Sequence[Model]) -> Tree:
    terms = np.fromiter(itertools.chain.from_iterable(models), np.int32)
    return {"sizes": np.array([len(model) for model in models], np.int32), "terms": terms}


def unpack(saved: Tree, n_terms: int) -> list[Model]:
    terms = array(saved["terms"], np.int64, None, below=n_terms).tolist()
    ends = np.cumsum(array(saved["sizes"], np.int64, None, below=n_terms + 1)).tolist()
    if ends[-1] != len(terms) or len(ends) > 1_000_000:
        raise ValueError("the models' sizes do not add up")
    return [tuple(terms[start:end]) for start, end in itertools.pairwise([0, *ends])]


def model_from_saved(saved: Any, n_terms: int) -> Model:
    return tuple(array(saved, np.int64, None, below=n_terms).tolist())


def terms_to_saved(terms: Terms) -> Tree:
    return vars(terms) | {"parents": list(terms.parents.items())}


def terms_from_saved(saved: Tree) -> Terms:
    names, columns = texts(saved["names"]), texts(saved["columns"])
    p = len(names)
    starts, sources = array(saved["starts"], np.int64, p + 1), tuple(map(texts, saved["sources"]))
    if starts[0] or starts[-1] != len(columns) or (np.diff(starts) < 0).any() or len(sources) != p:
        raise ValueError("the terms do not match their columns")
    parents = {int(term): model_from_saved(above, p) for term, above in saved["parents"]}
    return Terms(names, columns, starts, model_from_saved(saved["forced"], p), parents, sources)
