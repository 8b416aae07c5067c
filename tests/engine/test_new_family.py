"""One module and one line of registration must be all that a new family needs."""

import ast
from pathlib import Path

import numpy as np
import pytest
from engine import gamma
from engine.tables import predictors
from scipy import optimize, stats

import bayesift as bs
from bayesift import choices
from bayesift.families import registry


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(choices.FAMILY_LISTINGS, "gamma", choices.FamilyListing("measurement", "Gamma"))
    # The registry fills these from that line when it is first imported.
    monkeypatch.setitem(registry.FAMILIES, "gamma", gamma.FAMILY)
    monkeypatch.setitem(registry.GLM_FAMILIES, "gamma", gamma.FAMILY)


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    frame = predictors(rng, 150, 3)
    return frame.assign(y=np.exp(2 + 0.5 * frame.x0) * rng.gamma(4, 0.25, 150))


def test_its_evidence_is_that_of_its_density(frame):
    def maximum(x):
        def loss(v):
            return -stats.gamma.logpdf(frame.y, np.exp(v[0]), scale=np.exp(v[1] + v[2] * x - v[0])).sum()

        return -optimize.minimize(loss, [1, 2, 0]).fun

    fit = bs.glm(frame, response="y", family="gamma", evidence="bic")
    expected = maximum(frame.x0) - maximum(0.0) - np.log(len(frame)) / 2
    assert fit.log_bayes_factor(["x0"]) == pytest.approx(expected, abs=1e-4)


def test_it_predicts_validates_saves_and_reports(frame, tmp_path):
    fit = bs.glm(frame, response="y", family="gamma")
    assert list(fit.best_model) == ["x0"]
    predicted = fit.predict(frame)
    assert np.abs(np.log(predicted["mean"]) - (2 + 0.5 * frame.x0)).mean() < 0.1
    assert "rmse" in str(fit.validate(folds=3)).lower()
    assert "coefficient of variation is 0.4" in " ".join(str(fit.diagnostics()).split())
    fit.save(tmp_path / "fit.bayesift")
    assert bs.load(tmp_path / "fit.bayesift").predict(frame).equals(predicted)
    page = fit.report_html()
    assert "gamma regression models" in page
    assert "ratio of means" in page.lower()


def test_its_outcome_is_checked(frame):
    with pytest.raises(bs.InputError, match="gamma family needs values above 0"):
        bs.glm(frame.assign(y=frame.y - 5), response="y", family="gamma")


def test_no_code_compares_a_family_with_a_name():
    found = []
    for path in Path(bs.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Compare) and "family" in ast.unparse(node.left).lower():
                values = [part.value for part in ast.walk(node) if isinstance(part, ast.Constant)]
                found += [f"{path.name}:{node.lineno}" for value in values if value in choices.FAMILY_LISTINGS]
    assert not found
