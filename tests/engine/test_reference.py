"""Published values, and exact ones from an independent enumeration."""

import numpy as np
import pandas as pd
import pytest
from support import shared

import bayesift as bs

# García-Donato, Cabras and Castellanos (2023), Table 1; then the default's exact values.
TABLE_1 = pd.DataFrame(
    {
        "age": (0.948, 0.915, 1.00, 0.9475),
        "albumin": (0.944, 0.919, 0.99, 0.9432),
        "alk.phos": (0.072, 0.000, 0.04, 0.0726),
        "ascites": (0.090, 0.002, 0.07, 0.1096),
        "ast": (0.170, 0.038, 0.19, 0.1746),
        "bili": (0.999, 1.000, 1.00, 1.0000),
        "chol": (0.054, 0.000, 0.02, 0.0588),
        "copper": (0.296, 0.066, 0.40, 0.3111),
        "edema": (0.613, 0.360, 0.78, 0.6407),
        "hepato": (0.099, 0.005, 0.06, 0.1008),
        "platelet": (0.115, 0.007, 0.07, 0.1141),
        "protime": (0.686, 0.574, 0.77, 0.6744),
        "spiders": (0.062, 0.000, 0.02, 0.0658),
        "stage": (0.470, 0.222, 0.49, 0.4717),
        "trig": (0.133, 0.004, 0.15, 0.1409),
    },
    index=["conventional", "pimom", "bic", "exact"],
).T


def pbc(**options):
    return bs.cox(bs.datasets.pbc(), time="time", event="death", **options)


def assert_inclusion(fit, expected, within):
    assert fit.inclusion.probability.to_dict() == pytest.approx(dict(expected), abs=within)


def test_pbc():
    fit = pbc()
    assert_inclusion(fit, TABLE_1.conventional, 0.03)
    assert_inclusion(fit, TABLE_1.exact, 0.0003)
    added = [{"protime"}, {"edema", "protime"}, {"edema", "stage"}, {"edema"}, {"edema", "protime", "stage"}]
    best = fit.models.head(5)
    assert [set(terms) - {"age", "albumin", "bili"} for terms in best.terms] == added
    np.testing.assert_allclose(best.probability, [0.0728, 0.0625, 0.0473, 0.0357, 0.0310], atol=1e-4)
    np.testing.assert_allclose(best.log_bayes_factor, [85.5130, 86.1501, 85.8702, 84.8014, 85.9592], atol=5e-4)
    np.testing.assert_allclose(fit.models.probability.cumsum().iloc[[4, 9, 99]], [0.249, 0.357, 0.713], atol=1e-3)
    assert fit.log_bayes_factor(TABLE_1.index) == pytest.approx(68.4352, abs=1e-4)


def test_pbc_under_the_rival_priors():
    assert_inclusion(pbc(evidence="pimom"), TABLE_1.pimom, 0.01)
    fit = pbc(evidence=bs.Bic(window=20), model_prior="uniform", ties="breslow")
    assert_inclusion(fit, TABLE_1.bic, 0.01)
    assert len(fit.models) == 86


@pytest.mark.parametrize(
    ("name", "options", "expected", "full"),
    [
        ("veteran", {"time": "time", "event": "status"}, [0.1370, 0.6827, 1, 0.0678, 0.0862, 0.0751], 11.7193),
        (
            "heart",
            {"time": "stop", "event": "event", "entry": "start", "strata": "surgery", "exclude": "id"},
            [0.5078, 0.5161, 0.1673],
            -1.0161,
        ),
    ],
)
def test_other_survival_tables(name, options, expected, full):
    fit = bs.cox(shared(f"survival/{name}.csv"), **options)
    np.testing.assert_allclose(fit.inclusion.probability, expected, atol=3e-4)
    assert fit.log_bayes_factor(fit.inclusion.index) == pytest.approx(full, abs=1e-4)


def test_pima():
    fit = bs.glm(bs.datasets.pima(), response="type")
    np.testing.assert_allclose(fit.inclusion.probability, [0.951, 1, 0.1261, 0.1289, 0.9976, 0.9906, 0.3671], atol=3e-4)
    assert fit.log_bayes_factor(fit.inclusion.index) == pytest.approx(84.7920, abs=1e-4)
    bic = bs.glm(bs.datasets.pima(), response="type", evidence="bic", model_prior="uniform")
    np.testing.assert_allclose(bic.inclusion.probability, [0.9386, 1, 0.0455, 0.0509, 0.997, 0.9844, 0.2307], atol=1e-4)


@pytest.mark.parametrize(
    ("model_prior", "expected"),
    [
        ("scott-berger", [9335, 3277, 9910, 7247, 4602, 2935, 3298, 4963, 8346, 3481, 7752, 5254, 9992, 9541, 5433]),
        ("uniform", [9094, 2286, 9920, 6873, 4037, 1607, 1677, 3591, 7758, 2263, 6959, 3635, 9992, 9462, 4085]),
    ],
)
def test_uscrime(model_prior, expected):
    crime = pd.read_csv(shared("glm/uscrime.csv"))
    logged = np.log(crime.drop(columns="So")).assign(So=crime.So)[crime.columns]
    fit = bs.glm(logged, response="y", family="gaussian", evidence="bic", model_prior=model_prior)
    np.testing.assert_allclose(fit.inclusion.probability, np.array(expected) / 1e4, atol=1e-4)


def test_the_cost_adjusted_bic_identity_and_its_invariances():
    pima = bs.datasets.pima()
    prices = dict(zip(pima.columns, [0.5, 4, 1, 1.5, 0.5, 2, 0.5], strict=False))

    def fit(costs):
        return bs.glm(pima, response="type", evidence="bic", model_prior="uniform", costs=costs)

    models, log_n = fit(prices).models, np.log(len(pima))
    deviance = -2 * models.log_bayes_factor - models["size"] * log_n
    criterion = deviance + models.cost / 0.5 * log_n
    np.testing.assert_allclose(
        -2 * np.log(models.probability / models.probability.iloc[0]), criterion - criterion.iloc[0], atol=1e-9
    )
    in_cents = fit({name: 100 * price for name, price in prices.items()})
    np.testing.assert_allclose(in_cents.models.probability, models.probability, atol=1e-12)
    equal = fit(dict.fromkeys(prices, 3.7)).inclusion
    np.testing.assert_allclose(equal.probability, equal.benefit_only, atol=1e-12)
    np.testing.assert_allclose(equal.probability, fit(None).inclusion.probability, atol=1e-12)
