"""What is known about an analysis as soon as its search ends. It holds no rows."""

from __future__ import annotations

import dataclasses
import itertools
import platform
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints, Model
from bayesift.data.names import resolve
from bayesift.data.outcomes.base import Counts
from bayesift.data.outcomes.coding import Coding
from bayesift.data.pricing import Costs, ceiling
from bayesift.data.provenance import file_name
from bayesift.data.saved import DesignSizes, require, require_indices, require_shape, require_starts
from bayesift.data.study import Study, Terms
from bayesift.data.terms.encoder import Encoder
from bayesift.families.family import Family
from bayesift.families.registry import FAMILIES
from bayesift.inference.settings import UsedSettings
from bayesift.messages import Message, sentences
from bayesift.search.analysis import Analysis
from bayesift.search.found import Found

MOST_LISTED = 200
"""Names in the code that repeats an analysis."""
_LIBRARIES = ("bayesift", "numpy", "scipy", "pandas", "numba")


@dataclass(frozen=True)
class Pricing:
    """The costs, and the answer had there been none."""

    costs: Costs
    weight: float
    budget: float | None
    free_inclusion: Floats
    free_best: Model
    free_log_bayes_factor: float
    """NaN, like `free_inclusion`, if the analysis stopped before they were found."""

    @property
    def full_cost(self) -> float:
        return self.costs.of(tuple(range(len(self.free_inclusion))))

    @property
    def full_is_over_budget(self) -> bool:
        return self.budget is not None and self.full_cost > ceiling(self.budget)

    def check_saved(self, sizes: DesignSizes) -> None:
        require_shape((sizes.terms,), self.free_inclusion)
        require_indices(self.free_best, below=sizes.terms)


@dataclass(frozen=True, kw_only=True)
class BaseRecord:
    """What is known of every result, a posterior or a decision."""

    terms: Terms
    encoder: Encoder
    coding: Coding
    seed: int
    versions: dict[str, str]
    interrupted: bool
    warnings: tuple[Message, ...]
    notes: tuple[Message, ...]
    data_file: str | None = None
    """The name of the file that the table was read from."""
    shareable: bool = False
    """Whether this is the form that is saved and reported, which holds no patient's extreme value or time."""
    early_format: int | None = None
    """That of the file that this comes from, if it was written before the present rules on what may be shared."""

    def names(self, model: Iterable[int]) -> tuple[str, ...]:
        return tuple(map(self.terms.names.__getitem__, model))

    def model(self, names: object) -> Model:
        """The model with these terms, the parents of any children among them, and the forced ones."""
        named = resolve(names, self.terms.names, "term")
        parents = [parent for term in named if term in self.terms.kinds for parent in self.terms.parents[term]]
        return tuple(sorted({*named, *parents, *self.terms.forced}))

    def columns_of(self, terms: Sequence[int] | Ints) -> Ints:
        """The terms' design columns, in the terms' order."""
        chosen = np.asarray(terms, dtype=np.int64)
        first, widths = self.terms.starts[chosen], np.diff(self.terms.starts)[chosen]
        return np.repeat(first - (np.cumsum(widths) - widths), widths) + np.arange(widths.sum())

    def check_saved(self, sizes: DesignSizes) -> None:
        terms = self.terms
        require(self.encoder.names == terms.names and len(terms.sources) == sizes.terms)
        require_starts(terms.starts, sizes.terms, sizes.columns)
        require_indices(flatten([terms.forced, tuple(terms.parents), *terms.parents.values()])[1], below=sizes.terms)
        require(list(terms.kinds) == list(range(terms.n_candidates, sizes.terms)))
        require(all(terms.parents.get(child) for child in terms.kinds))
        require_indices(terms.screened, below=terms.n_candidates)


@dataclass(frozen=True, kw_only=True)
class Record(BaseRecord):
    """What is known of a posterior."""

    family: str
    counts: Counts
    centre: Floats
    sd: Floats
    """Each design column's training mean and standard deviation."""
    found: Found
    median_model: Model
    pricing: Pricing | None
    settings: UsedSettings
    unused: tuple[str, ...] | None
    """The columns to `exclude` so that the rest are the terms, formulas aside. None if no short list does that."""

    @classmethod
    def of(cls, analysis: Analysis) -> Record:
        study, settings, found = analysis.study, analysis.settings, analysis.found
        pricing = None
        if settings.costs is not None:
            without: Any = np.full(len(found.inclusion), np.nan), (), np.nan
            if (free := analysis.benefit_only) is not None:
                without = free.inclusion, free.models[0], float(free.log_bayes_factor[0])
            pricing = Pricing(settings.costs, float(analysis.cost_weight), settings.budget, *without)
        return cls(
            family=study.family,
            terms=study.terms,
            encoder=study.encoder,
            coding=study.coding,
            data_file=file_name(study.frame),
            counts=study.outcome.counts(),
            centre=analysis.problem.centre,
            sd=analysis.problem.sd,
            found=dataclasses.replace(found, notes=(), warnings=()),
            median_model=analysis.median_model,
            pricing=pricing,
            seed=int(settings.seed),
            settings=UsedSettings.of(analysis),
            versions=versions(),
            interrupted=analysis.interrupted,
            warnings=distinct([*found.warnings, *study.warnings]),
            notes=distinct([*study.notes, *found.notes]),
            unused=_unused(study),
        )

    @property
    def regression(self) -> Family[Any]:
        """The family that `family` names."""
        return FAMILIES[self.family]

    @property
    def has_round_curves(self) -> bool:
        """Whether its baseline hazard is the shareable one, which ends before the last five patients do."""
        return self.shareable and self.regression.has_baseline

    @property
    def evidence(self) -> str:
        return self.settings.evidence.name

    @property
    def model_prior(self) -> str:
        return self.settings.model_prior.name

    def continuous(self) -> NDArray[np.bool_]:
        """The design columns for which an effect per standard deviation means something."""
        # Only a column of two neighbouring whole numbers has a variance this low for its mean.
        share, variance, n = self.centre % 1, self.sd**2, self.counts.subjects or self.counts.rows
        least = share * (1 - share)
        found = (variance < least * (1 - 1e-9)) | (variance > least * (1 + 1e-9) * n / max(n - 1, 1))
        splines = [name for name, recipe in self.encoder.recipes.items() if any(piece.knots for piece in recipe)]
        found[self.columns_of([*resolve(splines, self.terms.names, "term"), *self.terms.kinds])] = False
        return found

    def check_saved(self, sizes: DesignSizes) -> None:
        super().check_saved(sizes)
        require(self.family in FAMILIES)
        require_shape((sizes.columns,), self.centre, self.sd)
        require_indices(self.median_model, below=sizes.terms)
        _check_found(self.found, sizes)


def distinct(messages: Iterable[Message | str]) -> tuple[Message, ...]:
    return tuple(dict.fromkeys(sentences([text]) if isinstance(text, str) else text for text in messages))


def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: import_module(name).__version__ for name in _LIBRARIES}


def flatten(models: Sequence[Model]) -> tuple[Ints, Ints]:
    """For each term of each model: the model's position, and the term."""
    owner = np.repeat(np.arange(len(models)), np.fromiter(map(len, models), np.int64, len(models)))
    return owner, np.fromiter(itertools.chain.from_iterable(models), np.int64, len(owner))


def _unused(study: Study) -> tuple[str, ...] | None:
    names, variables = study.terms.names, study.encoder.variables
    claimed, read = {*study.coding.columns.values(), *study.encoder.strata_columns}, set(variables)
    others = [name for name in study.frame.columns.tolist() if name not in claimed]
    kept = tuple(name for name in others if name in read)
    in_order = names[: len(kept)] == kept and read.isdisjoint(names[len(kept) :])
    if not in_order or len(others) - len(kept) > MOST_LISTED:
        return None
    return tuple(name for name in others if name not in read)


def _check_found(found: Found, sizes: DesignSizes) -> None:
    require(found.models and found.sample and found.sizes.ndim == 1)
    require_shape((sizes.terms,), found.inclusion, found.mc_error)
    require_shape((len(found.models),), found.probability, found.probability_error, found.log_bayes_factor)
    require_indices(flatten([*found.models, *found.sample])[1], below=sizes.terms)
    if trace := found.trace:
        require_shape((len(trace.inclusion), *trace.sweeps.shape, *trace.terms.shape), trace.inclusion)
        require_indices(trace.terms, below=sizes.terms)
