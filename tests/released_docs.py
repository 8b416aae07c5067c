"""The examples in the last release's docs still run. Their numbers may differ. `make test-released` runs this."""

import subprocess
from pathlib import Path

import pytest
from test_docs import ROOT, examples, run_page

RELEASE = "5237aad"


def git(*arguments):
    return subprocess.check_output(["git", *arguments], cwd=ROOT, encoding="utf-8")


PAGES = [name for name in git("ls-tree", "--name-only", RELEASE, "README.md", "docs/").split() if name.endswith(".md")]


@pytest.mark.parametrize("name", PAGES)
def test_examples_still_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = tmp_path / Path(name).name
    page.write_text(git("show", f"{RELEASE}:{name}"), encoding="utf-8")
    assert len(list(run_page(page))) == len(examples(page))
