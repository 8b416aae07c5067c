"""Reading and preparing tables: python benchmarks/reading.py [files] [frames] [levels]"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from harness import heading, main, row, timed, workloads

import bayesift as bs
from bayesift.data.prepare import survival_study


def files():
    readers = [bs.read_table, partial(pd.read_csv, low_memory=False), pl.read_csv]
    readers.append(partial(np.loadtxt, delimiter=",", skiprows=1))
    heading("CSV, seconds", "bayesift", "pandas", "Polars", "NumPy")
    for n, p in [(100, 100_000), (300_000, 30)]:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "table.csv")
            pl.DataFrame(np.random.default_rng(0).normal(size=(n, p)).round(7)).write_csv(path)
            bs.read_table(Path(bs.datasets.__file__).with_name("pbc.csv"))  # Imports are not timed.
            row(f"{n:,} × {p:,}", *(timed(partial(reader, path), 3 if n > p else 1)[0] for reader in readers))


def frames():
    made = workloads()
    heading("Frame", "Seconds to validate and encode")
    for make, n, p in [(made.tall_cox, n, 30) for n in (300, 100_000, 1_000_000)] + [(made.wide_cox, 400, 100_000)]:
        row(f"{n:,} × {p:,}", timed(partial(survival_study, make(n, p).data, time="time", event="event"))[0])


def levels():
    rng, n = np.random.default_rng(0), 20_000
    level, x = rng.integers(0, 1000, n), rng.normal(size=n)
    score = x / 2 + rng.normal(0, 0.5, 1000)[level]
    frame = pd.DataFrame({"x": x, "noise": rng.normal(size=n), "ward": [f"W{k}" for k in level]})
    frame = frame.assign(time=rng.exponential(np.exp(-score)), event=rng.random(n) < 0.7)
    frame = frame.assign(case=rng.logistic(size=n) < score, amount=score + rng.normal(size=n))
    analyses = {
        "Cox": partial(bs.cox, time="time", event="event"),
        "Logistic": partial(bs.glm, response="case"),
        "Gaussian": partial(bs.glm, response="amount", family="gaussian"),
    }
    heading("1,000 levels on 20,000 rows", "Seconds")
    for name, analyse in analyses.items():
        analyse(frame[level < 70], terms=["x", "noise", "ward"])  # Compiling is not timed.
        row(name, timed(partial(analyse, frame, terms=["x", "noise", "ward"]), 1)[0])


if __name__ == "__main__":
    main(files, frames, levels)
