"""scikit-learn estimators. Each predicts by model averaging, and is also a feature selector."""

from __future__ import annotations

import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, get_args

import numpy as np
import pandas as pd
from joblib import effective_n_jobs

import bayesift as bs
from bayesift.choices import ModelChoice, families_for
from bayesift.data.options import check_choice, check_number
from bayesift.errors import missing_extra
from bayesift.options import CandidateOptions, ClusterOptions, HazardOptions, ModelOptions, PosteriorOptions, keywords

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.feature_selection import SelectorMixin
    from sklearn.utils import ClassifierTags, Tags, check_random_state
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import (
        check_array,
        check_consistent_length,
        check_is_fitted,
        column_or_1d,
        validate_data,
    )
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(missing_extra("bayesift.sklearn", "scikit-learn", "sklearn"), name=error.name) from error

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from bayesift.arrays import Floats

__all__ = ["BayesiftClassifier", "BayesiftRegressor", "BayesiftSurvival"]


@keywords
class _Estimator(CandidateOptions, ClusterOptions, ModelOptions, PosteriorOptions, SelectorMixin, BaseEstimator):
    """The parameters not listed here are those of `bayesift.cox`.

    Args:
        cluster: The feature, or features, whose rows share an effect. They travel with `X`, so every fold and every
            step of a pipeline has them. Without it, any `groups` of `fit` are the clusters.
        missing: "impute", "median" or "error". An estimator cannot drop rows.
        using: What predicts: "average", "best", "median" or "full". By default it is the average, or the best model
            if the `budget` cannot buy all the columns that the average reads.
        select: Whose columns `transform` keeps: the "median" or "best" model's, or those of the terms whose
            inclusion probability is above this number.
        random_state: The seed.
        n_jobs: How many cores to use. As in scikit-learn, None is one and -1 is all.

    Attributes:
        posterior_: The `Posterior`. After unpickling it is like a loaded one, and holds no training rows.
        inclusion_: Each term's inclusion probability.
        support_: Whether each feature is selected.
    """

    using: str | None = None
    select: str | float = "median"
    random_state: int | np.random.RandomState | None = 0
    n_jobs: int | None = None

    # Where scikit-learn routes metadata, the groups that make the folds then reach the fit unasked.
    __metadata_request__fit = {"groups": True}  # noqa: RUF012

    def _fit(
        self, analyse: Callable[..., bs.Posterior], table: pd.DataFrame, groups: ArrayLike | None, **roles: pd.Series
    ) -> Self:
        """Each role is a keyword of `analyse` that names a column, given as the column itself."""
        if groups is not None and self.cluster is None:
            roles["cluster"] = _column(groups, "groups", dtype=None)
        options = self.get_params(deep=False)
        check_choice("missing", self.missing, ("impute", "median", "error"))
        if (using := options.pop("using")) is not None:
            check_choice("using", using, get_args(ModelChoice))
        if isinstance(select := options.pop("select"), str):
            check_choice("select", select, ("median", "best"))
        else:
            check_number("select", select, at_least=0, below=1)
        if not isinstance(seed := options.pop("random_state"), int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        jobs, features = effective_n_jobs(options.pop("n_jobs")), table.columns
        for role, column in roles.items():
            check_consistent_length(table, column)
            options[role] = str(column.name)
            while options[role] in table:
                options[role] += "_"
            table = pd.concat([table, column.rename(options[role])], axis=1)
        self.posterior_ = fit = analyse(table, **options, seed=int(seed), jobs=jobs, progress=False)
        self.inclusion_ = fit.inclusion["probability"]
        if isinstance(select, str):
            kept = list(fit.needs(select))
        else:
            terms = self.inclusion_.index[self.inclusion_ > select]
            kept = [name for term in terms for name in ([term] if term in features else fit.needs([term]))]
        self.support_ = features.isin(kept)
        # Nobody reads a summary inside a pipeline.
        for warning in fit.warnings:
            warnings.warn(warning, UserWarning if fit.converged else ConvergenceWarning, stacklevel=3)
        return self

    def _table(self, X: ArrayLike, reset: bool) -> pd.DataFrame:
        """A frame keeps its text columns, which become factors. Unnamed features are x0, x1 and so on."""
        if not reset:
            check_is_fitted(self)
        if hasattr(X, "columns"):
            table = bs.read_table(validate_data(self, X, reset=reset, skip_check_array=True))
        else:
            finite = True if self.missing == "error" else "allow-nan"
            rows = 3 if reset else 1
            table = pd.DataFrame(validate_data(self, X, reset=reset, ensure_all_finite=finite, ensure_min_samples=rows))
        names = getattr(self, "feature_names_in_", None)
        names = [f"x{j}" for j in range(table.shape[1])] if names is None else names
        return table.set_axis(names, axis=1).reset_index(drop=True)

    def _complete(self, X: ArrayLike) -> pd.DataFrame:
        """The columns that prediction reads."""
        table = self._table(X, reset=False)[list(self.posterior_.needs(self.using))]
        if self.missing == "error" and len(gaps := table.columns[table.isna().any()]):
            raise bs.InputError(f"Column {gaps[0]!r} has missing values (NaN). Fill them in, or use missing='impute'.")
        return table

    def _mean(self, X: ArrayLike) -> Floats:
        table = self._complete(X)
        return self.posterior_.predict(table, self.using)["mean"].to_numpy(copy=True)

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = self.missing != "error"
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """The posterior travels in its saved form, which later releases read and which holds no training rows."""
        state = dict(super().__getstate__())
        posterior, saved = state.pop("_unpickled", (None, None))
        if posterior is not None and posterior is state.get("posterior_"):
            # A copy of a copy is the same bytes, even in a format that is no longer written.
            state["posterior_"] = saved
        elif "posterior_" in state:
            with tempfile.TemporaryDirectory() as folder:
                self.posterior_.save(file := Path(folder, "fit.bayesift"))
                state["posterior_"] = file.read_bytes()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "posterior_" in state:
            with tempfile.TemporaryDirectory() as folder:
                (file := Path(folder, "fit.bayesift")).write_bytes(state["posterior_"])
                posterior = bs.load(file)
            state = state | {"posterior_": posterior, "_unpickled": (posterior, state["posterior_"])}
        super().__setstate__(state)


@keywords
class BayesiftClassifier(ClassifierMixin, _Estimator):
    """Logistic regression for two classes, averaged over the choice of variables.

    Attributes:
        classes_: The two labels, sorted. The second is the event.
    """

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        table, labels = self._table(X, reset=True), _column(y, "y", dtype=None)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) != 2:
            raise bs.InputError(f"Only binary classification is supported, and y has {len(self.classes_)} classes.")
        return self._fit(bs.glm, table, groups, response=pd.Series(codes, name=labels.name))

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Each class's posterior mean probability."""
        event = self._mean(X)
        return np.column_stack([1 - event, event])

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The more probable class."""
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags = ClassifierTags(multi_class=False)
        return tags


@keywords
class BayesiftRegressor(RegressorMixin, _Estimator):
    """Linear or count regression, averaged over the choice of variables.

    Args:
        family: "gaussian", "gamma", "poisson" or "negative-binomial".
    """

    family: str = "gaussian"

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        check_choice("family", self.family, families_for("count", "measurement"))
        return self._fit(bs.glm, self._table(X, reset=True), groups, response=_column(y, "y"))

    def predict(self, X: ArrayLike) -> Floats:
        """The posterior mean of the response."""
        return self._mean(X)


@keywords
class BayesiftSurvival(HazardOptions, _Estimator):
    """Cox regression, averaged over the choice of variables.

    `y` is a structured array, as scikit-survival makes them: a true/false field for the event, then the time.
    With `varying`, `predict` gives the log hazard averaged over the events' times.
    """

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        table, (event, time) = self._table(X, reset=True), _outcome(y)
        return self._fit(bs.cox, table, groups, time=time, event=event)

    def predict(self, X: ArrayLike) -> Floats:
        """The log hazard relative to the training mean. Higher means an earlier event."""
        return self._mean(X)

    def predict_survival(self, X: ArrayLike, times: ArrayLike) -> Floats:
        """The probability of survival, by rows and times. Past the end of follow-up it is NaN."""
        table = self._complete(X)
        return self._survival(table, np.ravel(times))

    def predict_survival_function(self, X: ArrayLike) -> np.ndarray:
        """For each row, survival as a function of time, as scikit-survival's scorers expect."""
        table = self._complete(X)
        return np.array([partial(self._curve, table.iloc[[row]]) for row in range(len(table))])

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """Harrell's concordance."""
        from bayesift.assess.metrics import concordance
        from bayesift.data.study import Survival

        event, time = _outcome(y)
        outcome = Survival(
            np.asarray(time, float), np.asarray(event, bool), np.ones(len(time)), np.zeros(len(time), int)
        )
        return float(concordance(outcome, self.predict(X)).value)

    def _survival(self, table: pd.DataFrame, times: ArrayLike) -> Floats:
        long = self.posterior_.survival(table, times, self.using)
        return long["survival"].to_numpy(copy=True).reshape(len(table), -1)

    def _curve(self, row: pd.DataFrame, times: ArrayLike) -> Floats:
        return self._survival(row, np.ravel(times)).reshape(np.shape(times))


def _column(values: ArrayLike, name: str, dtype: type | None = np.float64) -> pd.Series:
    checked = check_array(column_or_1d(values, warn=True), ensure_2d=False, dtype=dtype, input_name=name)
    return pd.Series(checked, name=getattr(values, "name", None) or name)


def _outcome(y: ArrayLike) -> tuple[pd.Series, pd.Series]:
    """The events and the times."""
    y = np.asarray(y)
    fields = list(y.dtype.names or ())
    if len(fields) != 2 or y.dtype[0].kind != "b":
        raise bs.InputError(
            "y should be a 1d array with two fields, a true/false event and then the time. "
            "Make one with numpy.rec.fromarrays([event == 1, time], names=['event', 'time'])."
        )
    return _column(y[fields[0]], fields[0], bool), _column(y[fields[1]], fields[1])
