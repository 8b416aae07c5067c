import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from numba import njit
from runtime import overruns

from bayesift.runtime.bounds import CHECKED


@pytest.mark.skipif(not hasattr(os, "fork"), reason="forks")
def test_the_checked_mode_stops_at_the_first_cell_outside_and_names_the_line():
    environment = os.environ | {"BAYESIFT_BOUNDSCHECK": "1", "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run([sys.executable, overruns.__file__], env=environment, capture_output=True, text=True)
    aborted = -signal.SIGABRT
    assert done.stdout.splitlines() == [f"{way},{aborted},0,0,{aborted}" for way in overruns.WAYS], done.stderr
    line = 1 + Path(overruns.__file__).read_text().splitlines().index("        return total(load(line, i))")
    assert f"overruns.py:{line}: 4 cell(s) from index 5, of 8" in done.stderr


def test_checks_are_compiled_in_only_when_asked_for():

    compiled = njit(lambda cells: cells.table[1][2:][3])
    compiled.compile((overruns.Cells._numba_type_,))
    assert ("bayesift_check_bounds" in compiled.inspect_llvm(compiled.signatures[0])) == CHECKED
