"""Print the refusal of each oversized input, with 600 MB of memory to spare and 30 seconds of processor."""

import gzip
import resource
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd

import bayesift as bs
from bayesift.data.prepare import response_study

Path("bomb.csv.gz").write_bytes(gzip.compress(b"a,y\n") + gzip.compress(b"0,1\n" * 2**20) * 1000)
Path("wide.csv").write_text("a," * 1_100_000 + "y\n" + "1," * 1_100_000 + "1\n")
with Path("huge.csv").open("wb") as file:
    file.truncate(5 << 30)
with zipfile.ZipFile("bomb.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
    archive.writestr("xl/sharedStrings.xml", bytes(70 << 20))
book = openpyxl.Workbook()
book.active["A1"] = book.active["XFD1048576"] = 1
book.save("corner.xlsx")

rows = np.arange(300_000)
long = pd.DataFrame({"y": rows % 2, "a": rows / 7, "f": rows % 900, "g": rows % 901, "h": rows % 10_000})
narrow = pd.DataFrame(np.random.default_rng(0).random((9, 300))).add_prefix("x").assign(y=np.arange(9) % 2)
tall = pd.DataFrame(np.broadcast_to(0.0, (60_000_000, 2)), columns=["a", "y"], copy=False)
cases = [
    *[(name, None) for name in ("bomb.csv.gz", "wide.csv", "huge.csv", "bomb.xlsx", "corner.xlsx")],
    (tall, None),
    (long, "C(h)"),
    (long, "C(f)"),
    (long[:2000], "C(f):C(g)"),
    (narrow, "x1 + " * 30_000 + "x2"),
    (narrow, "(" * 5000 + "x1" + ")" * 5000),
    (narrow, "*".join(f"x{k}" for k in range(40))),
    (narrow, ".^3"),
    (narrow, "spline(x1, 1000000)"),
]

used = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_DATA, (used + (600 << 20),) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
for data, terms in cases:
    try:
        response_study(data, response="y", terms=terms)
    except bs.InputError as error:
        print(error)
