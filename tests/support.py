"""Access to what lives outside the repository: real data, benchmark inputs and R."""

import importlib.util
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

SHARED = Path(os.environ.get("BAYESIFT_SHARED", Path(__file__).parents[2] / "shared"))
IN_CI = os.environ.get("CI", "").lower() in ("true", "1")


def lacking(what):
    """Skips the test, except in CI, which installs all that the tests need."""
    (pytest.fail if IN_CI else pytest.skip)(what)


def _in_shared(name):
    """A checkout need not have the shared folder. Where it is there, or has been named, it must be whole."""
    path = SHARED / name
    if not path.exists():
        expected = SHARED.exists() or "BAYESIFT_SHARED" in os.environ
        (lacking if expected else pytest.skip)(f"{path} is not here")
    return path


def shared(name):
    """The path of a real table, such as "survival/gbsg.csv"."""
    return _in_shared(f"data/{name}")


def workloads():
    """The module that makes benchmark inputs."""
    spec = importlib.util.spec_from_file_location("workloads", _in_shared("workloads.py"))
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def run_r(code, frame):
    """Run R code with `frame` as `d` and return its last value through JSON."""
    if not shutil.which("Rscript"):
        lacking("R is not installed")
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(Path(folder) / "d.csv", index=False)
        script = f"""library(survival); d <- read.csv("d.csv", stringsAsFactors = TRUE)
        cat(jsonlite::toJSON({{{code}}}, digits = NA, auto_unbox = TRUE))"""
        (Path(folder) / "s.R").write_text(script)
        done = subprocess.run(["Rscript", "s.R"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
