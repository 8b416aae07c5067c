import matplotlib
import numpy as np
import pandas as pd
import pytest

import bayesift as bs

matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    from matplotlib import pyplot

    pyplot.close("all")


@pytest.fixture(scope="session")
def pbc():
    return bs.cox(bs.datasets.pbc(), time="time", event="death")


@pytest.fixture(scope="session")
def priced():
    return bs.glm(bs.datasets.admissions(), response="died", costs=bs.datasets.admissions_costs(), max_size=7)


@pytest.fixture(scope="session")
def hostile():
    """Sampled, with costs, and with names that are markup, mathematics, hidden from legends or very long."""
    names = {
        "bili": "$x_1$",
        "age": "_name",
        "albumin": "<script>alert(1)</script>",
        "edema": "$\\bad{^$",
        "time": "$t^$",
    }
    names |= {"copper": "long " * 60 + "end", "protime": "esc\x1b[2J\nline"}
    data = bs.datasets.pbc()[["death", *names]].rename(columns=names)
    costs = dict(zip(data.columns, np.arange(1.0, 9.0), strict=True))
    return bs.cox(data, time="$t^$", event="death", search=bs.Gibbs(tolerance=0.05), costs=costs, cost_weight=0.05)


@pytest.fixture(scope="session")
def wide():
    x = np.random.default_rng(0).normal(size=(80, 2001))
    data = pd.DataFrame(x[:, 1:]).add_prefix("gene").assign(y=x[:, 0] + 2 * x[:, 1] - 2 * x[:, 2])
    return bs.glm(data, response="y", family="gaussian", search=bs.Gibbs(tolerance=0.05))
