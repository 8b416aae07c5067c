"""What `cox` and `glm` return."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

if TYPE_CHECKING:
    from bayesift.results.plots import PosteriorPlots
    from bayesift.search.analysis import Analysis

Using = str | Sequence[str]
""""average", "best", "median", "full", or a list of terms."""


@dataclass(frozen=True)
class SearchFacts:
    """How the models were searched."""

    method: str
    n_scored: int
    chains: int
    """0 after enumeration."""
    sweeps: int
    largest_error: float
    interrupted: bool
    sentence: str
    """All of this in words."""


@dataclass(frozen=True)
class Validation:
    """Scores on rows that were left out. It prints as its table."""

    scores: pd.DataFrame
    """Indexed by "average", "best", "full": `concordance` or `auc` or `rmse`, `brier`, `log_score`."""
    calibration: pd.DataFrame
    """Long: `using`, `predicted`, `observed`, `lower`, `upper`, `n`; a row for each tenth of predicted risk."""
    horizon: float | None
    """For Cox, the time at which the Brier score and calibration are taken."""
    folds: int
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Diagnostics:
    """Checks of the model's assumptions."""

    proportional_hazards: pd.DataFrame | None
    """Cox only. Indexed by term, then "GLOBAL": `chisq`, `df`, `p`."""
    dispersion: float | None
    notes: tuple[str, ...]
    """What the checks mean, in words."""


class Posterior:
    """The posterior over models and their coefficients, on the user's scale and under the user's names.

    Every member works on a loaded fit too, unless it says that it needs the data: then it raises InputError.
    """

    family: str
    """"cox", "binomial", "poisson", "negative-binomial" or "gaussian"."""
    title: str
    """Such as "Cox regression of death over time"."""
    n_rows: int
    n_events: int | None
    converged: bool
    warnings: list[str]
    """Sentences that a summary must open with."""
    notes: list[str]
    """The warnings, then sentences on what was done to the data."""
    best_model: tuple[str, ...]
    median_model: tuple[str, ...]
    always: tuple[str, ...]
    """The forced terms."""
    inclusion: pd.DataFrame
    """By term: `probability`, `mc_error`; with costs also `cost` and `benefit_only`."""
    models: pd.DataFrame
    """Best first: `terms`, `probability`, `log_bayes_factor`, `size`, `cost` if any, `mc_error`."""
    sizes: pd.Series
    """The probability of each number of free terms, indexed by `size`."""
    trace: pd.DataFrame | None
    """Running inclusion of the leading terms, long: `chain`, `sweep`, `term`, `probability`. None if enumerated."""
    search: SearchFacts
    settings: dict[str, str]
    """Keyword to its value as Python source, such as {"evidence": "Conventional(g=1.0, baseline='breslow')"}."""
    evidence: str
    """"conventional", "robust", "bic" or "pimom"."""
    model_prior: str
    """Its name, such as "scott-berger"."""
    versions: dict[str, str]
    """Of Python, bayesift and the numerical libraries, when the analysis ran."""
    coding: Any
    """The data layer's Coding: the outcome's columns and labels."""
    encoder: Any
    """The data layer's Encoder; `encoder.variables` describes each source column, for a form."""
    columns: pd.Series
    """The term of each design column, indexed by design column."""
    ratio_name: str | None
    """"hazard ratio", "odds ratio", "rate ratio", or None for the Gaussian family."""
    follow_up: float | None
    """Cox: the last follow-up time."""
    has_data: bool
    """False for a loaded fit."""
    has_costs: bool
    budget: float | None
    cost_weight: float | None

    @classmethod
    def from_analysis(cls, analysis: Analysis) -> Posterior:
        raise NotImplementedError

    def findings(self) -> list[str]:
        """The result in plain sentences (warnings and notes are not among them)."""
        raise NotImplementedError

    def log_bayes_factor(self, terms: Sequence[str]) -> float:
        """Of any model, against the one with only the `always` terms."""
        raise NotImplementedError

    def joint_inclusion(self, terms: Sequence[str]) -> pd.Series:
        """The probability that `any`, and that `all`, of the terms are in the model."""
        raise NotImplementedError

    def coefficients(
        self, using: Using = "average", level: float = 0.95, terms: Sequence[str] | None = None
    ) -> pd.DataFrame:
        """By design column: `p_zero`, then `mean`, `sd`, `lower`, `upper` given inclusion. `terms` picks rows."""
        raise NotImplementedError

    def ratios(
        self, using: Using = "average", level: float = 0.95, terms: Sequence[str] | None = None
    ) -> pd.DataFrame:
        """By design column: `p_zero`, `ratio`, `lower`, `upper`, `ratio_per_sd`, `lower_per_sd`, `upper_per_sd`."""
        raise NotImplementedError

    def draws(self, n: int = 4000, using: Using = "average") -> pd.DataFrame:
        """Coefficient draws by design column, zeros included."""
        raise NotImplementedError

    def effect_draws(self, term: str, n: int = 4000, using: Using = "average") -> pd.DataFrame:
        """Draws of one term's coefficients given that it is included, however rare it is. Cheap on wide data."""
        raise NotImplementedError

    def needs(self, using: Using = "average") -> tuple[str, ...]:
        """The columns that new rows must have: what the models read, then any strata and offset."""
        raise NotImplementedError

    def typical(self, using: Using = "average") -> pd.DataFrame:
        """One row of new data with typical values in every column of `needs(using)`."""
        raise NotImplementedError

    def predict(self, new: Any, using: Using = "average", level: float = 0.95) -> pd.DataFrame:
        """On the index of `new`: `mean`, `lower`, `upper`."""
        raise NotImplementedError

    def survival(
        self, new: Any, times: Any = None, using: Using = "average", level: float = 0.95
    ) -> pd.DataFrame:
        """Long: `row`, `time`, `survival`, `lower`, `upper`.

        Without `times`: 0, the event times (at most 200 of them) and the end of follow-up, ready for a step plot.
        """
        raise NotImplementedError

    def equation(self, using: Using = "best", times: Any = None) -> pd.DataFrame:
        """The score as a table to apply by hand."""
        raise NotImplementedError

    def frontier(self) -> pd.DataFrame:
        """By rising cost, each model that no cheaper one beats: `terms`, `cost`, `log_bayes_factor`."""
        raise NotImplementedError

    def cost_path(self) -> pd.DataFrame:
        """Inclusion probabilities: a row for each `cost_weight` (the index), a column for each term."""
        raise NotImplementedError

    def comparison(self) -> pd.DataFrame:
        """The table of `compare`, with the rows "benefit only" and "cost-benefit"."""
        raise NotImplementedError

    def sensitivity(self) -> pd.DataFrame:
        """Inclusion by term, a column for each evidence and model prior; this fit's is first. Needs the data."""
        raise NotImplementedError

    def validate(self, folds: int = 5) -> Validation:
        """Repeat the whole analysis in each fold and score the rows left out. Needs the data."""
        raise NotImplementedError

    def diagnostics(self) -> Diagnostics:
        """Proportional hazards by term, dispersion, and whether survival is cause-specific."""
        raise NotImplementedError

    @property
    def plot(self) -> PosteriorPlots:
        """Matplotlib figures."""
        from bayesift.results.plots import PosteriorPlots

        return PosteriorPlots(self)

    def report(self, path: str | os.PathLike[str], **options: Any) -> Any:
        """Write one self-contained HTML file."""
        from bayesift.results.report import write_report

        return write_report(self, path, **options)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file for `bayesift.load`. It holds no patient rows."""
        raise NotImplementedError
