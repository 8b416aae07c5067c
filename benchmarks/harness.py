"""What every benchmark needs: inputs, a clock, a way to call R, and a table."""

import importlib.util
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

SHARED = Path(os.environ.get("BAYESIFT_SHARED", Path(__file__).parents[2] / "shared"))


def workloads():
    """The module that makes synthetic inputs."""
    spec = importlib.util.spec_from_file_location("workloads", SHARED / "workloads.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def timed(function, repeats=3):
    """The median seconds of some calls, and the last one's result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return statistics.median(times), result


def kept(name, compute):
    """An array that is worked out once, if BAYESIFT_KEPT names a folder to keep it in."""
    if not (folder := os.environ.get("BAYESIFT_KEPT")):
        return compute()
    if not (path := Path(folder, f"{name}.npy")).exists():
        np.save(path, compute())
    return np.load(path)


def has_r(package):
    test = f'quit(status = !requireNamespace("{package}", quietly = TRUE))'
    return bool(shutil.which("Rscript")) and subprocess.run(["Rscript", "-e", test]).returncode == 0


def run_r(code, frame, package="survival"):
    """The last value of R code that sees `frame` as `d`, or None if the package is not installed.

    In the code, `seconds(expression)` gives elapsed time.
    """
    if not has_r(package):
        return None
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(Path(folder, "d.csv"), index=False)
        Path(folder, "s.R").write_text(
            f"""suppressMessages(library({package})); d <- read.csv("d.csv", stringsAsFactors = TRUE)
            seconds <- function(expression) system.time(expression)[["elapsed"]]
            jsonlite::write_json({{{code}}}, "out.json", digits = NA, auto_unbox = TRUE)"""
        )
        done = subprocess.run(["Rscript", "s.R"], cwd=folder, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        return json.loads(Path(folder, "out.json").read_text())


def peak_megabytes(code):
    """The peak resident memory of a fresh Python that runs `code`, and what it printed. Linux only."""
    report = "print(next(line for line in open('/proc/self/status') if line.startswith('VmHWM')).split()[1])"
    command = [sys.executable, "-c", f"{code}\n{report}"]
    *printed, kilobytes = subprocess.check_output(command, cwd=Path(__file__).parent, text=True).splitlines()
    return int(kilobytes) * 1024 / 1e6, printed


def heading(*names):
    print("\n| " + " | ".join(names) + " |\n|" + " --- |" * len(names), flush=True)


def row(*cells):
    """One row of a Markdown table. Numbers get three digits, and None means that the rival is not installed."""
    texts = ["n/a" if c is None else f"{float(f'{c:.3g}'):,g}" if isinstance(c, float) else str(c) for c in cells]
    print("| " + " | ".join(texts) + " |", flush=True)


def ratio(theirs, ours):
    return None if theirs is None else f"{float(f'{theirs / ours:.3g}'):,g}x"


def main(*sections):
    """Run the sections named on the command line, or all."""
    for section in sections:
        if section.__name__ in sys.argv[1:] or not sys.argv[1:]:
            section()
