"""What the rest of the package may ask of a family."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Generic, Literal, TypeVar

from scipy import special

from bayesift.arrays import Floats
from bayesift.choices import FAMILY_LISTINGS, OutcomeKind
from bayesift.data.outcomes.base import Outcome
from bayesift.data.study import OutcomeRule, Response
from bayesift.families.base import BoundFamily
from bayesift.families.links import IDENTITY, Link
from bayesift.messages import Message

Kind = TypeVar("Kind", bound=Outcome)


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
    """Whether it has a baseline hazard, and so survival curves."""
    cluster_effect: ClassVar[str] = "normal random intercept"
    """What the rows of a cluster share, as a methods paragraph names it."""
    has_dispersion: ClassVar[bool] = False
    """Whether it estimates one, such as the residual variance."""
    closed_form: ClassVar[bool] = False
    """Whether evidence under a normal prior is exact, with no Laplace approximation."""

    @property
    def outcome(self) -> OutcomeKind | Literal["matched"]:
        return FAMILY_LISTINGS[self.name].outcome

    @property
    def is_survival(self) -> bool:
        """Whether fits have follow-up times, a baseline hazard and survival curves."""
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
    def predicts_risk(self) -> bool:
        return self.is_survival or self.is_binary

    @property
    def outcome_rule(self) -> OutcomeRule | None:
        """How to read a response, or None for a time to an event."""
        return None

    @abstractmethod
    def bind(self, outcome: Kind, options: LikelihoodOptions) -> BoundFamily:
        """Lays the outcome out for the family's kernels."""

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


class GlmBase(Family[Response]):
    """A family with an intercept whose likelihood is a product over the rows.

    In its methods `eta` is the linear predictor with the offset included, and has the rows on its last axis.
    """

    has_intercept = True
    response_above: ClassVar[float | None] = None
    """A limit that every response must exceed, beyond what its kind of outcome requires."""

    @property
    def outcome_rule(self) -> OutcomeRule:
        assert self.outcome != "matched"
        return OutcomeRule(self.name, self.outcome, self.link is not IDENTITY, self.response_above)

    @abstractmethod
    def log_density(self, outcome: Response, eta: Floats, dispersion: float) -> Floats:
        """Each row's, with all constants. A family without a dispersion ignores that argument."""


def three_digits(value: float) -> str:
    return f"{value:,.0f}" if 100 <= value < 1e9 else f"{value:#.3g}"
