import importlib
import pickle
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.metrics import as_integrated_brier_score_scorer, concordance_index_censored
from sksurv.util import Surv

import bayesift as bs
from bayesift.sklearn import BayesiftClassifier, BayesiftRegressor, BayesiftSurvival

quiet = pytest.mark.filterwarnings("ignore::UserWarning")


def as_outcome(y):
    """A check's target as times, with the longest censored. Targets that are meant to be refused stay as they are."""
    if y is None or np.ndim(np.asarray(y)) != 1 or np.iscomplexobj(np.asarray(y)):
        return y
    time = np.asarray(y, dtype=float)
    return np.rec.fromarrays([(time < time.max(initial=0)) | (np.arange(len(time)) % 2 == 0), time])


class SurvivalOnPlainTargets(BayesiftSurvival):
    def fit(self, X, y):
        return super().fit(X, as_outcome(y))

    def score(self, X, y):
        return super().score(X, as_outcome(y))


CHECKED = [BayesiftClassifier(), BayesiftRegressor(), SurvivalOnPlainTargets()]


@quiet
@estimator_checks.parametrize_with_checks(CHECKED)
@pytest.mark.long
def test_estimator_checks(estimator, check):
    check(estimator)


@quiet
@pytest.mark.parametrize("estimator", CHECKED, ids=repr)
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform_pandas,
    ],
)
def test_checks_on_feature_names(estimator, check):
    check(type(estimator).__name__, estimator)


@pytest.fixture(scope="module")
def pima():
    data = bs.datasets.pima()
    return data.drop(columns="type"), data["type"]


@pytest.fixture(scope="module")
def pbc():
    data = bs.datasets.pbc()[["time", "death", "age", "bili", "chol", "edema", "spiders"]]
    return data.iloc[:, 2:], Surv.from_arrays(data["death"] == 1, data["time"]), data


def test_the_classifier_is_glm(pima):
    x, y = pima
    model, fit = BayesiftClassifier().fit(x, y), bs.glm(bs.datasets.pima(), response="type")
    assert model.inclusion_["age"] == pytest.approx(0.3671, abs=1e-4)
    np.testing.assert_allclose(model.predict_proba(x)[:, 1], fit.predict(x)["mean"])
    assert list(model.classes_) == ["No", "Yes"]
    assert model.score(x, y) > 0.75


def test_the_survival_estimator_is_cox(pbc):
    x, y, data = pbc
    model, fit = BayesiftSurvival().fit(x, y), bs.cox(data, time="time", event="death")
    np.testing.assert_allclose(model.predict(x), fit.predict(x)["mean"])
    assert model.score(x, y) == pytest.approx(concordance_index_censored(y["event"], y["time"], model.predict(x))[0])
    curves = model.predict_survival(x[:3], [365, 1825])
    np.testing.assert_allclose(curves.ravel(), fit.survival(x[:3], [365, 1825])["survival"])
    np.testing.assert_allclose([curve([365, 1825]) for curve in model.predict_survival_function(x[:3])], curves, 1e-5)


def test_scikit_survival_scores_it_as_it_does_its_own(pbc):
    x, y, _ = pbc
    ours, theirs = (
        as_integrated_brier_score_scorer(model, times=[500, 1000, 2000]).fit(x, y).score(x[:40], y[:40])
        for model in (BayesiftSurvival(using="full"), CoxPHSurvivalAnalysis())
    )
    assert ours == pytest.approx(theirs, abs=0.005)


def test_counts():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 4))
    model = BayesiftRegressor(family="poisson").fit(x, rng.poisson(np.exp(1 + 0.5 * x[:, 2])))
    assert list(model.get_feature_names_out()) == ["x2"]
    np.testing.assert_allclose(model.predict(x), np.exp(1 + 0.5 * x[:, 2]), rtol=0.15)


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({}, "npreg glu bmi ped"),
        ({"select": 0.3}, "npreg glu bmi ped age"),
        ({"select": "best", "always": "bp"}, "npreg glu bp bmi ped"),
        ({"select": 0.5, "terms": "log(glu) + spline(age) + bp"}, "glu age"),
        ({"terms": ["glu", "bmi"], "costs": {"glu": 10, "bmi": 1}, "budget": 5}, "bmi"),
    ],
)
def test_selection(pima, options, kept):
    x, y = pima
    chosen = BayesiftClassifier(**options).set_output(transform="pandas").fit_transform(x, y)
    pd.testing.assert_frame_equal(chosen, x[kept.split()])


def test_a_selector_in_a_grid_search(pima):
    x, y = pima
    pipeline = make_pipeline(BayesiftClassifier(), LogisticRegression(max_iter=1000))
    grid = {"bayesiftclassifier__max_size": [1, None], "bayesiftclassifier__evidence": [bs.Bic()]}
    search = GridSearchCV(pipeline, grid, cv=2, scoring="neg_log_loss", error_score="raise").fit(x, y)
    assert search.best_params_["bayesiftclassifier__max_size"] is None
    assert {"glu", "bmi"} <= set(search.best_estimator_[:-1].get_feature_names_out())


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.from_pandas])
def test_text_columns_are_factors_and_names_cannot_clash(pima, frame):
    x, y = pima
    x = frame(pd.DataFrame({"type": np.where(x["glu"] > 130, "high", "low"), "bp": x["bp"]}).rename(index=str))
    model = BayesiftClassifier().fit(x, y)
    assert model.inclusion_["type"] > 0.99
    assert set(model.predict(x)) == {"No", "Yes"}


@pytest.mark.parametrize("routing", [False, True])
def test_grouped_folds_fit_the_clusters_and_select_no_noise(routing):
    """Every feature is noise, and like the outcome it is nearly constant within a centre."""
    rng = np.random.default_rng(0)
    centre = np.repeat(np.arange(30), 20)
    x = pd.DataFrame(rng.normal(size=(30, 5))[centre] + 0.05 * rng.normal(size=(600, 5))).add_prefix("x")
    y = rng.normal(size=30)[centre] + 0.5 * rng.normal(size=600)

    def selected(model, features):
        folds = cross_validate(model, features, y, cv=GroupKFold(3), return_estimator=True, **groups)
        return sum(fitted.support_.sum() for fitted in folds["estimator"])

    groups = {"groups": centre}
    assert selected(BayesiftRegressor(), x) >= 6
    if routing:
        groups = {"params": {"groups": centre}}
        with config_context(enable_metadata_routing=True):
            assert selected(BayesiftRegressor(), x) <= 1
    else:
        assert selected(BayesiftRegressor(cluster="centre"), x.assign(centre=centre)) <= 1


def test_missing_values_are_refused_or_filled(pima):
    x, y = pima
    gaps = x.assign(glu=x["glu"].mask(x.index < 5))
    with pytest.raises(bs.InputError, match="glu"):
        BayesiftClassifier(missing="error").fit(gaps, y)
    with pytest.raises(bs.InputError, match="glu"):
        BayesiftClassifier(missing="error").fit(x, y).predict(gaps)
    imputed = BayesiftClassifier().fit(gaps, y).predict_proba(gaps)
    assert np.abs(imputed - BayesiftClassifier().fit(x, y).predict_proba(gaps)).max() < 0.05
    model = BayesiftClassifier(missing="median").fit(gaps, y)
    np.testing.assert_allclose(model.predict_proba(gaps), model.predict_proba(gaps.fillna(gaps.median())))


def test_a_pickle_predicts_the_same_and_holds_no_rows(pbc):
    x, y, _ = pbc
    model = BayesiftSurvival().fit(x, y)
    loaded = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(model))))
    np.testing.assert_allclose(loaded.predict_survival(x, [1000]), model.predict_survival(x, [1000]), atol=0.02)
    np.testing.assert_array_equal(loaded.predict(x), model.predict(x))
    assert model.posterior_.has_data
    assert not loaded.posterior_.has_data


def test_the_summarys_warnings_are_raised(pima):
    with pytest.warns(ConvergenceWarning, match="Not converged"):
        BayesiftClassifier(search=bs.Gibbs(sweeps=8, tolerance=1e-6)).fit(*pima)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (BayesiftSurvival(), "true/false event"),
        (BayesiftRegressor(family="binomial"), "family"),
        (BayesiftRegressor(select=2), "select"),
        (BayesiftRegressor(using="mean"), "using"),
        (BayesiftRegressor(missing="drop"), "missing"),
    ],
)
def test_bad_input(pbc, estimator, message):
    x, y, _ = pbc
    with pytest.raises(bs.InputError, match=message):
        estimator.fit(x, y["time"])


def test_the_extra_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "bayesift.sklearn")
    monkeypatch.setitem(sys.modules, "sklearn.base", None)
    with pytest.raises(ImportError, match=r"bayesift\[sklearn\]"):
        importlib.import_module("bayesift.sklearn")
