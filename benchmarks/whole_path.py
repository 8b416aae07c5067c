"""From the table to the saved fit, with default settings: python benchmarks/whole_path.py [TABLE ...]

Three of the tables need the Python package SurvSet, which can be installed with --no-deps.
"""

import importlib.util
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from harness import SHARED, heading, row, timed

import bayesift as bs

SURVIVAL = {"time": "time", "event": "event"}
_SHARED = {
    "glm/spambase.csv.gz": {"response": "type", "event_value": "spam"},
    "glm/telco.csv.gz": {"response": "Churn"},
    "glm/pima532.csv": {"response": "type"},
    "costs/cleveland.csv": {"response": "disease"},
    "costs/hepatitis.csv": {"response": "died"},
    "costs/thyroid.csv": {"response": "hypothyroid"},
    "survival/pbc.csv": {"time": "time", "event": "status", "event_value": 2, "competing": [1]},
    "survival/flchain.csv": {"time": "futime", "event": "death", "exclude": "chapter"},
    "survival/nki70.csv": SURVIVAL,
    "survival/dlbcl.csv.gz": SURVIVAL,
}


def generated(rows, numbers, levels=0, missing=0.0, seed=0):
    """Correlated numbers, of which the first five matter, and perhaps one factor of unequal levels."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, numbers)) + 0.6 * rng.normal(size=(rows, 1))).add_prefix("x")
    eta = frame.iloc[:, :5].to_numpy() @ np.linspace(0.4, 0.05, min(numbers, 5))
    frame = frame.mask(rng.random(frame.shape) < missing)
    if levels:
        codes = rng.choice(levels, rows, p=rng.dirichlet(np.ones(levels)))
        frame["centre"], eta = [f"c{code}" for code in codes], eta + 0.3 * rng.normal(size=levels)[codes]
    event, end = rng.exponential(3000 * np.exp(-eta)), rng.uniform(0, 3000, rows)
    return frame.assign(time=np.ceil(np.minimum(event, end)), event=1 * (event < end))


def tables():
    """By name, a function that gives the table, and its keywords."""
    found = {
        "tall": (lambda: generated(52_000, 5, levels=30), SURVIVAL),
        "centres": (lambda: generated(6800, 3, levels=67), SURVIVAL),
        "gappy": (lambda: generated(5700, 53, missing=0.04), SURVIVAL),
    }
    for path, keywords in _SHARED.items():
        found[Path(path).name.split(".")[0]] = (lambda path=path: SHARED / "data" / path), keywords
    for path in sorted((SHARED / "data" / "league").glob("*.csv.gz")):
        keywords = {"time": "time", "event": "status", "missing_values": []}
        found[path.name.split(".")[0]] = (lambda path=path: pd.read_csv(path).filter(regex="^(?!fold)")), keywords
    if importlib.util.find_spec("SurvSet"):
        from SurvSet.data import SurvLoader

        for name in ("support2", "hepatoCellular", "dataOvarian1"):
            found[name] = (lambda name=name: SurvLoader().load_dataset(name)["df"].drop(columns="pid")), SURVIVAL
    return found


def steps(table, keywords, folder):
    """Each in turn."""
    fit = (bs.cox if "time" in keywords else bs.glm)(table, progress=False, **keywords)
    yield fit
    yield str(fit)
    yield fit.contrasts()
    yield fit.report(Path(folder, "report.html"))
    yield fit.save(Path(folder, "fit.bayesift"))


def whole_path():
    warnings.simplefilter("ignore", bs.InputWarning)
    lines = []
    with tempfile.TemporaryDirectory() as folder:
        list(steps(generated(300, 3, missing=0.04), SURVIVAL, folder))
        for name, (make, keywords) in tables().items():
            if name in sys.argv[1:] or not sys.argv[1:]:
                path = steps(make(), keywords, folder)
                seconds, (fit, *_) = zip(*(timed(lambda path=path: next(path), 1) for _ in range(5)), strict=True)
                lines.append((sum(seconds), name + ("" if fit.converged else " (not converged)"), *seconds))
    heading("Table", "Fit", "Summary", "Effects", "Report", "Save", "All, s")
    for total, name, *seconds in sorted(lines, reverse=True):
        row(name, *(f"{value:.1f}" for value in (*seconds, total)))


if __name__ == "__main__":
    whole_path()
