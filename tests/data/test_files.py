"""A file as people save it gives the clean file's table, or a message that names the cause."""

import gzip
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest

import bayesift as bs
from bayesift.data.files import grid
from bayesift.data.files.reading import sheets
from bayesift.data.prepare import response_study

CLEAN = pd.DataFrame(
    {
        "Größe": [1.5, 1234.25, -0.125, np.nan, 2.0, 7.75],
        "count": [1200, 3, 45000, 7, 1, 0],
        "site": ["Zürich", "None", "a, b; c", 'say "hi"', "Zürich", "None"],
        "y": [0, 1, 1, 0, 1, 0],
    }
)
TEXT = CLEAN.to_csv(index=False, lineterminator="\n")
EUROPEAN = CLEAN.to_csv(index=False, lineterminator="\n", sep=";", decimal=",")
HEAD, BODY = TEXT.split("\n", 1)


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return bs.read_table(tmp_path / name)

    return read


def assert_clean(frame):
    pd.testing.assert_frame_equal(frame, CLEAN, check_dtype=False)


VARIANTS = {
    "clean": TEXT,
    "tabs": CLEAN.to_csv(index=False, sep="\t"),
    "bars": CLEAN.to_csv(index=False, sep="|"),
    "semicolons": CLEAN.to_csv(index=False, sep=";"),
    "decimal commas": EUROPEAN,
    "quoted decimal commas": CLEAN.to_csv(index=False, decimal=","),
    "thousands points": EUROPEAN.replace("1234,", "1.234,").replace("1200", "1.200").replace("45000", "45.000"),
    "thousands spaces": EUROPEAN.replace("45000", "45\u202f000"),
    "thousands commas": TEXT.replace("1200", '"1,200"').replace("45000", '"45,000"'),
    "byte-order mark": TEXT.encode("utf-8-sig"),
    "Windows text": EUROPEAN.replace("\n", "\r\n").encode("cp1252"),
    "Unicode text": CLEAN.to_csv(index=False, sep="\t").encode("utf-16"),
    "old Mac line ends": TEXT.replace("\n", "\r"),
    "no last line end": TEXT[:-1],
    "gzip": gzip.compress(TEXT.encode()),
    "title": f"Trial 7, final\n\n{TEXT}",
    "padded titles": f"Trial 7;;;\nExported;2024;;\n;;;\n{EUROPEAN}",
    "group names": f"body,,place,outcome\n{TEXT}",
    "declared separator": f"sep=;\n{EUROPEAN}",
    "empty rows": f"\n{HEAD}\n\n{BODY},,,\n  \n\n",
    "empty column": TEXT.replace("\n", ",\n"),
    "separator after the data only": f"{HEAD}\n" + BODY.replace("\n", ",\n"),
    "spaces": TEXT.replace(",", ", ").replace("a,  b", "a, b"),
    "marks of missing": TEXT.replace("\n,", "\nn/a,"),
    "a dash for missing": TEXT.replace("\n,", "\n-,"),
    "full-width digits": TEXT.replace("7.75", "７．７５"),
    "a typeset minus": TEXT.replace("-0", "−0"),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_text_files(read, name):
    assert_clean(read(VARIANTS[name]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01" * 9, "not text"),
        (gzip.compress(TEXT.encode())[:-12], "cut short"),
        ("a;b\n1.234;1\n5.678;0\n", r"'a' has '1.234'.*thousands"),
        ("a;b\n1,234;1\n5,678;0\n", r"'a' has '1,234'.*thousands"),
        ("a,b\n1,5,1\n2,5,0\n7,1\n", "Line 2 has 3 cells.*decimal comma"),
        (f"{TEXT}Source: chart review\n", "Line 8 has 1 cell"),
        ('a,b\n1,x\n2,"y\n3,z\n4,w\n', "quote opens on line 3"),
        (f"{HEAD}\ncm,per ml,,flag\n{BODY}", "units"),
        ("name,y\nA,1\nB,0\nC,1\nTotal,2\n", "'Total'"),
        ("a,b,a\n1,2,3\n", "called 'a'"),
        ("1,1,0\n2,3,1\n", "names the columns"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_what_cannot_be_read_for_sure_is_refused(read, content, message):
    with pytest.raises(bs.InputError, match=rf"t\.csv.*{message}"):
        read(content)


def test_a_column_with_two_decimal_marks_is_refused_only_if_used(read):
    frame = read("a;b;y\n1,5;1;0\n2.5;3;1\n3;2;1\n")
    assert response_study(frame, response="y", exclude="a").terms.names == ("b",)
    with pytest.raises(bs.InputError, match=r"'2\.5' and '1,5'"):
        response_study(frame, response="y")


@pytest.mark.parametrize("width", [3, 2100])
def test_batches_join_up(read, monkeypatch, width):
    """Text that first appears late, a quoted line break, and every digit of a float."""
    monkeypatch.setattr(grid, "_BLOCK_BYTES", 200 + 4 * width)
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(40, width))).add_prefix("x")
    frame["late"] = [*map(str, range(39)), "<5"]
    frame["words"] = ["two\nlines, here" if k == 20 else "one" for k in range(40)]
    pd.testing.assert_frame_equal(read(frame.to_csv(index=False)), frame, check_exact=True)


def test_an_accent_far_down_the_file_decides_the_encoding(read):
    assert read(("a,b\n" + "1,xyz\n" * 60_000 + "2,café\n").encode("cp1252"))["b"].iloc[-1] == "café"


@pytest.mark.parametrize("width", [1, 2100])
def test_long_identifiers_stay_distinct(read, width):
    for codes in (["12345678901234567890", "12345678901234567891"], [*range(120), 10**16, 10**16 + 1]):
        frame = pd.DataFrame(np.ones((len(codes), width))).add_prefix("x").assign(id=codes)
        assert read(frame.to_csv(index=False))["id"].is_unique


def test_a_note_of_several_lines_may_hold_commas(read):
    frame = pd.DataFrame({"age": [50, 61, 72], "note": ["well", "tired, pale\ncough, fever, rash\nsent home", "well"]})
    for table in (frame, frame.assign(y=[0, 1, 1]), frame[["note", "age"]]):
        pd.testing.assert_frame_equal(read(table.to_csv(index=False)), table)


@pytest.mark.parametrize("text", ['"","a","y"\n', "X,a,y\n", "rownames,a,y\n", '"a" "y"\n'])
def test_row_names_are_no_predictor(read, text):
    rows = '"1",5,0\n"2",3,1\n"3",4,1\n"4",9,0\n'
    frame = read(text + (rows.replace(",", " ") if " " in text else rows))
    assert response_study(frame, response="y").terms.names == ("a",)


def test_workbooks(tmp_path):
    path = tmp_path / "t.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["a trial"]}).to_excel(book, sheet_name="Cover", index=False)
        CLEAN.to_excel(book, sheet_name="Data", index=False, startrow=3, startcol=1)
        book.sheets["Data"]["A1"] = "Trial 7"
        CLEAN.assign(seen=pd.Timestamp("2020-02-03")).to_excel(book, sheet_name="2", index=False)
    assert sheets(path) == ["Cover", "Data", "2"]
    for sheet in (None, "Data"):
        assert_clean(bs.read_table(path, sheet))
    assert "sheet 'Data'" in " ".join(map(str, response_study(path, response="y").notes))
    assert bs.describe(bs.read_table(path, 3)).loc["seen", "kind"] == "date"
    assert "seen" in bs.read_table(path, "2")
    with pytest.raises(bs.InputError, match="Did you mean 'Data'"):
        bs.read_table(path, "Date")


def test_parquet(tmp_path):
    CLEAN.to_parquet(tmp_path / "t.parquet")
    assert_clean(bs.read_table(tmp_path / "t.parquet"))


@pytest.mark.parametrize("ending", ["dta", "sav"])
def test_value_labels_are_levels(tmp_path, ending):
    path = tmp_path / f"t.{ending}"
    frame = pd.DataFrame({"grade": [3, 1, 2, 1, np.nan], "age": [50, 60, 999, 40, 45], "y": [0, 1, 1, 0, 1]})
    labels = {"grade": {1: "mild", 2: "bad", 3: "awful", 4: "unused"}, "age": {999: "refused"}}
    getattr(pyreadstat, f"write_{ending}")(frame, path, variable_value_labels=labels)
    study = response_study(path, response="y")
    assert study.terms.columns == ("grade[bad]", "grade[awful]", "age")
    assert "999 ('refused')" in " ".join(map(str, study.notes))


def test_sas_transport(tmp_path):
    frame = CLEAN[["count", "y"]].assign(site=list("abcabc"))
    pyreadstat.write_xport(frame, tmp_path / "t.xpt")
    pd.testing.assert_frame_equal(bs.read_table(tmp_path / "t.xpt"), frame, check_dtype=False)


@pytest.mark.parametrize("ending", ["xlsx", "xls", "parquet", "dta", "sav", "sas7bdat", "xpt", "rds"])
def test_a_damaged_file_is_named(read, ending):
    with pytest.raises(bs.InputError, match=rf"t\.{ending}.*Save it"):
        read(("PK\x03\x04" if "xls" in ending else "") + TEXT * 40, f"t.{ending}")


def test_a_missing_extra_is_named(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(bs.InputError, match=r"SPSS.*bayesift\[files\]"):
        read(TEXT, "t.sav")


def test_paths(read, tmp_path):
    read(TEXT, "trial.csv")
    for path, message in [(tmp_path / "trail.csv", "Did you mean 'trial.csv'"), (tmp_path, "folder"), ([1], "list")]:
        with pytest.raises(bs.InputError, match=message):
            bs.read_table(path)
    with pytest.raises(bs.InputError, match="nothing is ever fetched"):
        bs.read_table((tmp_path / "trial.csv").as_uri())


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: frame.astype(object),
        lambda frame: frame.astype(str),
        lambda frame: frame.astype({"site": "category", "y": bool, "Größe": "float32"}),
        lambda frame: frame.set_axis([0, 0, 1, 1, 2, 2]),
        lambda frame: frame.to_dict("list"),
        pl.from_pandas,
        lambda frame: pl.from_pandas(frame).lazy(),
    ],
)
def test_every_kind_of_frame_gives_one_study(convert):
    expected = response_study(CLEAN, response="y")
    study = response_study(convert(CLEAN), response="y")
    assert study.n_events == expected.n_events
    np.testing.assert_array_equal(study.x[:2], expected.x[:2])
    assert len(study.x) == len(expected.x)


def test_describe():
    frame = CLEAN.assign(id=range(6), seen="2020-01-02", same=1, blank=None, lab=["1", "2", "<5", "4", "NA", "4"])
    facts = bs.describe(frame)
    kinds = ["number", "number", "category", "number", "identifier", "date", "constant", "empty", "mixed"]
    assert facts["kind"].tolist() == kinds
    assert facts["missing"].tolist() == [1, 0, 0, 0, 0, 0, 0, 6, 1]
    assert facts["distinct"].tolist() == [5, 6, 4, 2, 6, 1, 1, 0, 4]
