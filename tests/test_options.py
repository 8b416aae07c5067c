"""A keyword is declared once, and every interface has it."""

import inspect
import subprocess
import sys
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
import pytest

import bayesift as bs
from bayesift import choices, options
from bayesift.app.call import Call
from bayesift.app.form import Form
from bayesift.app.source import Source
from bayesift.cli import main
from bayesift.present.report.repeat import call
from bayesift.scores.evidence import EVIDENCES
from bayesift.search.strategies import SEARCHES
from bayesift.sklearn import BayesiftRegressor


def test_every_registered_class_is_offered():
    # The expanding prior suits one family alone, so it is reached through "auto".
    assert set(get_args(choices.EvidenceName)) == set(EVIDENCES) - {"expanding", "background"}
    assert set(get_args(choices.SearchName)) == set(SEARCHES)


@pytest.mark.parametrize("name", options.KEYWORDS)
def test_python_has_a_real_signature_and_help(name):
    analysis = getattr(bs, name)
    data, *keywords = inspect.signature(analysis).parameters.values()
    assert (analysis.__name__, data.name) == (name, "data")
    assert all(keyword.kind is keyword.KEYWORD_ONLY for keyword in keywords)
    assert all(f"\n    {keyword.name}: " in analysis.__doc__ for keyword in keywords)
    assert inspect.signature(analysis).parameters["missing"].default == "impute"


def test_a_wrong_call_names_the_function():
    with pytest.raises(TypeError, match=r"cox\(\) got an unexpected keyword argument 'stata'. Did you mean 'strata'"):
        bs.cox("none.csv", time="t", event="e", stata="centre")
    with pytest.raises(bs.InputError, match="`varying` is for `cox`, and `glm` has no use"):
        bs.glm("none.csv", response="y", varying=True)
    with pytest.raises(TypeError, match=r"maximize_utility\(\).*required.*'costs'"):
        bs.maximize_utility(data="none.csv", response="y", payoffs=(1, 0, 0, 1))


NEW_DECLARATIONS = """
    favourites: Annotated[Names, Option("Effects", "candidates", "Those that we like.", may_be_empty=True)] = None
    patience: Annotated[int, Option("Search", "integer", "How long to wait.", at_least=1)] = 3
"""


def test_a_new_declaration_appears_everywhere(tmp_path):
    """`tests/with_new_options.py` runs on a bayesift that differs from this one by the two lines above."""
    source = Path(options.__file__).read_text(encoding="utf-8")
    changed = tmp_path / "options.py"
    changed.write_text(source.replace("\n    curves: ", f"{NEW_DECLARATIONS}    curves: "), encoding="utf-8")
    script = Path(__file__).with_name("with_new_options.py")
    done = subprocess.run([sys.executable, script, changed], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def wards():
    """Eight wards in each of five centres. Their numbers start again in each centre."""
    rng = np.random.default_rng(0)
    unit = np.repeat(np.arange(40), 5)
    frame = pd.DataFrame({"centre": unit // 8, "ward": unit % 8, "a": rng.normal(size=200), "b": rng.normal(size=200)})
    frame["y"] = 0.3 * frame["a"] + rng.normal(size=40)[unit] + rng.normal(size=200)
    return frame, frame.drop(columns=["centre", "ward"]).assign(unit=unit)


def test_several_cluster_columns_are_their_combination_in_every_interface(wards, tmp_path):
    frame, merged = wards
    expected = bs.glm(merged, response="y", family="gaussian", cluster="unit").inclusion["probability"]
    fit = bs.glm(frame, response="y", family="gaussian", cluster=["centre", "ward"])
    repeated = {"data": frame}
    exec(call(fit), repeated)
    frame.to_csv(table := tmp_path / "wards.csv", index=False)
    line = f"glm {table} --response y --family gaussian --cluster centre ward --save {tmp_path / 'fit.bayesift'}"
    assert main(line.split()) == 0
    form = Form(Source.of("wards", frame, "frame"))
    for control, value in {"cluster": "centre", "cluster_second": "ward"}.items():
        form.enter(control, value)
    model = BayesiftRegressor(cluster=["centre", "ward"]).fit(frame.drop(columns="y"), frame["y"])
    for found in (fit, repeated["fit"], bs.load(tmp_path / "fit.bayesift"), Call.of(form).run(), model.posterior_):
        pd.testing.assert_series_equal(found.inclusion["probability"], expected)
        assert "40 clusters" in str(found)


def test_a_part_of_a_cluster_may_be_a_stratum_or_a_term(wards):
    frame = wards[0].assign(time=np.exp(wards[0]["y"]), died=1).drop(columns="y")
    outcome = {"time": "time", "event": "died", "cluster": ["centre", "ward"]}
    assert "40 clusters" in str(bs.cox(frame, strata="centre", **outcome))
    assert list(bs.cox(frame, always="centre", **outcome).always) == ["centre"]
    assert bs.cox(frame.assign(ward=frame["ward"].mask(frame.index < 3)), **outcome).n_rows == 197
    with pytest.raises(bs.InputError, match="both"):
        bs.cox(frame, **outcome | {"cluster": ["centre", "time"]})
    with pytest.raises(bs.InputError, match="name of a column"):
        bs.cox(frame, **outcome | {"cluster": frame["centre"]})
