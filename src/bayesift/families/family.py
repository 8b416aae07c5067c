"""What the rest of the package may ask of a family."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, Literal, TypeVar

from scipy import special

from bayesift.arrays import Floats, Singles
from bayesift.choices import FAMILY_LISTINGS, OutcomeKind
from bayesift.data.outcomes.base import Outcome
from bayesift.data.outcomes.grades import GradeColumns
from bayesift.data.outcomes.response import CountColumns, MeasurementColumns, YesOrNoColumns
from bayesift.data.study import OutcomeRule, Response
from bayesift.families.base import BoundFamily
from bayesift.families.links import IDENTITY, Link
from bayesift.messages import Message

Kind = TypeVar("Kind", bound=Outcome)
ResponseKind = TypeVar("ResponseKind", bound=Response)
Real = TypeVar("Real", Floats, Singles)

INTERCEPT_NAME = "(intercept)"
_READERS = {"binary": YesOrNoColumns, "grade": GradeColumns, "count": CountColumns, "measurement": MeasurementColumns}


@dataclass(frozen=True)
class LikelihoodOptions:
    """The settings that can shape a likelihood or its prior's weights. A family reads those that concern it."""

    ties: str = "efron"
    baseline: str = "breslow"
    closed_form: bool = True
    """Whether the evidence can work from least squares."""


class Family(ABC, Generic[Kind]):
    """One kind of regression. A subclass of this, or of `GlmBase`, is all that the package knows about it."""

    name: ClassVar[str]
    """Its key in `choices.FAMILY_LISTINGS`."""
    title: ClassVar[str]
    models: ClassVar[str]
    """As a methods paragraph names them."""
    link: ClassVar[Link]
    """Between the linear predictor and what `predict` gives."""
    ratio: ClassVar[str | None]
    """What the exponential of a coefficient is called; None where effects are differences."""
    from_score: ClassVar[str]
    """How to finish a prediction by hand."""
    scarce: ClassVar[str] = "rows"
    """What `BoundFamily.n_scarce` counts, as words that follow the number."""
    has_intercept: ClassVar[bool] = False
    has_baseline: ClassVar[bool] = False
    """Whether its likelihood is partial, so that its curves need a baseline hazard and end with follow-up."""
    cluster_effect: ClassVar[str] = "normal random intercept"
    """What the rows of a cluster share, as a methods paragraph names it."""
    has_dispersion: ClassVar[bool] = False
    """Whether it estimates one, such as the residual variance."""
    has_nuisance: ClassVar[bool] = False
    """Whether it has parameters of its own that predictions depend on, as `profile.py` explains."""
    alternatives: ClassVar[tuple[str, ...]] = ()
    """Other families for the same outcome, which a sensitivity analysis tries."""
    closed_form: ClassVar[bool] = False
    """Whether evidence under a normal prior is exact, with no Laplace approximation."""

    @property
    def outcome(self) -> OutcomeKind | Literal["matched"]:
        return FAMILY_LISTINGS[self.name].outcome

    @property
    def is_survival(self) -> bool:
        """Whether fits have follow-up times and survival curves."""
        return self.outcome == "survival"

    @property
    def is_binary(self) -> bool:
        """Whether the outcome is yes or no, or successes out of trials, so that `predict` gives a probability."""
        return self.outcome == "binary"

    @property
    def is_matched(self) -> bool:
        """Whether cases are compared only within matched sets, so that predictions are relative."""
        return self.outcome == "matched"

    @property
    def is_ranked(self) -> bool:
        """Whether predictions are judged first by how well they put patients in order."""
        return self.outcome not in ("count", "measurement")

    @property
    def predicts_risk(self) -> bool:
        return self.is_survival or self.is_binary

    @property
    @abstractmethod
    def outcome_rule(self) -> OutcomeRule:
        """How its outcome is read."""

    @abstractmethod
    def bind(self, outcome: Kind, options: LikelihoodOptions) -> BoundFamily:
        """Lays the outcome out for the family's kernels."""

    def response(self, eta: Floats, nuisance: Floats) -> Floats:
        """What `predict` gives. Here and below, the family's own parameters are on the first axis of `nuisance`."""
        return self.link.inverse(eta)

    def log_density(self, outcome: Kind, eta: Floats, nuisance: Floats) -> Floats:
        """Where rows are independent: each row's, with all constants. `eta` has any offset, and the rows last."""
        raise NotImplementedError

    def chances(self, eta: Floats, nuisance: Floats) -> Floats:
        """For a graded outcome: each grade's probability, on a new axis before the last."""
        raise NotImplementedError

    def cumulative_hazard(self, time: Real, eta: Real, nuisance: Real) -> Real:
        """For a time to an event without a baseline hazard."""
        raise NotImplementedError

    def constants(self, intercept: Floats, nuisance: Floats, grades: Sequence[str]) -> dict[str, Floats]:
        """By name, the parameters that belong to no column."""
        return {INTERCEPT_NAME: intercept} if self.has_intercept else {}

    def departures(self, outcome: Kind, eta: Floats, nuisance: Floats, x: Floats) -> tuple[Floats, Floats] | None:
        """To test that effects are the same at every cutpoint: the score by direction and column, and its variance."""
        return None

    def standardised(self, outcome: Kind) -> tuple[Kind, float, float]:
        """The outcome less a level and over a unit, with those two. Clusters' effects have a prior on that scale."""
        return outcome, 0.0, 1.0

    def cluster_effects(self, size: float, shares: Floats) -> Floats:
        """What new clusters add to the linear predictor, at these quantiles of effects with this standard deviation."""
        return size * special.ndtri(shares)

    def overdispersion_remedy(self, outcome: Kind) -> Message | None:
        """What to do if the outcome varies more than the family allows; None if it cannot, so nothing is checked."""
        return None

    def derivatives(self, outcome: Kind, eta: Floats, dispersion: float) -> tuple[Floats, Floats]:
        """Where there is such a remedy or a closed form: each row's first derivative in eta, and minus its second."""
        raise NotImplementedError

    def dispersion_note(self, dispersion: float) -> str:
        """For a family that estimates a dispersion, a sentence on what it means."""
        raise NotImplementedError


class GlmBase(Family[ResponseKind]):
    """A family with an intercept whose likelihood is a product over the rows."""

    has_intercept = True
    response_above: ClassVar[float | None] = None
    """A limit that every response must exceed, beyond what its kind of outcome requires."""

    @property
    def outcome_rule(self) -> OutcomeRule:
        assert self.outcome != "matched"
        return OutcomeRule(
            self.name, self.outcome, _READERS[self.outcome], self.link is not IDENTITY, self.response_above
        )


def three_digits(value: float) -> str:
    return f"{value:,.0f}" if 100 <= value < 1e9 else f"{value:#.3g}"
