"""A posterior's tables and numbers. Each member hands its work to a module that is imported when first needed."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal, Self

import pandas as pd
from numpy.typing import ArrayLike

from bayesift.data.names import resolve
from bayesift.data.pricing import price_list
from bayesift.errors import InputError, InputWarning
from bayesift.inference import joint, tables
from bayesift.inference.draws import Draws
from bayesift.inference.hazards.steps import curve_limit
from bayesift.inference.prediction import tables as predictions
from bayesift.inference.prediction.predictor import Predictor
from bayesift.inference.state import State, Using
from bayesift.present import findings
from bayesift.present.document import Block
from bayesift.present.result import Result
from bayesift.present.summary import summary
from bayesift.runtime.lazy import cached_property

if TYPE_CHECKING:
    from bayesift.present.adjusted import AdjustedEffect
    from bayesift.present.characteristics import Characteristics
    from bayesift.present.diagnostics import Diagnostics
    from bayesift.present.points import PointsChart
    from bayesift.present.validation import Validation
    from bayesift.scores.evidence import Evidence
    from bayesift.scores.priors import ModelPrior


class BasePosterior(Result):
    """The figures and the report are made from this. `Posterior` adds them, and describes the attributes."""

    def __init__(self, state: State) -> None:
        super().__init__(state.record)
        self._state = state
        self._record = record = state.record
        self.family, self.title = record.family, findings.title(record)
        self.best_model, self.median_model = record.names(record.found.models[0]), record.names(record.median_model)
        self.n_rows, self.n_events, self.follow_up = record.counts.rows, record.counts.events, record.counts.last_time
        self.sample_size = findings.sample_size(record)
        self.converged = bool(record.found.converged)
        self.search = findings.SearchFacts.of(record)
        self.settings = record.settings.as_source()
        self.default_using = state.default_using
        self.evidence, self.model_prior = record.evidence, record.model_prior
        self.ratio_name = record.regression.ratio
        self.has_data, self.has_costs = state.has_data, record.pricing is not None
        self.budget = record.pricing.budget if record.pricing else None
        self.cost_weight = record.pricing.weight if record.pricing else None
        if record.has_round_curves and self.follow_up is not None:
            self._add_note(curve_limit(self.follow_up))

    @cached_property
    def inclusion(self) -> pd.DataFrame:
        """By term: `probability`, `mc_error`; with costs also `cost` and `benefit_only`."""
        return tables.inclusion(self._record)

    @cached_property
    def variables(self) -> pd.DataFrame:
        """By variable: the `probability` that it matters and, if offered, that it `bends`, `interacts` or `varies`."""
        return joint.variables(self._record)

    @cached_property
    def credible_sets(self) -> pd.DataFrame:
        """For each sure signal, the fewest correlated `terms` that hold it with a `probability` of 0.95 or more."""
        return joint.credible_sets(self._state)

    @cached_property
    def models(self) -> pd.DataFrame:
        """The best models, best first: `terms`, `probability`, `log_bayes_factor`, `size`, any `cost`, `mc_error`."""
        return tables.models(self._record)

    @cached_property
    def sizes(self) -> pd.Series:
        """The probability of each number of free terms."""
        return pd.Series(self._record.found.sizes, name="probability").rename_axis("size")

    @cached_property
    def trace(self) -> pd.DataFrame | None:
        """The leading terms' running probabilities: `chain`, `sweep`, `term`, `probability`. None if enumerated."""
        return tables.trace(self._record)

    @cached_property
    def columns(self) -> pd.Series:
        """The term of each design column."""
        terms = self._record.terms
        names = tables.term_index(self._record)[terms.owners]
        return pd.Series(names, pd.Index(terms.columns, dtype=str, name="column"))

    @cached_property
    def scales(self) -> pd.DataFrame:
        """Each design column's training `mean` and `sd`, and if it is `continuous`: no level or part of a spline."""
        record = self._record
        table = {"mean": record.centre, "sd": record.sd, "continuous": record.continuous()}
        return pd.DataFrame(table, self.columns.index)

    @cached_property
    def gaps(self) -> pd.DataFrame:
        """By term that reads an imputed column: its `missing` rows, their `share`, and the `information_lost`."""
        from bayesift.present.characteristics import gaps_by_term

        return gaps_by_term(self._state)

    @cached_property
    def causes(self) -> dict[str, Self]:
        """Each competing cause's own posterior, by its value in the event's column. They are analysed on first use."""
        return {label: type(self)(state) for label, state in self._state.competing.items()}

    def findings(self) -> list[str]:
        """The result in plain sentences. Warnings and notes are not among them."""
        return findings.findings(self._state)

    def characteristics(self, variables: Sequence[str] | None = None) -> Characteristics:
        """A paper's Table 1 for the rows analysed, overall and by outcome class; for Cox, the median follow-up too.

        By default it has the columns that the terms read, or the 40 leading ones, and any strata.
        """
        from bayesift.assess.characteristics import characteristics
        from bayesift.present.characteristics import Characteristics

        return Characteristics(characteristics(self._state, variables))

    def log_bayes_factor(self, terms: Sequence[str]) -> float:
        """Of any model, against the one with only the `always` terms. Minus infinity if it cannot be fitted."""
        model, found = self._record.model(terms), self._record.found
        if not self.has_data and model in found.models:
            return float(found.log_bayes_factor[found.models.index(model)])
        return self._state.data("A model that is not among `models`").log_bayes_factor(model)

    def joint_inclusion(self, terms: Sequence[str]) -> pd.Series:
        """The probability that `any`, and that `all`, of the terms are in the model."""
        chosen = sorted(set(resolve(terms, self._record.terms.names, "term")))
        if not chosen:
            raise InputError("Name at least one term.")
        return pd.Series(joint.any_and_all(self._record, chosen), ["any", "all"], name="probability")

    def coefficients(
        self, using: Using = "average", level: float = 0.95, *, terms: Sequence[str] | None = None
    ) -> pd.DataFrame:
        """By design column: `p_zero`, then `mean`, `sd`, `lower` and `upper` given inclusion. `terms` picks rows."""
        from bayesift.inference.effects.summaries import coefficients

        return coefficients(self._state, self._state.choice(using), level, terms)

    def ratios(
        self, using: Using = "average", level: float = 0.95, *, terms: Sequence[str] | None = None
    ) -> pd.DataFrame:
        """`coefficients` as hazard, odds or rate ratios: `p_zero`, `ratio`, `lower`, `upper`, and any `_per_sd`."""
        from bayesift.inference.effects.summaries import ratios

        return ratios(self._state, self._state.choice(using), level, terms)

    def contrasts(
        self, using: Using = "average", level: float = 0.95, *, terms: Sequence[str] | None = None
    ) -> pd.DataFrame:
        """Effects per a round amount or, along a curve, at a low and a high value against a middling one.

        Each row has its `term`, the `probability` of that, and given it the `effect` as a ratio or a difference, with
        `lower` and `upper`. In the average, an `always` term has its adjusted effect. A term of a written interaction
        has a row for each subgroup.
        """
        from bayesift.present.shapes import contrast_table

        return contrast_table(self._state, self._state.choice(using), level, terms)

    def adjusted_effect(
        self,
        column: str,
        values: ArrayLike | None = None,
        times: ArrayLike | None = None,
        by: str | None = None,
        level: float = 0.95,
    ) -> AdjustedEffect:
        """The effect of a treatment or an exposure, adjusted for what predicts the outcome and for what predicts it.

        Args:
            column: The variable.
            values: The reference, and then the values to compare with it. By default they are the levels, or for a
                number a middling and a high round value.
            times: For survival, when to compare risks, and up to when to count time gained. By default a round time
                at which a quarter of the patients are still followed.
            by: A column whose subgroups are to have their own estimates. A number with many values is cut in thirds.
            level: Of the intervals.
        """
        from bayesift.inference.effects.request import EffectRequest
        from bayesift.inference.effects.standardised import standardised
        from bayesift.present.adjusted import AdjustedEffect

        request = EffectRequest.of(self.encoder, column, values, times, by, level)
        found = AdjustedEffect(standardised(self._state, request), self._record)
        for warning in found.messages:
            warnings.warn(InputWarning(warning), stacklevel=2)
        return found

    def draws(
        self, n: int = 4000, using: Using = "average", *, terms: Sequence[str] | None = None, intercept: bool = False
    ) -> pd.DataFrame:
        """Draws of the coefficients, zeros included. `terms` picks columns, and `intercept` adds the rest."""
        from bayesift.inference.effects.summaries import draws

        return draws(self._state, n, self._state.choice(using), terms, intercept)

    def effect_draws(self, term: str, n: int = 4000, using: Using = "average") -> pd.DataFrame:
        """Draws of one term's coefficients given that it is in, however rare it is. Each column is drawn alone."""
        from bayesift.inference.effects.summaries import effect_draws

        return effect_draws(self._state, term, n, self._state.choice(using))

    def effect(
        self,
        variable: str,
        values: ArrayLike | None = None,
        using: Using = "average",
        level: float = 0.95,
        *,
        reference: float | None = None,
    ) -> pd.DataFrame:
        """By value of a numeric column: the `effect`, as a ratio or a difference, with `lower` and `upper`.

        It is against the value `reference`, which by default is the median.
        It sums every term that reads the column, with the other columns typical. Models without it count as no effect.
        """
        from bayesift.inference.effects.shape import effect

        return effect(Draws(self._state, self._state.choice(using)), variable, values, level, reference)

    def ratios_by_time(self, term: str, using: Using = "average", level: float = 0.95) -> pd.DataFrame:
        """With `varying`, a term's hazard ratio in each period: `column`, `start`, `end`, `ratio`, `lower`, `upper`.

        Models without the term count as no effect.
        """
        from bayesift.inference.effects.shape import ratios_by_time

        return ratios_by_time(Draws(self._state, self._state.choice(using)), term, level)

    def needs(self, using: Using | None = None) -> tuple[str, ...]:
        """The columns that new rows must have: what the models of every cause read, and any strata and offset."""
        return self._predictor(using).needs()

    def typical(self, using: Using | None = None) -> pd.DataFrame:
        """One new row, with a typical value in each column of `needs`."""
        return self._predictor(using).typical()

    def predict(self, new: object, using: Using | None = None, level: float = 0.95) -> pd.DataFrame:
        """On the index of `new`: the `mean` response, or for Cox the relative log hazard, with `lower` and `upper`.

        With clusters the response is that in a new cluster. With matched sets, `mean` is the relative log odds,
        and for a parametric survival model it is the median time. An ordinal fit gives a row for each row of `new` and
        each grade: `row`, `grade`, `probability`, `lower`, `upper`.

        A row with gaps gets an answer from its other values, with a wider interval. Under `missing="drop"` or
        `"error"` it gets missing values.
        """
        return predictions.responses(self._predictor(using, competing=False), new, level)

    def survival(
        self,
        new: object,
        times: ArrayLike | None = None,
        using: Using | None = None,
        level: float = 0.95,
        *,
        id: str | None = None,
        given: ArrayLike | None = None,
    ) -> pd.DataFrame:
        """A row for each row of `new` and each time: `row`, `time`, `survival`, `lower`, `upper`.

        Past the end of follow-up they are missing. The default times are 0, up to 200 event times, and that end.
        A loaded fit's curves end before the last five patients do, and it warns of any time past that. A parametric
        fit's curves go on, and a column `extrapolated` marks the times past the end.

        With `id`, the rows of `new` that share its value are one patient's path, and give one curve. Each row holds
        from its time in the fit's `entry` column until the next starts.

        With `given`, one time or one for each curve, the patient is known to be free of the event at that time.
        `times` still count from the start of follow-up.
        """
        return predictions.curves(self._predictor(using, competing=False), new, times, level, id, "survival", given)

    def risk(
        self,
        new: object,
        times: ArrayLike | None = None,
        using: Using | None = None,
        level: float = 0.95,
        *,
        id: str | None = None,
        given: ArrayLike | None = None,
    ) -> pd.DataFrame:
        """The chance of the event by each time, allowing for competing causes: `row`, `time`, `risk`, `lower`, `upper`.

        With no other cause it is 1 - `survival`, whose arguments it takes.
        """
        return predictions.curves(self._predictor(using), new, times, level, id, "risk", given)

    def survival_time(
        self, new: object, horizon: float | None = None, using: Using | None = None, level: float = 0.95
    ) -> pd.DataFrame:
        """On the index of `new`: the `restricted_mean` and the `median` of `survival`, each with `_lower` and `_upper`.

        The mean is of the time free of the event up to the `horizon`, by default the end of follow-up. A median or a
        limit that the curve does not reach is missing. A parametric fit has a column `extrapolated`.
        """
        return predictions.survival_times(self._predictor(using, competing=False), new, horizon, level)

    def equation(self, using: Using = "best", times: ArrayLike | None = None) -> pd.DataFrame:
        """The score to apply by hand: each item's `value` and `how`. For Cox, baseline survival at `times` too."""
        from bayesift.present.equation import equation

        return equation(self._predictor(using, competing=False), times)

    def points(
        self, using: Using = "best", times: ArrayLike | None = None, *, units: Mapping[str, str] | None = None
    ) -> PointsChart:
        """A chart for paper: whole points for each variable's ranges, and each total's risk (for Cox, by `times`).

        `units`, by column, are printed beside the variables.
        """
        from bayesift.present.points import PointsChart

        return PointsChart(self._state, using, times, units or {})

    def prices(self) -> pd.DataFrame:
        """With costs, by `item`: its `cost`, and a `note` on shared costs and on strata, which are not charged."""
        costs = tables.pricing(self._record, "The list of prices").costs
        return price_list(costs, self._record.terms, self.encoder.strata_columns)

    def frontier(self) -> pd.DataFrame:
        """By rising cost, each model that no cheaper one beats: `terms`, `cost`, `log_bayes_factor`."""
        return tables.frontier(self._state)

    def cost_path(self) -> pd.DataFrame:
        """Inclusion probabilities, with a row for each `cost_weight` and a column for each term."""
        return tables.cost_path(self._state)

    def comparison(self, *, by: Literal["model", "term"] = "model") -> pd.DataFrame:
        """The table of `compare`, for the best model were everything free and the best model with costs."""
        from bayesift.assess.compare import with_and_without_costs

        return with_and_without_costs(self._state, by)

    def sensitivity(
        self, *, evidence: Sequence[str | Evidence] | None = None, model_prior: Sequence[str | ModelPrior] | None = None
    ) -> pd.DataFrame:
        """Inclusion by term: this fit's, then a column for each other `evidence` and each other `model_prior`."""
        from bayesift.assess.sensitivity import sensitivity

        return sensitivity(self._state, evidence, model_prior)

    def validate(
        self,
        folds: int = 5,
        *,
        horizon: float | None = None,
        landmark: float | None = None,
        by: str | None = None,
        data: object = None,
    ) -> Validation:
        """Score predictions on rows that they were not made from.

        Args:
            folds: Repeat the whole analysis without each of this many random parts of the rows, and score that part.
            horizon: For survival, the time by which risks are judged. By default, about the events' median.
            landmark: For survival, predict at this time, for those then at risk, from the values they then have.
                By default each subject is predicted at entry.
            by: Instead of random parts, leave out the rows with each value of this column, such as a centre. With
                `data`, score each such subgroup of that cohort too.
            data: Instead, score the fit as it stands on this cohort, which has the same columns.
        """
        from bayesift.assess import measures, validation
        from bayesift.present.validation import Validation

        measures.check_request(folds, by, data)
        if data is None:
            found = validation.internal(self._state, folds, by, horizon, landmark)
        else:
            found = validation.external(self._state, data, by, horizon, landmark)
        if found.design.may_be_kept:
            self._state.validations[found.design] = found
        return Validation(found, self._state)

    @property
    def validations(self) -> list[Validation]:
        """Those that have been run. A saved fit keeps them."""
        from bayesift.present.validation import Validation

        return [Validation(found, self._state) for found in self._state.validations.values()]

    def diagnostics(self, using: Using = "best") -> Diagnostics:
        """One model's proportional hazards by term, or its dispersion, and whether survival is cause-specific."""
        from bayesift.assess.diagnostics import diagnose
        from bayesift.present.diagnostics import Diagnostics

        model = self._state.choice(using)
        if model == "average":
            raise InputError("Diagnostics are for one model. Use 'best', 'median', 'full' or a list of terms.")
        return Diagnostics(diagnose(self._state, model), self._record)

    def _predictor(self, using: Using | None, competing: bool = True) -> Predictor:
        return Predictor.of(self._state, using, competing)

    def _blocks(self) -> list[Block]:
        return summary(self._state)
