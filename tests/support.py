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


def shared(name):
    """The path of a real table, such as "survival/gbsg.csv". Skips the test where the folder is absent."""
    path = SHARED / "data" / name
    if not path.exists():
        pytest.skip(f"{name} is not here")
    return path


def workloads():
    """The module that makes benchmark inputs. Skips the test where it is absent."""
    path = SHARED / "workloads.py"
    if not path.exists():
        pytest.skip("workloads.py is not here")
    spec = importlib.util.spec_from_file_location("workloads", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def run_r(code, frame):
    """Run R code with `frame` as `d` and return its last value through JSON. Skips the test without R."""
    if not shutil.which("Rscript"):
        pytest.skip("R is not installed")
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(Path(folder) / "d.csv", index=False)
        script = f"""library(survival); d <- read.csv("d.csv", stringsAsFactors = TRUE)
        cat(jsonlite::toJSON({{{code}}}, digits = NA, auto_unbox = TRUE))"""
        (Path(folder) / "s.R").write_text(script)
        done = subprocess.run(["Rscript", "s.R"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
