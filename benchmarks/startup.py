"""How long the command line and the report take from a cold start of Python: python benchmarks/startup.py"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from harness import heading, ratio, row, timed

import bayesift as bs

REPORT = """import time, bayesift as bs
fit = bs.cox(bs.datasets.pbc(), time="time", event="death")
start = time.perf_counter(); fit.report("pbc.html"); print(time.perf_counter() - start)"""


def seconds(folder, *arguments):
    def run():
        subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)

    return timed(run, repeats=3)[0]


with tempfile.TemporaryDirectory() as folder:
    small = bs.datasets.pbc().iloc[:, :9]
    small.to_csv(Path(folder, "small.csv"), index=False)
    commands = ["--help", "cox small.csv --time time --event death", "demo"]
    # The first run compiles.
    subprocess.run([sys.executable, "-m", "bayesift", "demo"], cwd=folder, check=True, capture_output=True)
    imports = seconds(folder, "-c", "import pandas, numba, scipy.special")
    heading("Command", "Seconds", "Against the imports")
    row("import pandas, numba, scipy.special", imports, "1x")
    for command in commands:
        taken = seconds(folder, "-m", "bayesift", *command.split())
        row(f"bayesift {command}", taken, ratio(taken, imports))
    small.assign(age=small.age.mask(small.index % 7 == 0)).to_csv(Path(folder, "gaps.csv"), index=False)
    with_gaps = "cox gaps.csv --time time --event death --report gaps.html"
    for first in (commands[1], f"{commands[1]} --search gibbs", with_gaps):
        with tempfile.TemporaryDirectory() as empty:
            command = [sys.executable, "-m", "bayesift", *first.split()]
            settings = {"cwd": folder, "check": True, "capture_output": True}
            taken, _ = timed(
                partial(subprocess.run, command, env=os.environ | {"NUMBA_CACHE_DIR": empty}, **settings), 1
            )
        row(f"the first bayesift {first}", taken, ratio(taken, imports))
    taken = float(subprocess.check_output([sys.executable, "-c", REPORT], cwd=folder))
    row("fit.report on PBC, importing matplotlib", taken, ratio(taken, imports))
