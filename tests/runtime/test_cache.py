"""Each `session` stands for a new process: it has imported nothing, and knows only what is on disk."""

import errno
import importlib
import os
import sys
import time
from pathlib import Path

import pytest

import bayesift
from bayesift.runtime import cache

FILES = {
    "cache_limits": "DRAWS = 3\n",
    "cache_between": "from bayesift.cache_limits import DRAWS\n",
    "cache_kernel": """from bayesift.cache_between import (
    DRAWS,
)
from bayesift.runtime.jit import kernel

@kernel
def draws():
    return DRAWS
""",
}


@pytest.fixture
def session(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "kernels"))
    monkeypatch.setattr(bayesift, "__path__", [*bayesift.__path__, str(tmp_path)])
    monkeypatch.setattr(cache, "_PACKAGE", tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for name, text in FILES.items():
        (tmp_path / f"{name}.py").write_text(text)

    def forget():
        for remembered in (cache._source_digest, cache._source, cache._imports):
            remembered.cache_clear()
        for name in FILES:
            sys.modules.pop(f"bayesift.{name}", None)

    def start():
        forget()
        time.sleep(0.02)
        monkeypatch.setattr(cache, "_STARTED", time.time())
        return importlib.import_module("bayesift.cache_kernel").draws

    yield start
    forget()


def answer_and_whether_loaded(draws):
    return draws(), bool(draws.stats.cache_hits)


def test_an_edit_to_a_constant_two_imports_away_compiles_again(session, tmp_path):
    assert answer_and_whether_loaded(session()) == (3, False)
    assert answer_and_whether_loaded(session()) == (3, True)
    (tmp_path / "cache_limits.py").write_text("DRAWS = 4\n")
    assert answer_and_whether_loaded(session()) == (4, False)


def test_an_edit_under_a_running_session_leaves_nothing_stale(session, tmp_path):
    old = session()
    time.sleep(0.02)
    (tmp_path / "cache_limits.py").write_text("DRAWS = 4\n")
    assert (old(), session()()) == (3, 4)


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
    (tmp_path / "cache_limits.py").write_text("DRAWS = 4\n")
    session()()
    assert (used.exists(), unused.exists(), foreign.exists()) == (True, False, True)
