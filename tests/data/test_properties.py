"""Any small table gives probabilities that obey the constraints, or an InputError."""

import contextlib

import numpy as np
import pandas as pd
import pytest

import bayesift as bs

FAMILIES = ["cox", "binomial", "poisson", "negative-binomial", "gaussian"]


def awkward_column(rng, n, earlier):
    makers = [
        lambda: rng.normal(size=n),
        lambda: rng.normal(size=n) * 10.0 ** rng.integers(-12, 13) + rng.choice([0, 1e9]),
        lambda: rng.standard_cauchy(n) ** 3,
        lambda: rng.integers(0, 2, n),
        lambda: rng.exponential(size=n).round(1),
        lambda: rng.random(n) < 0.1,
        lambda: rng.choice(["a", "b", "B ", "None"], n),
        lambda: rng.choice(list("abcdefgh"), n),
        lambda: pd.Categorical(rng.choice([1, 2, 3], n), [3, 2, 1, 0]),
        lambda: np.full(n, 3.0),
        lambda: rng.choice(["1", "2.5", "NA", "7"], n),
        lambda: earlier[rng.integers(len(earlier))],
    ]
    column = pd.Series(makers[rng.integers(len(makers))]())
    return column.mask(rng.random(n) < rng.choice([0.1, 1], p=[0.9, 0.1])) if rng.random() < 0.2 else column


def awkward_analysis(seed):
    rng = np.random.default_rng(seed)
    family, n = FAMILIES[seed % 5], rng.choice([2, 3, 4, 6, 10, 25, 60])
    y = rng.normal(size=n) if family == "gaussian" else rng.poisson(rng.choice([0.3, 50]), n)
    columns = {"y": pd.Series(rng.integers(0, 2, n) if family in FAMILIES[:2] else y)}
    names = [f"x{k}" for k in range(rng.integers(1, 6))]
    for name in names:
        columns[name] = awkward_column(rng, n, list(columns.values()))
    options = {"evidence": rng.choice(["conventional", "bic", "robust", "pimom"], p=[0.55, 0.15, 0.15, 0.15]).item()}
    first, last = names[0], names[-1]
    maybe = {
        "missing": "median",
        "always": [last],
        "max_size": 1,
        "categorical": [first],
        "weights": "w",
        "terms": rng.choice([f"{first}*{last}", f"spline({first}) + {last}", f"log({last}) + {first}:{last}"]).item(),
        "budget": 2.0,
        "search": "gibbs",
    }
    extra = {"strata": "s", "entry": "e"} if family == "cox" else {"offset": "o"}
    options |= {name: value for name, value in (maybe | extra).items() if rng.random() < 0.2}
    if "budget" in options:
        options["costs"] = dict(zip(names, rng.choice([0, 1, 1.5], len(names)), strict=True))
    times = rng.integers(1, rng.choice([3, 100]), n)
    roles = {
        "w": rng.integers(0, 4, n),
        "s": rng.integers(0, 3, n),
        "e": times * rng.random(n),
        "o": rng.normal(size=n),
    }
    columns |= {name: values for name, values in roles.items() if name in options.values()}
    if family == "cox":
        return bs.cox, pd.DataFrame(columns | {"t": times}), options | {"time": "t", "event": "y"}
    return bs.glm, pd.DataFrame(columns), options | {"response": "y", "family": family}


def check(seed):
    """Whether the table could be analysed."""
    function, table, options = awkward_analysis(seed)
    if table.isna().any(axis=None):
        options["search"] = bs.Auto(sweeps=4, chains=2)
    before = table.copy(deep=True)
    try:
        fit = function(table, **options)
    except bs.InputError:
        return False
    finally:
        pd.testing.assert_frame_equal(table, before)
    inclusion, models = fit.inclusion["probability"], fit.models
    assert inclusion.between(0, 1).all()
    assert np.isfinite(models[["probability", "log_bayes_factor"]]).all(axis=None)
    assert models["probability"].sum() == pytest.approx(1, abs=0.05 if "search" in options else 1e-9)
    forced = set(options.get("always", ())) & set(inclusion.index)
    assert (inclusion[list(forced)] == 1).all()
    for terms in map(set, [*models["terms"], fit.median_model]):
        assert forced <= terms
        assert len(terms - forced) <= options.get("max_size", np.inf)
        assert all(part in terms for term in terms for part in term.split(":") if part in inclusion)
    if "budget" in options:
        assert (models["cost"] <= options["budget"]).all()
    assert "nan" not in str(fit).split()
    return True


@pytest.mark.filterwarnings("error")
def test_any_small_table():
    analysed = 0
    for seed in range(100):
        try:
            analysed += check(seed)
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
    assert analysed > 50


@pytest.mark.filterwarnings("error")
def test_any_small_table_under_utility():
    analysed = 0
    for seed in range(1, 200, 5):
        _, table, options = awkward_analysis(seed)
        shared = {name: options[name] for name in ("missing", "always", "terms", "budget") if name in options}
        with contextlib.suppress(bs.InputError):
            costs, payoffs = dict.fromkeys(table, 0.75), bs.Payoffs(9, -9, -9, 9)
            models = bs.maximize_utility(table, response="y", costs=costs, payoffs=payoffs, splits=3, **shared).models
            assert np.isfinite(models[["utility", "se", "cutoff"]]).all(axis=None), seed
            assert (models["cost"] <= shared.get("budget", np.inf)).all(), seed
            analysed += 1
    assert analysed > 10


@pytest.mark.filterwarnings("error")
def test_any_bytes_are_read_or_refused(tmp_path):
    rng = np.random.default_rng(0)
    pieces = [*'",;\t \n\r\0.-é', "", "NA", "1,5", "1.234", "x y", "\ufeff", '""', "1e999", "true"]
    read = 0
    for _ in range(200):
        text = list("a,b,c\n1,2.5,x\n3,4.5,y\n5,6,x\n".replace(",", rng.choice([",", ";", "\t"])))
        for _ in range(rng.integers(1, 6)):
            text[rng.integers(len(text))] = pieces[rng.integers(len(pieces))]
        (tmp_path / "t.csv").write_bytes("".join(text).encode(rng.choice(["utf-8", "cp1252", "utf-16"]), "ignore"))
        with contextlib.suppress(bs.InputError):
            read += len(bs.describe(tmp_path / "t.csv")) > 0
    assert read > 30
