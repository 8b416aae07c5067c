"""To add fixtures for a newly released format, run this file as a script. Never change or remove an older one."""

import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from engine.tables import FAMILIES, table
from results.made_up import fit_of, follow_up

import bayesift as bs
from bayesift.storage import archive as storage
from bayesift.storage.sharing import shareable_state

pytestmark = pytest.mark.filterwarnings("ignore:In a saved fit")
FIXTURES = Path(__file__).parent / "saved"
COSTS = {"x0": 1, "x1": 1.5, "x2": 30, "x3": 2, "grade": 1}


def examples():
    counts = table("poisson").assign(exposure=np.linspace(-1, 1, 120))
    cox = {"terms": "spline(x0) + x1 * grade", "strata": "site", "entry": "start", "search": "gibbs"}
    yield "cox", follow_up(80, grain=3), "cox", cox
    yield "poisson", counts, "poisson", {"offset": "exposure", "costs": COSTS, "budget": 4}
    yield "gaussian", table("gaussian", 30), "gaussian", {}


def fixture_examples():
    """With what only the later formats can hold."""
    yield from examples()
    rows = follow_up(200, grain=5).assign(centre=np.arange(200) % 20).drop(columns=["copies", "start", "site"])
    gappy = rows.assign(x0=rows["x0"].mask(np.arange(200) % 25 == 1)).drop(columns="centre")
    yield "gaps", gappy, "cox", {"terms": "x0 + x2", "curves": True, "search": bs.Auto(sweeps=8)}
    causes = rows.assign(y=rows["y"] * (1 + (np.arange(200) % 3 == 0)))
    yield (
        "causes",
        causes,
        "cox",
        {"terms": "x0 + x2", "event_value": 1, "competing": 2, "cluster": "centre", "varying": True},
    )
    yield "background", table("binomial", 120, 8), "binomial", {"background": True}
    yield "ordinal", table("poisson").clip(upper=3), "ordinal", {"always": "x0"}
    yield "weibull", table("cox"), "weibull", {}
    yield "private", rows, "cox", {"cluster": "centre"}


def answers(fit, new):
    found = {"inclusion": fit.inclusion, "models": fit.models, "draws": fit.draws(5), "equation": fit.equation()}
    for using in ("average", "best", "median", "full"):
        found[f"{using} coefficients"] = fit.coefficients(using, level=0.9)
        found[f"{using} predictions"] = fit.predict(new, using)
        if fit.family == "cox":
            found[f"{using} survival"] = fit.survival(new, [1, 3, 1e4], using)
            found[f"{using} risk"] = fit.risk(new, [1, 3], using)
    if fit.has_costs:
        found |= {"frontier": fit.frontier(), "path": fit.cost_path(), "comparison": fit.comparison()}
    return found | {"compare": bs.compare({"fit": fit})}


def numbers(frame):
    return frame.select_dtypes("number").to_numpy(float)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "fit.bayesift"
    fit_of(table("cox"), "cox").save(path)
    return path


def rewritten(path, target, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    document = json.loads(members["bayesift.json"])
    change(document, members)
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in (members | {"bayesift.json": json.dumps(document)}).items():
            archive.writestr(name, member)
    return target


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("frame", "family", "options"),
    [
        *(example[1:] for example in examples()),
        *((table(family), family, {"evidence": "robust"}) for family in ("binomial", "negative-binomial")),
    ],
    ids=FAMILIES[:1] + FAMILIES[2::2] + FAMILIES[1::2],
)
def test_a_loaded_fit_gives_the_same_numbers(tmp_path, frame, family, options):
    fit = fit_of(frame, family, **options)
    fit.save(tmp_path / "first")
    bs.load(tmp_path / "first").save(tmp_path / "second")
    loaded, expected = bs.load(tmp_path / "second"), answers(fit, frame.head(4))
    shared = answers(bs.Posterior(shareable_state(fit._state)), frame.head(4))
    for copy in (loaded, pickle.loads(pickle.dumps(fit))):
        for name, found in answers(copy, frame.head(4)).items():
            # Saving pools a baseline hazard and moves a spline's knots; test_privacy.py bounds what that changes.
            same = copy is not loaded or family != "cox" or name in ("inclusion", "models", "compare")
            pd.testing.assert_frame_equal(found, (expected if same else shared)[name], check_exact=True)
    assert (str(loaded), str(loaded.diagnostics())) == (
        str(bs.Posterior(shareable_state(fit._state))),
        str(fit.diagnostics()),
    )
    assert loaded.findings() == fit.findings()
    assert loaded.log_bayes_factor(fit.best_model) == fit.models.log_bayes_factor[0]


def test_diagnostics_that_format_1_kept_only_in_words():
    gaussian, poisson = (bs.load(FIXTURES / f"format-1-{name}.bayesift") for name in ("gaussian", "poisson"))
    assert gaussian.diagnostics().notes == ("The residual standard deviation is 2.03.",)
    assert "negative-binomial" in poisson.diagnostics().notes[0]


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*.bayesift")), ids=lambda path: path.stem)
def test_files_from_every_release_still_open(path):
    expected = json.loads(path.with_suffix(".json").read_text())
    found = answers(bs.load(path), pd.DataFrame(expected.pop("new")))
    for name, values in expected.items():
        np.testing.assert_allclose(numbers(found[name]), np.array(values, float), rtol=1e-4, atol=1e-5, err_msg=name)


def test_a_saved_fit_holds_no_rows_and_does_not_grow_with_them(tmp_path):
    frame = follow_up(30_012, grain=1e6).set_axis([f"patient-{i}" for i in range(30_012)])
    fit_of(frame, "cox", exclude=["copies", "start", "site"]).save(tmp_path / "fit")
    assert (tmp_path / "fit").stat().st_size < 400_000
    with zipfile.ZipFile(tmp_path / "fit") as archive:
        text = archive.read("bayesift.json").decode()
        arrays = [np.load(archive.open(name)) for name in archive.namelist() if name.endswith(".npy")]
    assert "patient-" not in text
    assert max(max(array.shape) for array in arrays) < 15_000
    assert not np.isin(frame[["x0", "x1", "x2"]], np.concatenate([array.ravel() for array in arrays])).any()


def test_a_loaded_fit_says_when_it_needs_the_data(saved):
    loaded = bs.load(saved)
    for call in (loaded.validate, loaded.sensitivity, lambda: loaded.coefficients(["x3"])):
        with pytest.raises(bs.InputError, match="needs the data"):
            call()


def test_a_full_model_that_cannot_be_fitted_is_still_an_error_after_loading(tmp_path):
    frame = table("binomial", n=12, p=12)
    fit_of(frame, "binomial").save(tmp_path / "fit")
    with pytest.raises(bs.InputError, match="cannot be fitted"):
        bs.load(tmp_path / "fit").predict(frame, using="full")


def test_a_newer_file_asks_for_an_upgrade(saved, tmp_path):
    newer = rewritten(saved, tmp_path / "fit", lambda document, _: document.update(format=99, written_by="9.1"))
    with pytest.raises(bs.InputError, match=r"newer bayesift \('9.1'.*Upgrade"):
        bs.load(newer)


def test_damage_is_reported_and_never_misread(saved, tmp_path):
    whole, rng, text = saved.read_bytes(), np.random.default_rng(0), str(bs.load(saved))
    for content in (b"", b"time,y\n1,0\n", pickle.dumps([1]), whole[: len(whole) // 2]):
        (tmp_path / "fit").write_bytes(content)
        with pytest.raises(bs.InputError, match="damaged"):
            bs.load(tmp_path / "fit")
    for place in [*rng.integers(len(whole), size=20), *(len(whole) - rng.integers(1, 4000, size=20))]:
        (tmp_path / "fit").write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            assert str(bs.load(tmp_path / "fit")) == text
        except bs.InputError as error:
            assert "damaged" in str(error) or "limit" in str(error)
    with pytest.raises(bs.InputError, match="Cannot open"):
        bs.load(tmp_path / "absent")


def test_arrays_that_do_not_fit_are_refused(saved, tmp_path):
    with zipfile.ZipFile(saved) as archive:
        arrays = {name: np.load(archive.open(name)) for name in archive.namelist() if name.endswith(".npy")}
    vast = npy(np.zeros(1)).replace(b"(1,), }" + b" " * 12, b"(1000000000000,), }")
    changes = [("arrays/0.npy", npy(np.array([{}]))), ("arrays/0.npy", vast), ("padding", bytes(80 << 20))]
    changes += [(name, npy(array - 10**6)) for name, array in arrays.items() if array.dtype == np.int64 and array.size]
    for name, member in changes:
        path = rewritten(saved, tmp_path / "fit", lambda _, members, change={name: member}: members.update(change))
        with pytest.raises(bs.InputError, match="damaged"):
            bs.load(path)


def test_a_file_over_the_limit_is_refused_and_the_old_one_kept(saved, monkeypatch):
    loaded, before = bs.load(saved), saved.read_bytes()
    monkeypatch.setattr("bayesift.data.limits.SAVED_BYTES", 1000)
    for call in (bs.load, loaded.save):
        with pytest.raises(bs.InputError, match="over the limit"):
            call(saved)
    assert saved.read_bytes() == before and len(list(saved.parent.iterdir())) == 1


if __name__ == "__main__":
    FIXTURES.mkdir(exist_ok=True)
    for label, rows, kind, settings in fixture_examples():
        original, stem = fit_of(rows, kind, **settings), FIXTURES / f"format-{storage.FORMAT}-{label}"
        original.save(stem.with_suffix(".bayesift"), with_data=label == "private")
        loaded = bs.load(stem.with_suffix(".bayesift"))
        figures = {name: numbers(frame).tolist() for name, frame in answers(loaded, rows.head(2)).items()}
        if loaded.has_data:
            # A private copy makes its draws anew, and a later release may make others.
            figures = {name: figures[name] for name in ("inclusion", "models")}
        stem.with_suffix(".json").write_text(json.dumps({"new": rows.head(2).to_dict("list"), **figures}) + "\n")
