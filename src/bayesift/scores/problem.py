"""A study, its family and an evidence, ready to score any model."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints, Model
from bayesift.data.checks.redundancy import FORCED_TIER, tiers
from bayesift.data.study import Study
from bayesift.errors import InputError
from bayesift.families import clusters, indicators
from bayesift.families.base import ClusterEffects, Dispersion, evaluate, lay_out, new_point
from bayesift.families.columns import standardise
from bayesift.families.cox.periods import CoxByPeriod, trend_by_row, with_trend
from bayesift.families.family import Family, LikelihoodOptions
from bayesift.families.indicators import prior_gram
from bayesift.families.registry import FAMILIES
from bayesift.runtime.lazy import cached_property
from bayesift.scores import fitting
from bayesift.scores.aliasing import find_aliased
from bayesift.scores.evidence import Conventional, Evidence, breadth
from bayesift.scores.modes import Modes, modes_in
from bayesift.scores.workspace import SEARCH_TOLERANCE, Batch, Fitter, first_gains

MOST_COLUMNS = 2_000
"""In one model."""
_TIGHT, _ROUGH = 1e-7, 0.1
_PILOT_COLUMNS = 10
_GROUPED_WORK = 25
"""How many times the work a row takes when groups' effects must be integrated out."""

Width = TypeVar("Width", float, np.floating, Floats)


class Problem:
    """Safe to share between threads. Tasks for other processes carry only its `fitter`."""

    is_for_means = False
    """Whether only the means of its predictions will be read, as in a fold."""

    def __init__(self, study: Study, evidence: Evidence | None = None, ties: str = "efron") -> None:
        self.study, self.evidence, self.ties = study, evidence or Conventional(), ties
        self._lay_out()
        evidence = self.evidence.chosen_for(self.family, self.n_free)
        self.evidence, was_closed = evidence, self.family.quadratic
        if was_closed and not evidence.closed_form:
            self._lay_out()
        self._build_scorer()

    def _lay_out(self) -> None:
        """The likelihood, its columns, and which of those can be fitted."""
        study = self.study
        options = LikelihoodOptions(self.ties, getattr(self.evidence, "baseline", "breslow"), self.evidence.closed_form)
        outcome, periods = study.outcome, study.terms.periods
        kind: Family[Any] = FAMILIES[study.family] if periods is None else CoxByPeriod(periods)
        self.family = clusters.bind(kind, outcome, options)
        self.columns = standardise(study.x, self.family, indicators.find(study))
        if periods is not None:
            self.columns = with_trend(study, self.family, self.columns)
        self.centre, self.sd = self.columns.centre, self.columns.sd
        self._is_forced = np.isin(np.arange(len(study.terms.names)), study.terms.forced)
        terms, owner = study.terms, study.terms.owners
        self._tier = tiers(study.x, terms)[owner]
        self.usable = self._usable_columns(self._tier)
        self.widths: Ints = np.bincount(owner[self.usable], minlength=len(terms.names))
        self.n_free = int(np.count_nonzero((self.widths * ~self._is_forced)[: terms.n_candidates]))

    def _build_scorer(self) -> None:
        terms, owner, likelihood = self.study.terms, self.study.terms.owners, self.family.likelihood
        tier, usable = self._tier, self.usable
        self.most_columns = int(max(0, min(usable.sum(), self.family.most_columns(), MOST_COLUMNS)))
        flat = int(self.family.intercept is not None)
        in_all = [*np.full(flat, len(usable)), *np.flatnonzero(usable & self._is_forced[owner])]
        recipe = self.evidence.recipe(self.family, np.arange(self.most_columns + 1.0))
        is_exact = self.family.quadratic
        self.scorer = fitting.Scorer(
            family=likelihood,
            n_terms=len(terms.names),
            starts=np.cumsum([0, *(self.widths * ~self._is_forced).tolist(), len(in_all)]),
            columns=np.append(np.flatnonzero(usable & ~self._is_forced[owner]), np.array(in_all, dtype=np.int64)),
            owner=np.append(np.where(self._is_forced[owner], len(terms.names), owner), len(terms.names)),
            tier=np.append(np.where(self._is_forced[owner], FORCED_TIER, tier), FORCED_TIER),
            flat=flat,
            most_columns=self.most_columns,
            skew=np.append(self.columns.skew, 1.0) * self.evidence.uses_curvature,
            unit=self.sd / np.where(usable, self.columns.scale, 1.0),
            quadratic=self.family.quadratic,
            null_loglik=evaluate(likelihood, likelihood.offset, new_point(likelihood)),
            precision=np.full(self.most_columns + 1, recipe.precision),
            settings=np.array(recipe.settings, dtype=float),
            begin=fitting.begin_least_squares if is_exact else fitting.begin,
            converge=fitting.converge_least_squares if is_exact else fitting.converge,
            finish=recipe.finish,
            guess=recipe.guess,
        )
        if recipe.barrier is not None:
            self.scorer.barrier = recipe.barrier
        self.fitter = Fitter(self.scorer)
        self.scorer.reference = self.log_bayes_factor(())
        if not math.isfinite(self.scorer.reference):
            raise self._too_many_forced()

    def _too_many_forced(self) -> InputError:
        return InputError(
            "The terms in every model ({names}) are linearly dependent, or have more columns than the rows"
            " can support. Name fewer in {@always}.",
            names=", ".join(self.study.terms.names[term] for term in self.study.terms.forced),
        )

    def __reduce__(self) -> tuple[Callable[..., Problem], tuple[object, ...]]:
        return Problem, (self.study, self.evidence, self.ties)

    @property
    def is_wide(self) -> bool:
        """Whether the free terms outnumber the events."""
        return self.n_free > self.family.n_scarce

    @property
    def breadth(self) -> float:
        return breadth(self.family, self.n_free)

    def seconds_per_fit(self, k: Width) -> Width:
        """For k free columns. A fixed yardstick, not a measurement, so that choices made by it repeat anywhere."""
        k = k + self.widths[self._is_forced].sum()
        per_row = 1 + k / 4 if self.scorer.quadratic else 10 + 2 * k + k * k / 15
        per_row *= _GROUPED_WORK if self.family.likelihood.is_grouped else 1
        return 1e-9 * (500 + 8 * k * k + self.family.likelihood.n * per_row)

    def width_of(self, model: Model) -> int:
        return int(self.widths[list({*model, *self.study.terms.forced})].sum())

    def log_bayes_factor(self, model: Model) -> float:
        """Against the forced terms alone, which the model is taken to include. Minus infinity if not allowed."""
        if self.width_of(model) > self.most_columns or not all(self.widths[list(model)] + self._is_forced[list(model)]):
            return -math.inf
        return float(self.fit_models([model], _TIGHT)[0].log_bayes_factor[0])

    def first_gains(self, terms: Ints) -> Floats:
        """By a score test, what each free term alone would add to the forced terms' log likelihood."""
        space, gains = self.fitter.workspace(), np.zeros(len(terms))
        root, fit = space.fits(2)
        first_gains(self.scorer, space.work, space.empty, root, fit, terms, gains)
        return gains

    def posterior_of(self, model: Model) -> Modes:
        """One model's modes. Even a model with a redundant term has them, without that term's columns."""
        if self.width_of(model) > self.most_columns:
            raise InputError(
                "This model cannot be fitted: it has {width:,} columns, and these data allow {most:,}."
                " Use a smaller model or the average.",
                width=self.width_of(model),
                most=self.most_columns,
            )
        found = self.modes_of([model], _TIGHT, lenient=True)
        if not found:
            raise InputError("This model cannot be fitted: no mode was found. Use a smaller model or the average.")
        return found[0]

    def aliased_columns(self, model: Model) -> Ints:
        """The model's design columns that its fit leaves out, because the others determine them."""
        columns = np.flatnonzero(self.usable & np.isin(self.study.terms.owners, [*model, *self.study.terms.forced]))
        gram = prior_gram(self.family.likelihood, columns)
        return columns[find_aliased(gram, self.scorer.owner[columns], self.scorer.tier[columns])[0]]

    def modes_of(
        self,
        models: Sequence[Model],
        tolerance: float = SEARCH_TOLERANCE,
        shares: Floats | None = None,
        lenient: bool = False,
    ) -> list[Modes]:
        """Many models' modes, grouped by width, without those that cannot be fitted. Put a typical model first.

        A prior with a mixture of scales gives each model several modes. With `shares`, from 0 to 1, a model has only
        the one at that quantile of its scales.
        """
        batch, _ = self.fit_models(models, tolerance, lenient=lenient)
        fitted = np.isfinite(batch.log_bayes_factor)
        precisions = self.evidence.posterior_precisions(self.scorer, batch.mixture, batch.looseness)
        if shares is not None:
            precisions = np.take_along_axis(precisions, (shares[:, None] * precisions.shape[1]).astype(np.int64), 1)
        if precisions.any():
            repeated = [model for model in models for _ in range(precisions.shape[1])]
            batch, _ = self.fit_models(repeated, tolerance, precisions.ravel(), lenient)
        return modes_in(batch, precisions, self.family, self.columns, fitted, self.whole_effects)

    def whole_effects(self, columns: Ints, beta: Floats, root: Floats, variances: Floats) -> tuple[Floats, Floats]:
        """Some modes and the roots of their covariances, with whatever a background adds to the same columns."""
        return beta, root

    def absorbed_shares(self) -> Floats:
        """By design column, roughly what share of the information about it a background takes."""
        return np.zeros(len(self.sd))

    def fit_models(
        self, models: Sequence[Model], tolerance: float, precision: Floats | None = None, lenient: bool = False
    ) -> tuple[Batch, Ints]:
        """The fitted batch, and the number of each model's columns in it."""
        terms = np.fromiter(itertools.chain.from_iterable(models), dtype=np.int64)
        owner = np.repeat(np.arange(len(models)), [len(model) for model in models])
        terms, owner = terms[~self._is_forced[terms]], owner[~self._is_forced[terms]]
        widths = np.bincount(owner, self.widths[terms], len(models)).astype(np.int64) + self.width_of(())
        if widths.max(initial=0) > self.most_columns:
            raise InputError("A model may have at most {most:,} columns with these data.", most=self.most_columns)
        starts = np.searchsorted(owner, np.arange(len(models) + 1))
        batch = self.fitter.fit(starts, terms, widths + self.scorer.flat, tolerance, precision, lenient)
        return batch, batch.widths

    def log_likelihood(
        self,
        columns: Ints,
        coefficients: Floats,
        intercept: Floats | None = None,
        dispersion: Dispersion = None,
    ) -> Floats:
        """For each row of coefficients, on the scale of `Modes`, with all constants.

        Without a dispersion, the negative binomial and the Gaussian maximise over theirs.
        """
        facts, levels = self.columns, np.zeros(len(coefficients))
        if intercept is not None:
            levels = intercept - coefficients @ (facts.centre - facts.origin)[columns]
        return self.family.log_likelihood(columns, coefficients * facts.scale[columns], levels, dispersion)

    def dispersion(self, model: Model) -> float | None:
        """Pearson's statistic over its degrees of freedom, where the outcome can vary more than the family allows."""
        outcome, family = self.study.outcome, FAMILIES[self.study.family]
        if family.overdispersion_remedy(outcome) is None:
            return None
        eta, df = self.score(model), outcome.weights.sum() - self.width_of(model) - 1
        eta += self.family.effects_at(eta).by_row
        eta += 0 if outcome.offset is None else outcome.offset
        residual, variance = family.derivatives(outcome, eta, 1.0)
        return float(outcome.weights @ (residual**2 / np.maximum(variance, 1e-300))) / df if df > 0 else None

    def cluster_effects(self, model: Model) -> ClusterEffects | None:
        if self.study.outcome.cluster is None:
            return None
        return self.effects_at(self.score(model), self.score(model, changing=True))

    def effects_at(self, score: Floats, change: Floats) -> ClusterEffects:
        """Given each row's linear predictor and what the periods' trend multiplies."""
        return self.family.effects_at(score, lay_out(change, self.family.rows) * trend_by_row(self.study, self.family))

    @cached_property
    def log_design_effects(self) -> Floats:
        """By term, summed over its columns. They are 0 where the rows are independent."""
        terms, precision = self.study.terms, max(self.scorer.precision[min(1, self.most_columns)], 1.0)
        by_column = self.family.log_design_effects(self._pilot, precision)
        return np.bincount(terms.owners, by_column * self.usable, len(terms.names)).astype(float)

    def _pilot(self) -> tuple[Ints, Floats]:
        """The columns and the mode of a model of the strongest candidates that would enter alone."""
        terms = self.study.terms
        free = np.setdiff1d(np.flatnonzero(self.widths[: terms.n_candidates]), terms.forced)
        margin = self.first_gains(free) - self.widths[free] * math.log(self.family.n_bic) / 2
        order = free[np.argsort(-margin, kind="stable")[: (margin > 0).sum()]]
        room = min(_PILOT_COLUMNS, self.most_columns - self.width_of(()))
        model = tuple(order[np.cumsum(self.widths[order]) <= room].tolist())
        batch, _ = self.fit_models([model], _ROUGH, precision=np.ones(1), lenient=True)
        return batch.columns, batch.beta if math.isfinite(batch.log_bayes_factor[0]) else np.zeros(len(batch.beta))

    def score(self, model: Model, changing: bool = False) -> Floats:
        """Each row's linear predictor at a model's mode, without any offset; or else its changing effects' part."""
        modes = self.posterior_of(model)
        mean, columns = modes.weight @ modes.mean, modes.columns[0]
        flat = len(mean) - len(columns)
        beta = mean[flat:] * (self.study.terms.varying[columns] == changing)
        return mean[:flat].sum() + beta @ (self.study.x[columns] - self.centre[columns, None])

    @cached_property
    def separating_terms(self) -> Model:
        """Terms that separate the outcome on their own, or have a level without events."""
        terms, family = self.study.terms, self.family
        found = np.add.reduceat(family.separating(self.study.x, self.columns.separates), terms.starts[:-1]) > 0
        for term in np.flatnonzero((np.diff(terms.starts) > 1) & ~found):
            block = self.study.x[terms.starts[term] : terms.starts[term + 1]]
            others = block.sum(axis=0)[family.rows]
            if ((others == 0) | (others == 1)).all() and (level := (others == 0) & (family.rows >= 0)).any():
                found[term] = family.cases.any() and not (family.cases[level].any() and family.controls[level].any())
        return tuple(np.flatnonzero((found & (self.widths > 0))[: terms.n_candidates]).tolist())

    def _usable_columns(self, tier: Ints) -> NDArray[np.bool_]:
        """Those that vary, less any that their own term and its parents determine, or that no model could fit."""
        terms, owner, usable = self.study.terms, self.study.terms.owners, self.columns.scale > 0
        likelihood = self.family.likelihood
        for term in {*np.flatnonzero(np.diff(terms.starts) > 1).tolist(), *terms.parents}:
            spans = [np.arange(*terms.starts[t : t + 2]) for t in (*terms.parents.get(term, ()), term)]
            columns = np.concatenate(spans)
            alike = np.zeros(len(columns), dtype=np.int64)
            aliased, _ = find_aliased(prior_gram(likelihood, columns), alike, alike)
            usable[spans[-1]] &= ~aliased[-len(spans[-1]) :]
        forced = np.flatnonzero(usable & self._is_forced[owner])
        aliased, allowed = find_aliased(prior_gram(likelihood, forced), owner[forced], tier[forced])
        if not allowed:
            raise self._too_many_forced()
        usable[forced[aliased]] = False
        return usable
