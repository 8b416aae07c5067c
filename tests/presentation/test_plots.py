"""Figures show the fit's own numbers, stay legible, and leave matplotlib as they found it."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.artist import Artist
from matplotlib.text import Text

import bayesift as bs
from bayesift.present.plots.costs import corners, model_label
from bayesift.present.plots.effects import estimates
from bayesift.present.plots.margin import spread
from bayesift.present.plots.svg import to_svg
from bayesift.present.text import interval

PLOTS = ["inclusion", "models", "size", "coefficients", "forest", "survival", "trace", "frontier", "cost_path"]


def row_names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def assert_legible(drawn):
    """No text leaves the figure or touches another."""
    figure = drawn.figure
    figure.draw_without_rendering()
    texts = []
    for ax in figure.axes:
        texts += [*ax.texts, ax.xaxis.label, ax.yaxis.label, *(ax.get_legend().get_texts() if ax.get_legend() else [])]
        for axis in filter(Artist.get_visible, (ax.xaxis, ax.yaxis)):
            low, high = sorted(axis.get_view_interval())
            ticks = zip(axis.get_majorticklocs(), axis.get_ticklabels(), strict=True)
            texts += [label for place, label in ticks if low <= place <= high]
    boxes = [(text.get_text(), text.get_window_extent().padded(-0.5)) for text in texts if text.get_text()]
    assert [name for name, box in boxes if figure.bbox.count_contains(box.corners()) < 4] == []
    assert [(a, b) for (a, one), (b, other) in itertools.combinations(boxes, 2) if one.overlaps(other)] == []


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", PLOTS)
def test_hostile_names_are_legible_text(hostile, name):
    before = dict(matplotlib.rcParams)
    drawn = getattr(hostile.plot, name)()
    assert_legible(drawn)
    assert not any(text.get_parse_math() for text in drawn.figure.findobj(Text) if "$" in text.get_text())
    assert dict(matplotlib.rcParams) == before


@pytest.mark.parametrize("name", ["inclusion", "models", "coefficients", "forest", "trace"])
def test_thousands_of_terms(wide, name):
    drawn = getattr(wide.plot, name)()
    assert_legible(drawn)
    assert any(text.get_text().startswith("gene0") for text in drawn.figure.findobj(Text))
    assert drawn.figure.get_figheight() < 8


def test_inclusion(pbc, wide):
    ax = pbc.plot.inclusion()
    expected = pbc.inclusion["probability"].sort_values(ascending=False)
    assert row_names(ax) == expected.index.tolist()
    assert [bar.get_width() for bar in ax.patches] == expected.tolist()
    assert row_names(pbc.plot.inclusion(["chol", "age"])) == ["chol", "age"]
    assert "25 of 2,000" in wide.plot.inclusion().get_xlabel()


def test_models(pbc):
    ax = pbc.plot.models(5)
    names, tiles = np.array(row_names(ax)), np.array(ax.collections[0].get_array(), dtype=bool)
    assert [set(names[column]) for column in tiles.T] == [set(terms) for terms in pbc.models["terms"][:5]]


def test_size(pbc):
    bars = {round(bar.get_center()[0]): bar.get_height() for bar in pbc.plot.size().patches}
    assert bars == pbc.sizes[list(bars)].to_dict()
    assert sum(bars.values()) > 0.99


def test_the_best_model_alone_is_more_concentrated(pbc):
    (ax,) = pbc.plot.coefficients("bili", using=["average", "best"]).axes
    spreads = []
    for patch, using in zip([p for p in ax.patches if hasattr(p, "get_data")], ["average", "best"], strict=True):
        shares, edges, _ = patch.get_data()
        middles = (edges[1:] + edges[:-1]) / 2
        assert shares @ middles == pytest.approx(pbc.coefficients(using).loc["bili", "mean"], abs=0.01)
        spreads.append(np.cov(middles, aweights=shares))
    assert spreads[1] < spreads[0]


def test_a_term_that_the_model_lacks_is_all_bar(pbc):
    figure = pbc.plot.coefficients(["chol", "age"], using="best")
    assert [ax.texts[0].get_text() for ax in figure.axes] == ["1.00", "0.00"]


def test_forest_scales_numbers_but_not_yes_or_no(pbc):
    table, ratios = estimates(pbc, ["age", "ascites"], per="sd"), pbc.ratios()
    expected = [ratios.loc["age", "ratio_per_sd"], ratios.loc["ascites", "ratio"]]
    assert table["mean"].tolist() == pytest.approx(expected)
    assert row_names(pbc.plot.forest(["age", "ascites"])) == ["age, per 10", "ascites"]
    ax = pbc.plot.forest(["age", "ascites"], per="sd")
    assert row_names(ax) == [f"age, per {bs.datasets.pbc()['age'].std():.1f}", "ascites"]
    np.testing.assert_allclose(np.array(ax.collections[0].get_segments())[:, :, 0], table[["lower", "upper"]])


@pytest.mark.parametrize(
    ("ends", "text"),
    [
        ((1.391, 1.149, 1.684), "1.39 (1.15 to 1.68)"),
        ((1.00221, 1.00021, 1.00423), "1.0022 (1.0002 to 1.0042)"),
        ((26.69, 0.151, 35050.45), "26.7 (0.15 to >1,000)"),
        ((0.0113734, 0.0000021, 5.753086), "0.011 (<0.001 to 5.75)"),
        ((-89.2, -168.4, 13.1), "−89 (−168 to 13)"),
    ],
)
def test_intervals_have_the_digits_that_matter(ends, text):
    assert interval(*ends) == text


def test_survival(pbc):
    patient = bs.datasets.pbc().iloc[[5]]
    ax = pbc.plot.survival(patient, using=["average", "best", ["age"]])
    assert [text.get_text() for text in ax.get_legend().get_texts()][:3] == ["Model average", "Best model", "age"]
    curves = [line.get_ydata() for line in ax.lines if line.get_linewidth() > 1]
    for curve, using in zip(curves, ["average", "best", ["age"]], strict=True):
        np.testing.assert_array_equal(curve, pbc.survival(patient, using=using)["survival"])


def test_survival_names_its_rows(pbc):
    rows = bs.datasets.pbc().head(3).set_axis(["_b", "$a^$", "_b"])
    ax = pbc.plot.survival(rows, times=[0, 1000, 2000])
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["_b", "$a^$", "_b"]
    assert [line.get_ydata()[1] for line in ax.lines] == pbc.survival(rows, times=[1000])["survival"].tolist()
    assert_legible(ax)


def test_trace_ends_at_the_estimates(hostile):
    ax = hostile.plot.trace(["_name"])
    assert ax.lines[0].get_ydata()[-1] == pytest.approx(hostile.inclusion.loc["_name", "probability"], abs=0.01)


@pytest.mark.parametrize("names", [9, 16])
def test_frontier_names_the_chosen_model_without_overlaps(priced, names):
    ax = priced.plot.frontier(names=names)
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), priced.frontier()[["cost", "log_bayes_factor"]])
    bold = [text.get_text() for text in ax.texts if text.get_weight() == "bold"]
    assert any(all(term in text for term in priced.best_model) for text in bold)
    assert_legible(ax)


def test_corners_are_the_large_steps():
    assert corners(np.array([0, 1, 2, 50, 51, 100.0]), np.array([0, 10, 10.1, 10.2, 20, 20.1]), 3) == [0, 1, 4]


def test_a_long_model_is_named_by_its_difference():
    terms = [f"variable{k}" for k in range(12)]
    assert model_label("9:", terms[1:], terms[:-1], 2) == "9: as below + variable11 − variable0"


def test_spread_keeps_order_and_room():
    random = np.random.default_rng(0)
    for _ in range(200):
        wanted, heights = np.sort(random.random(8) ** 4), random.uniform(0.01, 0.12, 8)
        places = spread(wanted, heights)
        edges = np.r_[0, np.c_[places - heights / 2, places + heights / 2].ravel(), 1]
        assert np.diff(edges).min() > -1e-12
    np.testing.assert_allclose(spread(np.array([0.2, 0.7]), np.full(2, 0.1)), [0.2, 0.7])


def test_schoenfeld_residuals_lie_about_the_coefficient(pbc):
    drawn = pbc.plot.schoenfeld("age", using="full")
    points, _, level = drawn.lines[:3]
    assert len(points.get_ydata()) == pbc.n_events
    assert np.mean(points.get_ydata()) == pytest.approx(level.get_ydata()[0], rel=0.05)
    assert level.get_ydata()[0] == pytest.approx(pbc.coefficients("full").loc["age", "mean"], rel=0.05)
    assert_legible(drawn)


def test_sensitivity_and_calibration(hostile):
    table, validation = hostile.sensitivity(evidence=["bic"], model_prior=["uniform"]), hostile.validate(folds=2)
    ax = hostile.plot.sensitivity(table, terms=["$x_1$", "_name"])
    np.testing.assert_array_equal([line.get_xdata() for line in ax.lines], table.loc[["$x_1$", "_name"]].T)
    assert_legible(ax)
    ax = hostile.plot.calibration(validation)
    average = validation.calibration.query("using == 'average'")
    np.testing.assert_array_equal(ax.lines[-2].get_xydata(), average[["predicted", "observed"]])
    assert_legible(ax)


def test_given_axes_are_used(pbc):
    figure, (left, right) = pyplot.subplots(1, 2)
    assert pbc.plot.survival(ax=left) is left
    assert pbc.plot.coefficients("age", ax=right) is figure
    assert pyplot.get_fignums() == [figure.number]


def test_pyplot_sees_only_the_main_threads_figures(pbc):
    with ThreadPoolExecutor(3) as pool:
        pool.submit(pbc.plot.size).result()
        pages = list(pool.map(to_svg, [pbc.plot.inclusion] * 3))
    assert all(">albumin</text>" in page for page in pages)
    assert pyplot.get_fignums() == []
    assert [pbc.plot.size().figure.number] == pyplot.get_fignums()


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda plot: plot.trace(), "gibbs"),
        (lambda plot: plot.frontier(), "costs"),
        (lambda plot: plot.cost_path(), "costs"),
        (lambda plot: plot.inclusion(["bilirubin", "agee"]), "bilirubin"),
        (lambda plot: plot.inclusion(top=0), "nothing to draw"),
        (lambda plot: plot.effect("age", []), "nothing to draw"),
        (lambda plot: plot.effect("age", ["old"]), "not a number"),
        (lambda plot: plot.models("all"), "`top`"),
        (lambda plot: plot.survival(using=3), "`using`"),
        (lambda plot: plot.forest("chol", using="best"), "none of these terms"),
        (lambda plot: plot.survival(bs.datasets.pbc().head(0)), "rows"),
        (lambda plot: plot.coefficients(using="bset"), "bset"),
    ],
)
def test_a_refusal_leaves_no_figure(pbc, draw, message):
    with pytest.raises(bs.InputError, match=message):
        draw(pbc.plot)
    assert pyplot.get_fignums() == []


def test_effect(hostile):
    ax = hostile.plot.effect("$x_1$")
    assert_legible(ax)
    np.testing.assert_allclose(ax.lines[0].get_xydata(), hostile.effect("$x_1$")["effect"].reset_index())
