"""What other programs' files hold beyond plain cells: encodings, dates, labels, and the traces of editing."""

import datetime
import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import polars
import pyarrow
import pyreadstat
import pytest
from support import run_r, shared

import bayesift as bs
from bayesift.data.prepare import survival_study
from bayesift.data.provenance import file_notes


def notes(frame):
    return " ".join(map(str, file_notes(frame)))


@pytest.mark.parametrize(
    ("encoding", "name", "levels"),
    [
        ("cp1252", "año", ["Sí", "No"]),
        ("cp1252", "BMI kg/m²", ["20–50", "Århus"]),
        ("cp1250", "Płeć", ["kobieta", "mężczyzna"]),
        ("cp1251", "пол", ["муж", "жен"]),
        ("gbk", "性别", ["男", "女"]),
        ("cp932", "性別", ["男性", "女性"]),
    ],
)
def test_regional_encodings(tmp_path, encoding, name, levels):
    frame = pd.DataFrame({name: levels * 150, "x": np.arange(300) / 8})
    frame.to_csv(path := tmp_path / "t.csv", index=False, encoding=encoding)
    guessed, told = bs.read_table(path), bs.read_table(path, encoding=encoding)
    for found in (guessed, told):
        pd.testing.assert_frame_equal(found, frame)
    assert "`encoding`" in notes(guessed)
    assert not notes(told)
    guessed.to_parquet(tmp_path / "t.parquet")
    for wrong, message in [("utf-8", "another encoding"), ("nonesuch", "must name"), ("zip", "must name")]:
        with pytest.raises(bs.InputError, match=message):
            bs.read_table(path, encoding=wrong)


def test_text_in_a_transport_file(tmp_path):
    pyreadstat.write_xport(pd.DataFrame({"site": ["Zürich", "Malmö"]}), path := tmp_path / "t.xpt")
    assert bs.read_table(path)["site"].tolist() == ["Zürich", "Malmö"]
    assert bs.read_table(path, encoding="cp1252")["site"].iloc[0] == "ZÃ¼rich"


@pytest.mark.parametrize(
    "top",
    [
        "#Age\tSex\tMonths\n#In years\tAt birth\tFollowed\n#NUMBER\tSTRING\tNUMBER\n#1\t1\t1\n",
        '# Exported 3 May; see "notes, below\n#\n\n',
        "!Series_title\tA, B\n" * 150,
    ],
    ids=["portal", "prose", "long"],
)
def test_comment_lines(tmp_path, top):
    frame = pd.DataFrame({"AGE": [50, 61, 72, 48], "SEX": list("fmfm"), "MONTHS": [1.5, 2.5, 3.0, 9.5]})
    (path := tmp_path / "t.txt").write_text(top + frame.to_csv(sep="\t", index=False))
    pd.testing.assert_frame_equal(bs.read_table(path), frame)


def test_a_header_that_starts_like_a_comment(tmp_path):
    (path := tmp_path / "t.csv").write_text("# made by hand\n# of nodes,y\n1,0\n3,1\n2,1\n")
    assert bs.read_table(path).to_dict("list") == {"# of nodes": [1, 3, 2], "y": [0, 1, 1]}


@pytest.mark.parametrize(
    ("ending", "display", "stored", "meant"),
    [
        ("dta", "%tdnn/dd/CCYY", 21_915, pd.Timestamp("2020-01-01")),
        ("dta", "%-tdMon_dd,_YY", -1, pd.Timestamp("1959-12-31")),
        ("dta", "%tcDDmonCCYY_HH:MM", 86_400_000, pd.Timestamp("1960-01-02")),
        ("dta", "%tm", 721, pd.Timestamp("2020-02-01")),
        ("dta", "%td", 3_652_425, np.datetime64("11960-01-01")),
        ("dta", "%tcHH:MM", 5_400_000, pd.Timedelta(minutes=90)),
        ("dta", "%9.0g", 21_915, 21_915),
        ("sav", "MOYR8", 86_400, pd.Timestamp("1582-10-15")),
        ("sav", "TIME8", 108_000, pd.Timedelta(hours=30)),
        ("xpt", "MONYY7.", 21_915, pd.Timestamp("2020-01-01")),
        ("xpt", "HHMM5.", 108_000, pd.Timedelta(hours=30)),
    ],
)
def test_dates_and_durations_in_any_display_format(tmp_path, ending, display, stored, meant):
    write = getattr(pyreadstat, "write_xport" if ending == "xpt" else f"write_{ending}")
    write(pd.DataFrame({"x": [stored, np.nan]}), path := tmp_path / f"t.{ending}", variable_format={"x": display})
    first, second = bs.read_table(path)["x"]
    assert first == meant
    assert pd.isna(second)


def test_r_files(tmp_path):
    code = f"""d$grade <- factor(c("low", "high", NA), levels = c("low", "high"))
    d$seen <- as.Date("2020-01-02") + 0:2; d$stay <- as.difftime(c(1, 2, NA), units = "weeks"); d$z <- scale(d$x)
    d$dead <- structure(c(0, 1, 1), labels = c(Alive = 0, Died = 1),
        class = c("haven_labelled", "vctrs_vctr", "double"))
    saveRDS(d, "{tmp_path}/t.rds"); saveRDS(d, "{tmp_path}/xz.rds", compress = "xz")
    saveRDS(1:3, "{tmp_path}/v.rds"); 1"""
    run_r(code, pd.DataFrame({"x": [1, 2, 3]}))
    frame = bs.read_table(tmp_path / "t.rds")
    pd.testing.assert_frame_equal(frame, bs.read_table(tmp_path / "xz.rds"))
    assert frame["grade"].cat.categories.tolist() == ["low", "high"]
    assert frame.iloc[1].tolist() == [2, "high", pd.Timestamp("2020-01-03"), pd.Timedelta(days=14), 0, "Died"]
    with pytest.raises(bs.InputError, match="not a data frame"):
        bs.read_table(tmp_path / "v.rds")


def test_a_parquet_files_index_gives_columns(tmp_path):
    frame = pd.DataFrame({"site": list("aab"), "age": [50, 61, 72], "y": [0, 1, 1]})
    frame.set_index(["site", "age"]).to_parquet(tmp_path / "t.parquet")
    pd.testing.assert_frame_equal(bs.read_table(tmp_path / "t.parquet"), frame)


def test_the_content_of_an_xls_file_decides(tmp_path):
    frame = pd.DataFrame({"age": [50, 61, 72], "y": [0, 1, 1]})
    frame.to_excel(tmp_path / "t.xlsx", index=False)
    shutil.copy(tmp_path / "t.xlsx", tmp_path / "book.xls")
    frame.to_csv(tmp_path / "text.xls", sep="\t", index=False)
    for name in ("book.xls", "text.xls"):
        pd.testing.assert_frame_equal(bs.read_table(tmp_path / name), frame)
    frame.to_html(tmp_path / "page.xls")
    with pytest.raises(bs.InputError, match="web page"):
        bs.read_table(tmp_path / "page.xls")


def test_hidden_rows_merged_cells_and_durations_in_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.append(["arm", "age", "stay", "seen"])
    for arm, age, stay in [("A", 50, 0.25), (None, 61, 1.5), ("B", 72, 70.0), ("B", 48, 0.5)]:
        sheet.append([arm, age, stay, datetime.datetime(2020, 1, 2, 3)])
        sheet.cell(sheet.max_row, 3).number_format = "h:mm"
    sheet.merge_cells("A2:A3")
    sheet.row_dimensions[4].hidden = True
    book.save(tmp_path / "t.xlsx")
    frame = bs.read_table(tmp_path / "t.xlsx")
    assert frame["arm"].tolist() == list("AABB")
    assert (frame["stay"] / pd.Timedelta(days=1)).tolist() == [0.25, 1.5, 70, 0.5]
    assert bs.describe(frame).loc["seen", "kind"] == "date"
    assert "1 hidden row" in notes(frame)
    assert "1 merged cell" in notes(frame)


@pytest.mark.parametrize(
    ("name", "rows", "dates"),
    [
        ("sample.por", 5, 2),
        ("datetime.sav", 2, 2),
        ("date_formats.sas7bdat", 1, 67),
        ("date_format_dtdate.sas7bdat", 95, 6),
        ("all_rand_normal_with_deleted2.sas7bdat", 32, 0),
        ("adtte.xpt", 254, 4),
        ("ts.xpt", 33, 0),
        ("datasets.xls", 32, 0),
        ("Ekaterinburg_IP_9.xlsx", 2192, 1),
    ],
)
def test_other_projects_files(name, rows, dates):
    frame = bs.read_table(shared(f"formats/{name}"))
    assert (len(frame), (bs.describe(frame)["kind"] == "date").sum()) == (rows, dates)


def test_sas_labels_come_from_the_catalogue(tmp_path):
    assert set(bs.read_table(shared("formats/hadley.sas7bdat"))["workshop"]) == {"R", "SAS"}
    alone = bs.read_table(shutil.copy(shared("formats/hadley.sas7bdat"), tmp_path))
    assert "'workshop' and 'gender' have SAS formats" in notes(alone)


@pytest.mark.skipif(sys.platform == "win32", reason="sends a signal")
def test_a_killed_save_leaves_nothing(tmp_path):
    script = """import os, signal
from bayesift.data.files.output import atomic
with atomic("fit") as file:
    file.write(bytes(100_000))
    os.kill(os.getpid(), signal.SIGKILL)"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -signal.SIGKILL
    assert not os.listdir(tmp_path)


def test_classes_of_r_are_read_by_their_definitions(tmp_path):
    code = f"""spss <- c("haven_labelled_spss", "haven_labelled", "vctrs_vctr", "double")
    d$age <- structure(c(50, 999, -2), na_values = 999, na_range = c(-9, -1), class = spss)
    d$sex <- structure(c("m", "f", "m"), labels = c(Male = "m", Female = "f"), class = spss[-1])
    d$grade <- addNA(factor(c("low", NA, "low")))
    d$from <- as.POSIXct(rep("2020-01-01 23:00", 3), tz = "Asia/Tokyo")
    d$to <- as.POSIXlt(rep("2020-07-01 10:00", 3), tz = "America/New_York")
    d$span <- structure(c(86400, 0, NA), class = "Duration")
    d$period <- structure(c(0, 0, 0), month = 1:3, day = c(1, 0, 0), class = "Period")
    d$long <- structure(c(5 * 2^-1074, 0, -0), class = "integer64"); d$long[3] <- -1 / Inf
    saveRDS(d, "{tmp_path}/t.rds")
    d$when <- structure(1:3, class = "yearmon"); saveRDS(d, "{tmp_path}/other.rds"); 1"""
    run_r(code, pd.DataFrame({"x": [1, 2, 3]}))
    frame = bs.read_table(tmp_path / "t.rds")
    first = [1, 50, "Male", "low", pd.Timestamp("2020-01-01 14:00Z"), pd.Timestamp("2020-07-01 14:00Z")]
    assert frame.iloc[0].tolist() == [*first, pd.Timedelta(days=1), pd.Timedelta(days=31.4375), 5]
    assert frame[["age", "grade", "long"]].isna().sum().tolist() == [2, 0, 1]
    with pytest.raises(bs.InputError, match="'when' has the R class 'yearmon'"):
        bs.read_table(tmp_path / "other.rds")


def test_number_cells_and_the_1904_system_in_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.epoch = openpyxl.utils.datetime.CALENDAR_MAC_1904
    book.active.append(["dose", "ratio", "stay", "grade"])
    for row in [(3.125, 1.125, 0.25, 1), ("1,5", 2.375, 1.5, "2a"), (2, None, 400.5, 3)]:
        book.active.append(row)
        book.active.cell(book.active.max_row, 3).number_format = "h:mm"
    book.save(tmp_path / "t.xlsx")
    frame = bs.read_table(tmp_path / "t.xlsx")
    frame["stay"] /= pd.Timedelta(days=1)
    np.testing.assert_array_equal(frame.iloc[:, :3].T, [[3.125, 1.5, 2], [1.125, 2.375, np.nan], [0.25, 1.5, 400.5]])
    assert frame["grade"].tolist() == ["1", "2a", "3"]


def test_dates_that_are_half_cells_and_half_text_are_refused(tmp_path):
    ends = [datetime.datetime(2021, 3, 2), "13/02/2021", datetime.datetime(2021, 5, 4), "25/04/2021"]
    pd.DataFrame({"end": ends, "y": [1, 0, 1, 1], "x": [1, 4, 2, 3]}).to_excel(tmp_path / "t.xlsx", index=False)
    with pytest.raises(bs.InputError, match=r"'13/02/2021'.*swapped"):
        survival_study(tmp_path / "t.xlsx", time="end", start="2020-01-01", event="y")


@pytest.mark.parametrize("arrow", [False, True])
def test_time_elapses_between_zones(arrow):
    start = pd.Series(pd.date_range("2020-03-01", periods=4, freq="7D", tz="Asia/Tokyo"))
    end = (start + pd.to_timedelta([2, 30, 5, 900], unit="h")).dt.tz_convert("America/New_York")
    frame = pd.DataFrame({"from": start, "to": end, "y": [1, 0, 1, 1], "x": [1, 4, 2, 3]})
    frame = pyarrow.table(frame).to_pandas(types_mapper=pd.ArrowDtype) if arrow else frame
    np.testing.assert_allclose(
        24 * survival_study(frame, time="to", start="from", event="y").outcome.time, [2, 30, 5, 900]
    )


def test_types_of_arrow_and_polars():
    grades = pd.DataFrame({"grade": pd.Categorical(["high", "low", "mid"], ["low", "mid", "high"], ordered=True)})
    pd.testing.assert_frame_equal(bs.read_table(pyarrow.table(grades).to_pandas(types_mapper=pd.ArrowDtype)), grades)
    wide = polars.DataFrame({"n": [1, 2], "code": [2**70, 2**70 + 1]}, dict.fromkeys(["n", "code"], polars.Int128))
    assert bs.read_table(wide).to_dict("list") == {"n": [1, 2], "code": [str(2**70), str(2**70 + 1)]}


def test_a_date_with_a_value_label_is_a_date(tmp_path):
    options = {"variable_format": {"x": "%td"}, "variable_value_labels": {"x": {0: "not seen"}}}
    pyreadstat.write_dta(pd.DataFrame({"x": [21_915, 21_916]}), tmp_path / "t.dta", **options)
    assert bs.read_table(tmp_path / "t.dta")["x"][0] == pd.Timestamp("2020-01-01")
