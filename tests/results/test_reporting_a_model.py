"""What a paper on a prediction model reports: intervals, cohorts, subgroups, and the chart's own scores."""

import html
import re

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from support import shared

import bayesift as bs


def cohort(n, seed, older=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"age": rng.normal(60 + older, 10, n).round(), "male": rng.integers(2, size=n)})
    return frame.assign(y=1 * (rng.random(n) < special.expit(0.08 * (frame.age - 65) + frame.male)))


def auc(y, score):
    return stats.mannwhitneyu(score[y == 1], score[y == 0]).statistic / (y.sum() * (1 - y).sum())


@pytest.fixture(scope="module")
def fit():
    return bs.glm(cohort(800, 0), response="y")


def test_a_second_cohort_is_described_and_scored_by_subgroup(fit):
    new = cohort(600, 1, older=5)
    found = fit.validate(data=new, by="male")
    pd.testing.assert_frame_equal(found.scores, fit.validate(data=new).scores)
    groups, risk = found.groups.query("using == 'average'").set_index("group"), fit.predict(new)["mean"]
    for male, rows in new.groupby("male"):
        assert groups.n[str(male)] == len(rows) and groups.auc[str(male)] == pytest.approx(
            auc(rows.y, risk[rows.index])
        )
    age = found.cohorts.loc["age"]
    assert (age.study, age.cohort) == pytest.approx((cohort(800, 0).age.mean(), new.age.mean()))
    assert age.standardised_difference == pytest.approx(0.5, abs=0.15) and fit.validate().cohorts is None
    assert found.spread.n.sum() == 600 and found.spread.start.min() < risk.quantile(0.01)
    estimate, lower, upper = found.intervals.loc["average", "auc"]
    assert lower < estimate < upper and (upper - lower) / 3.92 == pytest.approx(found.errors.auc["average"], rel=0.02)


def test_a_chart_is_scored_as_it_is_used_by_hand(fit):
    chart, new = fit.points(), cohort(600, 2)
    found, by_hand = chart.validate(data=new).scores, chart.apply(new).risk
    assert found.loc["chart", ["auc", "brier"]].tolist() == pytest.approx(
        [auc(new.y, by_hand), ((new.y - by_hand) ** 2).mean()]
    )
    inside = chart.validate().scores
    assert inside.auc["model"] == pytest.approx(fit.validate().scores.auc["best"])
    assert 0 < abs(inside.auc["chart"] - inside.auc["model"]) < 0.01


def test_a_survival_chart_ranks_nearly_as_its_model_does():
    fit = bs.cox(bs.datasets.gbsg(), time="rfstime", event="status", terms="nodes + pgr + grade")
    scores = fit.points(times=[1000]).validate(2).scores
    np.testing.assert_allclose(scores.loc["chart"], scores.loc["model"], atol=0.02)


def test_the_error_of_a_matched_concordance_is_that_of_its_sets():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"pair": np.arange(400) // 2, "x": rng.normal(size=400), "z": rng.normal(size=400)})
    liability = frame.x + rng.gumbel(size=400)
    frame["y"] = 1 * (liability == liability.groupby(frame.pair).transform("max"))
    found = bs.glm(frame, response="y", matched="pair").validate()
    share = found.scores.concordance["best"]
    assert found.errors.concordance["best"] == pytest.approx(np.sqrt(share * (1 - share) / 200), rel=0.05)


def test_a_chart_with_a_long_tail_fits_a_page():
    chart = bs.glm(shared("costs/thyroid.csv"), response="hypothyroid", terms="TSH + T3 + TT4 + on_thyroxine").points()
    assert len(chart.points) <= 90 and chart.agreement >= 0.97


def test_the_report_leads_with_the_answer_and_its_advice_runs():
    frame = bs.datasets.rotterdam().query("nodes > 0")
    study = {"time": "rtime", "event": "recur", "terms": "nodes + pgr + grade", "always": "hormon", "curves": True}
    fit = bs.cox(frame, **study)
    paper, appendix = fit.report_html(validate=True).split("<h2>Appendix</h2>")
    titles = re.findall("<h2>(.*)</h2>", paper)
    assert titles == ["Findings", "Patients", "Effects", "Validation", "Predictions", "A chart of points", "Methods"]
    text = html.unescape(re.sub(r"(?s)<style>.*?</style>|<pre>.*?</pre>|<[^>]*>", "", paper + appendix))
    assert text.index("the risk difference by") < text.index("Strong evidence") < text.index("concordance is")
    assert not re.search(r"\w\(\)|\w=[\[\"'T]|`", text)
    advised = re.findall(r"varying=\[(.*?)\]", " ".join([*fit.findings(), *fit.diagnostics().notes]))
    names = sorted({name for listed in advised for name in re.findall("'(.*?)'", listed)})
    assert "nodes" in names and bs.cox(frame, **study, varying=names, max_size=0).converged
