"""The settings that decide an analysis's answer."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from bayesift.families.registry import FAMILIES
from bayesift.options import declared
from bayesift.scores.evidence import Evidence
from bayesift.scores.priors import ModelPrior
from bayesift.search.analysis import Analysis
from bayesift.search.base import Search

_NOT_KEPT = ("costs", "jobs", "progress")
"""The record has the costs elsewhere, and the others have no bearing on the answer."""


@dataclass(frozen=True, kw_only=True)
class UsedSettings:
    """Each field is the keyword of its name. It is None where it has no bearing on the answer."""

    curves: bool | tuple[str, ...] | None = None
    interactions: bool | tuple[str, ...] | None = None
    varying: bool | tuple[str, ...] | None = None
    evidence: Evidence
    model_prior: ModelPrior
    max_size: int | None = None
    search: Search
    ties: str | None = None
    budget: float | None = None
    seed: int
    cost_weight: float | None = None
    further: dict[str, bool | int | float | str | tuple[str, ...]] = field(default_factory=dict)
    """Any other option of the engine that is not at its default, so that a new one needs no field here."""

    @classmethod
    def of(cls, analysis: Analysis) -> UsedSettings:
        given = analysis.settings
        known = {*(own.name for own in fields(cls)), *_NOT_KEPT}
        further = {
            name: getattr(given, name)
            for name, keyword in declared(type(given)).items()
            if name not in known and getattr(given, name) != keyword.default
        }
        return cls(
            curves=given.curves or None,
            interactions=given.interactions or None,
            varying=given.varying or None,
            evidence=given.evidence,
            model_prior=given.model_prior,
            max_size=None if given.max_size is None else int(given.max_size),
            search=given.search,
            ties=given.ties if FAMILIES[analysis.study.family].has_baseline else None,
            budget=None if given.budget == math.inf else given.budget,
            seed=int(given.seed),
            cost_weight=None if given.costs is None else analysis.cost_weight,
            further=further,
        )

    def as_keywords(self) -> dict[str, Any]:
        values = {name: value for name, value in vars(self).items() if name != "further"} | self.further
        return {name: value for name, value in values.items() if value is not None}

    def as_source(self) -> dict[str, str]:
        """Each keyword's value as Python source."""
        # NumPy's numbers then print as Python's do.
        with np.printoptions(legacy="1.25"):
            return {name: repr(value) for name, value in self.as_keywords().items()}
