"""The R package, from call to answer, beside BAS and BVSNLP: python benchmarks/from_r.py

It installs r/ into a scratch library, and has it use this Python. Each row is a new R process.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import rivals
from harness import heading, ratio, row, run_r, timed, workloads

import bayesift as bs


def _from_r(call, frame):
    """The seconds of a session's first call, which starts Python, and the median of three more."""
    answer = f"seconds(inclusion({call}))"
    return run_r(f"c({answer}, median(replicate(3, {answer})))", frame, "bayesift")


def _row(name, frame, in_python, call, rival, theirs):
    in_python()
    first, later = map(float, _from_r(call, frame))
    row(name, timed(in_python)[0], first, later, rival, theirs, ratio(theirs, later))


def _cox(name, frame):
    theirs = (rivals.bvs(frame, "time", "event") or {}).get("seconds")
    call = "cox(Surv(time, event) ~ ., d)"
    _row(name, frame, lambda: bs.cox(frame, time="time", event="event"), call, "`bvs`", theirs)


def _logistic(name, frame, response):
    runs = rivals.bas(frame, response, "binomial", f'method = "deterministic", n.models = 2^{frame.shape[1] - 1}')
    call = f"bayesift::glm({response} ~ ., binomial, d)"
    _row(name, frame, lambda: bs.glm(frame, response=response), call, "`bas.glm`", runs and runs[0]["seconds"])


def calls():
    inputs = workloads()
    heading("Table", "In Python, s", "First call in R, s", "Later calls, s", "Rival", "Rival, s", "Ratio")
    _logistic("Pima, 532 × 7", bs.datasets.pima(), "type")
    _logistic("`admissions`, 2,532 × 12", inputs.admissions(p=12, seed=21).data, "died")
    _cox("PBC, 312 × 15", bs.datasets.pbc().rename(columns={"death": "event"}))
    _cox("`wide_cox`, 200 × 1,000", inputs.wide_cox(200, 1000, seed=31).data)
    _cox("`wide_cox`, 400 × 10,000", inputs.wide_cox(400, 10_000, seed=32).data)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as library:
        package = Path(__file__).parents[1] / "r"
        subprocess.run(["R", "CMD", "INSTALL", f"--library={library}", package], check=True, capture_output=True)
        os.environ["R_LIBS"] = os.pathsep.join(filter(None, [library, os.environ.get("R_LIBS")]))
        os.environ["RETICULATE_PYTHON"] = sys.executable
        calls()
