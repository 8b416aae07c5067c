"""The report says what the fit says, stands alone, and gives nothing away."""

import base64
import html
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import bayesift as bs
from bayesift.messages import Setting, say
from bayesift.present.document import Items, Paragraph
from bayesift.present.render import as_html
from bayesift.present.report import methods, profiles, repeat


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(source)
        self.headings = re.findall("<h2>(.*?)</h2>", source)
        self.rows = [[html.unescape(c) for c in re.findall(">([^<]*)</td>", row)] for row in source.split("<tr>")]

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data

    def pictures(self):
        return [ElementTree.fromstring(base64.b64decode(link.split(",")[1])) for link in self.links if link[0] != "#"]


def test_pbc(pbc, tmp_path):
    before = dict(matplotlib.rcParams)
    path = pbc.report(tmp_path / "pbc.html")
    page = Page(path.read_text(encoding="utf-8"))
    assert list(tmp_path.iterdir()) == [path]
    assert page.headings[:3] == ["Findings", "Patients", "Effects"]
    assert all(sentence in page.text for sentence in pbc.findings())
    assert ["edema", "0.641", "", "yes"] in page.rows
    assert ["1", "age, bili, albumin, protime", "0.073", "85.51"] in page.rows
    assert all(link.startswith(("#", "data:image/svg+xml")) for link in page.links)
    assert len(page.pictures()) == 6
    assert (pyplot.get_fignums(), dict(matplotlib.rcParams)) == ([], before)


def test_a_failure_keeps_the_old_file(pbc, tmp_path, monkeypatch):
    (path := tmp_path / "r.html").write_text("old")
    monkeypatch.setattr("bayesift.present.report.parts.as_page", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        pbc.report(path)
    assert path.read_text() == "old"
    with pytest.raises(bs.InputError, match="no folder"):
        pbc.report(tmp_path / "absent" / "r.html")


@pytest.mark.filterwarnings("error")
def test_names_stay_text(hostile):
    source = hostile.report_html(title="<i>Mine</i>")
    page = Page(source)
    assert not page.tags & {"script", "i", "link", "iframe"}
    assert "<script>alert(1)</script>" in page.text
    assert "\x1b" not in source
    drawn = {element.text for picture in page.pictures() for element in picture.iter()}
    assert {"$x_1$", "_name", "<script>alert(1)</script>"} <= drawn


def test_costs_come_with_the_benefit_only_comparison(priced):
    page, table = Page(priced.report_html()), priced.comparison()
    assert page.headings[3] == "Costs"
    deviances = [f"{value:,.1f}" for value in table["min_deviance"]]
    assert ["Minimum deviance", *deviances, f"+{table['min_deviance_pct'].iloc[1]:.1f}%"] in page.rows


def test_a_wide_report_stays_short(wide):
    page = Page(wide.report_html())
    assert "Not shown: 1,960 terms" in page.text
    assert len(page.text) < 20_000


def test_a_loaded_fit_gives_the_same_report_and_neither_holds_rows(tmp_path, monkeypatch):
    data = bs.datasets.pbc()[["time", "death", "age", "bili", "stage"]].assign(
        name=lambda d: "Patient" + d.index.astype(str)
    )
    fit = bs.cox(data.set_index(data["name"]), time="time", event="death", strata="stage")
    fit.save(tmp_path / "fit")
    loaded, page = bs.load(tmp_path / "fit"), Page(fit.report_html())
    # Only the characteristics need the rows.
    monkeypatch.setattr(bs.Posterior, "has_data", property(lambda _: False, lambda *_: None), raising=False)
    assert Page(loaded.report_html()).text == Page(fit.report_html()).text
    everything = page.text + "".join(text for picture in page.pictures() for text in picture.itertext())
    assert not re.search(r"Patient\d", everything)
    assert not any(re.search(rf"{age:.4f}(?!\d)", everything) for age in data["age"])
    with pytest.raises(bs.InputError, match="needs the data"):
        loaded.report_html(validate=True)


def test_profiles_move_the_strongest_variables_the_right_way(pbc):
    rows, varied = profiles.profiles(pbc)
    data = bs.datasets.pbc()
    assert set(varied) == {"bili", "albumin", "age"}
    np.testing.assert_allclose(rows["bili"], data["bili"].quantile([0.1, 0.5, 0.9]))
    np.testing.assert_allclose(rows["albumin"], data["albumin"].quantile([0.9, 0.5, 0.1]))


def table():
    random = np.random.default_rng(1)
    a, group = random.normal(size=120), random.choice([3, 5, 7], 120)
    outcomes = {"t": random.exponential(np.exp(-a)), "e": random.choice(3, 120), "k": random.poisson(np.exp(a / 2))}
    return pd.DataFrame({"a": a, "b": np.r_[np.nan, random.random(119)], "g": group, "n": 30, **outcomes})


COX = {"time": "t", "event": "e", "event_value": [1, 2], "exclude": ["k", "n"]}
COUNT = {"response": "k", "terms": ["a", "b", "g"]}
CASES = [
    (COX | {"strata": "g", "ties": "breslow", "evidence": bs.Bic(20)}, ["stratified by g", "Breslow", "factor of 20"]),
    (COX | {"terms": "spline(a) + log(b)", "search": "gibbs", "seed": 4}, ["Gibbs", "García-Donato", "Efron"]),
    (COUNT | {"family": "poisson", "categorical": ["g"], "missing": "median"}, ["Poisson", "replaced by the median"]),
    (
        COUNT | {"family": "negative-binomial", "always": ["b"], "model_prior": bs.Sparse(1)},
        ["included b", "size of 1"],
    ),
    (COUNT | {"family": "gaussian", "costs": {"a": 1, "b": 2, "g": 3}, "budget": 0}, ["were exact", "more than 0"]),
    (COUNT | {"trials": "n", "evidence": "pimom", "model_prior": "uniform"}, ["τ = 0.25", "Nikooienejad"]),
]


@pytest.mark.parametrize(("options", "phrases"), CASES)
def test_the_methods_fit_the_settings_and_the_code_repeats_them(options, phrases):
    fit = (bs.cox if "time" in options else bs.glm)(table(), **{"missing": "drop"} | options)
    source = fit.report_html()
    paragraph, references = Page(source).text.rpartition("We used")[2].split("References")
    assert all(phrase in paragraph + references for phrase in phrases)
    cited = list(dict.fromkeys(map(int, re.findall(r"\[(\d+)\]", paragraph))))
    assert cited == list(range(1, source.rpartition("<ol>")[2].partition("</ol>")[0].count("<li>") + 1))
    assert not re.search(r'\b(nan|inf)\b|class="note">(?!This is the effect)', re.sub('src="[^"]*"', "", source))
    names = {"data": table(), "costs": options.get("costs")}
    exec(repeat.call(fit), names)
    pd.testing.assert_frame_equal(names["fit"].inclusion, fit.inclusion)


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ({"exclude": ["x3", "x7"]}, "exclude=['x3', 'x7'],"),
        ({"terms": ". + x1:x2", "exclude": ["x3"]}, "terms=['.', 'x1:x2'],"),
        ({"terms": [f"x{j}" for j in range(204, 0, -1)]}, "terms=terms,"),
    ],
)
def test_the_code_repeats_a_fit_with_too_many_terms_to_list(options, phrase, tmp_path):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 206))).add_prefix("x")
    fit = bs.glm(data, response="x0", family="gaussian", max_size=1, **options)
    fit.save(tmp_path / "fit")
    code, names = repeat.call(bs.load(tmp_path / "fit")), {"data": data, "terms": fit.inclusion.index}
    assert phrase in code
    exec(code, names)
    pd.testing.assert_frame_equal(names["fit"].inclusion, fit.inclusion)


def test_numpy_numbers_and_a_boundless_budget_are_written_as_python():
    options = {"evidence": bs.Conventional(g=np.float64(2)), "seed": np.int64(3), "budget": np.inf}
    names = {"data": table(), "costs": {"a": 1, "b": 2, "g": 3}}
    fit = bs.glm(table(), family="gaussian", costs=names["costs"], **COUNT, **options)
    assert "2 times the variance" in methods.methods(fit).blocks[0].text
    exec(repeat.call(fit), names)
    pd.testing.assert_frame_equal(names["fit"].inclusion, fit.inclusion)


def test_a_number_does_not_ask_for_a_section(pbc):
    with pytest.raises(bs.InputError, match="`validate` must be True"):
        pbc.report_html(validate=10)


def test_a_spline_is_drawn_and_survival_is_given_at_the_times_asked_for():
    fit = bs.cox(bs.datasets.gbsg(), time="rfstime", event="status", terms="spline(age) + nodes", always="spline(age)")
    page = Page(fit.report_html(times=[1825]))
    assert "The effect of age along its range" in page.text
    named = [row[0] for row in page.rows if row and "urvival at" in row[0]]
    assert named == ["Survival at 1,825", "baseline survival at 1,825"]


def test_characteristics_need_the_data(pbc, tmp_path):
    page = Page(pbc.report_html())
    assert ["age", *pbc.characteristics().in_words().loc["age"]] in page.rows
    assert "reverse Kaplan-Meier" in page.text
    pbc.save(tmp_path / "fit")
    assert "Characteristics" not in Page(bs.load(tmp_path / "fit").report_html()).headings


def test_code_is_shown_as_code_and_names_stay_as_they_are():
    text = say(
        "{@max_size} changes {names}. Use {best}.", names="log(`my <b>`) and '<i> `x`'", best=Setting("using", "best")
    )
    source = as_html([Paragraph(text), Items([text])])
    assert source.count("<code>max_size</code>") == 2
    assert Page(source).tags == {"p", "ul", "li", "code"}
    assert "max_size changes log(`my <b>`) and '<i> `x`'. Use using=\"best\"." in Page(source).text


def test_arguments_of_the_wrong_type(pbc):
    for method in (pbc.save, pbc.report):
        for path in (None, 3, b"fit", "a\0b"):
            with pytest.raises(bs.InputError, match="name of a file"):
                method(path)
    for method in (pbc.plot.calibration, pbc.plot.sensitivity):
        for value in (3, "best", pbc, pbc.models, pd.DataFrame()):
            with pytest.raises(bs.InputError, match="returned"):
                method(value)


@pytest.mark.parametrize("events", ["dead or lost", ["dead", "lost"], ["dead or lost", "dead"]])
def test_the_code_repeats_labels_that_hold_or(events):
    data = bs.datasets.pima()[["glu"]].head(80).assign(fate=["dead", "lost", "dead or lost", "well"] * 20)
    fit, names = bs.glm(data, response="fate", event_value=events), {"data": data}
    exec(repeat.call(fit), names)
    assert (names["fit"].coding, names["fit"].n_events) == (fit.coding, fit.n_events)


def test_findings_spell_out_terminal_escapes():
    fit = bs.glm(bs.datasets.pima().rename(columns={"glu": "\x1b[2Jglu"}), response="type")
    assert "\\x1b[2Jglu" in fit.findings()[0] and "\x1b" not in "".join(fit.findings())
