import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import CubicSpline
from support import run_r

import bayesift as bs
from bayesift.data.prepare import response_study
from bayesift.data.terms.design import natural_spline
from bayesift.families.registry import GLM_FAMILIES

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "y": RNG.normal(size=90),
        "a": RNG.lognormal(size=90),
        "b.c": RNG.normal(size=90),
        "k": RNG.integers(1, 4, 90),
        "f": RNG.choice(["u", "v"], 90),
    }
)


def study(terms, table=TABLE, **options):
    return response_study(table, response="y", family=GLM_FAMILIES["gaussian"].outcome_rule, terms=terms, **options)


@pytest.mark.parametrize(
    ("terms", "names"),
    [
        ("~ a*f + f:a", "a f a:f"),
        ("1 + (a + k):f", "a:f k:f"),
        ("(a + k + f)^2 - k:f", "a k f a:k a:f"),
        (". - k + log(a)", "a b.c f log(a)"),
        (".-k", "a b.c f"),
        ("`b.c` + a + `a`", "b.c a"),
        (["f", "sqrt(a)", "k:f"], "f sqrt(a) k:f"),
    ],
)
def test_terms_are_named_as_typed_and_in_order(terms, names):
    assert study(terms).terms.names == tuple(names.split())


def test_the_design_spans_what_r_builds():
    formulas = [
        "a*f + factor(k)",
        "f*factor(k)",
        "a:f + log(a)",
        "f + b.c:f",
        "spline(a) + spline(b.c, df=5)",
        "f*spline(log(a), 2)",
        "I(-a^2 + 2^-k/3*b.c) + I(a > 1) + exp(b.c) + log10(a + 1)",
    ]
    calls = ", ".join(f"unname(fitted(lm(y ~ {formula}, d)))" for formula in formulas)
    for formula, fitted in zip(
        formulas, run_r(f"spline <- function(x, df = 3) splines::ns(x, df); list({calls})", TABLE), strict=True
    ):
        x = np.vstack([np.ones(90), study(formula).x]).T
        assert np.linalg.matrix_rank(x) == x.shape[1]
        np.testing.assert_allclose(x @ np.linalg.lstsq(x, TABLE["y"])[0], fitted, atol=1e-9, err_msg=formula)


def test_a_spline_is_natural_and_straight_beyond_its_knots():
    knots, x = np.array([0.0, 1, 1.5, 4, 9]), np.linspace(-5, 15, 81)
    twin = CubicSpline(knots, np.eye(5)[:, 1:], bc_type="natural")
    inside = np.clip(x, 0, 9)
    expected = twin(inside) + twin(inside, 1) * (x - inside)[:, None]
    np.testing.assert_allclose(natural_spline(x, knots).T, expected, atol=1e-12)


def test_a_spline_of_few_values_takes_fewer_columns():
    made = study("spline(k, 4)")
    assert made.terms.columns == ("spline(k, 4)[1]", "spline(k, 4)[2]")
    assert "its df is 2" in str(made.notes[0])


def test_heredity_and_forcing():
    terms = study("a*k*f + log(a):f", always="f:a").terms
    parents = {terms.names[t]: [terms.names[p] for p in ps] for t, ps in terms.parents.items()}
    assert parents["a:k:f"] == ["a", "k", "a:k", "f", "a:f", "k:f"]
    assert parents["log(a):f"] == ["f"]
    assert [terms.names[t] for t in terms.forced] == ["a", "f", "a:f"]


def test_exclude_takes_a_column_with_its_terms_or_one_term():
    assert study("a*f + log(a) + k", exclude="a").terms.names == ("f", "k")
    assert study("a*f", exclude=["f:a"]).terms.names == ("a", "f")


def test_a_column_may_be_a_number_and_a_factor():
    gappy = TABLE.assign(k=TABLE["k"].mask(TABLE.index == 0))
    made = study("k + C(k)", gappy, missing="median")
    assert made.terms.columns == ("k", "C(k)[2]", "C(k)[3]")
    np.testing.assert_array_equal(made.x[0], 1 + made.x[1] + 2 * made.x[2])
    np.testing.assert_array_equal(made.encoder.encode(gappy, (0, 1)), made.x)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"terms": "log(b.c)"}, r"'log\(b.c\)' has no finite value in data row \d+, where 'b.c' is -"),
        ({"terms": "I(1 / (k - 1))"}, "where 'k' is 1"),
        ({"terms": "log(f)"}, "'f' has '[uv]'.*not a number"),
        ({"terms": "y ~ a"}, "after the ~"),
        ({"terms": "a + log(y)"}, "`response`"),
        ({"terms": "a + b.d"}, "Did you mean 'b.c'"),
        ({"terms": "a + heart rate"}, "backquotes"),
        ({"terms": "a^2"}, r"inside I\(\)"),
        ({"terms": "a - 1"}, "intercept"),
        ({"terms": "a + (k"}, "ends too soon"),
        ({"terms": "I(3)"}, "uses no column"),
        ({"terms": "log(C(k))"}, "inside another"),
        ({"terms": "spline(a, 0)"}, "whole number"),
        ({"terms": []}, "no candidate"),
        ({"terms": "a", "always": "k", "exclude": "k"}, "both `always` and `exclude`"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(bs.InputError, match=message):
        study(**options)


@pytest.mark.parametrize(
    "template",
    [
        "I(open('{}', 'w'))",
        "a + __import__('pathlib').Path('{}').touch()",
        "{{open('{}', 'w')}}",
        "log(a.tofile('{}'))",
    ],
)
def test_a_formula_cannot_run_code(template, tmp_path):
    with pytest.raises(bs.InputError):
        study(template.format(tmp_path / "made"))
    assert not list(tmp_path.iterdir())
