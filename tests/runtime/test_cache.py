"""Each `session` stands for a new process: it has imported nothing, and knows only what is on disk."""

import errno
import importlib
import os
import sys
from pathlib import Path

import pytest

import bayesift

LIMITS = """from bayesift.runtime.structs import Struct

DRAWS = 3

class Inner(Struct):
    first: int
    second: int

class Outer(Struct):
    inner: Inner
"""
FILES = {
    "cache_limits": LIMITS,
    "cache_between": """from bayesift.cache_limits import DRAWS
from bayesift.runtime.jit import routine

@routine
def limit():
    return DRAWS
""",
    "cache_kernel": """from bayesift import cache_between
from bayesift.cache_limits import Inner, Outer
from bayesift.runtime.jit import kernel

@kernel
def limited(outer):
    return cache_between.limit() + outer.inner.first

def draws():
    return limited(Outer(inner=Inner(second=100)))

draws.kernel = limited
""",
}


@pytest.fixture
def session(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "kernels"))
    monkeypatch.setattr(bayesift, "__path__", [*bayesift.__path__, str(tmp_path)])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    # With bounds checks a kernel names its lines, so a new comment would rightly compile it again.
    monkeypatch.setattr("bayesift.runtime.cache.CHECKED", False)
    for name, text in FILES.items():
        (tmp_path / f"{name}.py").write_text(text)

    def forget():
        for name in FILES:
            sys.modules.pop(f"bayesift.{name}", None)
            vars(bayesift).pop(name, None)

    def start():
        forget()
        return importlib.import_module("bayesift.cache_kernel").draws

    yield start
    forget()


def answer_and_whether_loaded(draws):
    return draws(), bool(draws.kernel.stats.cache_hits)


def test_an_edit_to_a_constant_two_imports_away_compiles_again(session, tmp_path):
    assert answer_and_whether_loaded(session()) == (3, False)
    assert answer_and_whether_loaded(session()) == (3, True)
    (tmp_path / "cache_limits.py").write_text(LIMITS.replace("3", "4"))
    assert answer_and_whether_loaded(session()) == (4, False)


def test_an_edit_under_a_running_session_leaves_nothing_stale(session, tmp_path):
    old = session()
    (tmp_path / "cache_limits.py").write_text(LIMITS.replace("3", "4"))
    assert (old(), session()()) == (3, 4)


@pytest.mark.parametrize(
    ("name", "old", "new", "expected"),
    [
        ("cache_between", "return DRAWS", "return DRAWS + 1", (4, False)),
        ("cache_between", "@routine", "UNREAD = 1\n# A comment.\n@routine", (3, True)),
        ("cache_limits", "first: int\n    second: int", "second: int\n    first: int", (3, False)),
    ],
)
def test_only_an_edit_that_reaches_a_kernel_compiles_it_again(session, tmp_path, name, old, new, expected):
    session()()
    file = tmp_path / f"{name}.py"
    file.write_text(file.read_text().replace(old, new))
    assert answer_and_whether_loaded(session()) == expected


@pytest.mark.parametrize("damage", [lambda saved: b"", lambda saved: saved[:500], lambda saved: saved[:-1] + b"?"])
def test_a_damaged_file_is_compiled_again_and_replaced(session, tmp_path, damage):
    session()()
    (file,) = (tmp_path / "kernels").iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert answer_and_whether_loaded(session()) == (3, False)
    assert answer_and_whether_loaded(session()) == (3, True)


def test_a_full_disk_stops_nothing_and_leaves_no_part_of_a_file(session, tmp_path, monkeypatch):
    def fill(path, data):
        path.write_text("part")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill)
    assert session()() == 3
    assert not list((tmp_path / "kernels").iterdir())


def test_a_folder_that_cannot_be_made_stops_nothing(session, tmp_path):
    (tmp_path / "kernels").touch()
    assert session()() == 3


def test_only_kernels_long_out_of_use_are_deleted(session, tmp_path):
    session()()
    (used,) = (tmp_path / "kernels").iterdir()
    unused, foreign = used.with_name("old.kernel"), used.with_name("notes.txt")
    for file in (used, unused, foreign):
        file.touch()
        os.utime(file, (0, 0))
    assert answer_and_whether_loaded(session()) == (3, True)
    (tmp_path / "cache_limits.py").write_text(LIMITS.replace("3", "4"))
    session()()
    assert (used.exists(), unused.exists(), foreign.exists()) == (True, False, True)
