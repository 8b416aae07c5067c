"""Redraw the worked examples' pictures by running their pages: python docs/images/draw_examples.py"""

import contextlib
import shutil
import sys
import tempfile
from pathlib import Path

import matplotlib

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1] / "tests"))

from test_docs import run_page  # noqa: E402

matplotlib.rcParams["savefig.dpi"] = 130
for page in [HERE.parent / "pbc.md", HERE.parent / "treatment-effects.md", *HERE.parent.glob("walkthrough-*.md")]:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        list(run_page(page))
        for picture in Path().glob("*.png"):
            shutil.copy(picture, HERE)
