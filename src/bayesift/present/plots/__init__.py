"""Figures for a posterior, and the style that every figure of the package shares."""

from bayesift.present.plots.costs import CostPlots
from bayesift.present.plots.effects import EffectPlots
from bayesift.present.plots.predictions import PredictionPlots
from bayesift.present.plots.selection import SelectionPlots
from bayesift.present.plots.time import TimePlots
from bayesift.present.plots.validation import ValidationPlots
from bayesift.present.posterior import BasePosterior


class PosteriorPlots(SelectionPlots, EffectPlots, PredictionPlots, TimePlots, CostPlots, ValidationPlots):
    """`fit.plot`. Each method draws on `ax`, or on a new figure, and returns the axes.

    `coefficients` has many panels, so it returns their figure.
    """

    def __init__(self, fit: BasePosterior) -> None:
        super().__init__(fit)
        self._validate = fit.validate

    def __repr__(self) -> str:
        return f"<plots: {', '.join(name for name in dir(self) if not name.startswith('_'))}>"
