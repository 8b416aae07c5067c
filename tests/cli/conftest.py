from types import SimpleNamespace

import pytest

import bayesift as bs
from bayesift.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command in a scratch folder that holds pbc.csv, pima.csv and costs.csv."""
    monkeypatch.chdir(tmp_path)
    pbc = bs.datasets.pbc()[["time", "death", "age", "bili", "stage", "ascites", "chol"]]
    pbc.assign(status=pbc["death"] + 1).drop(columns="death").to_csv("pbc.csv", index=False)
    bs.datasets.pima()[["type", "glu", "bmi", "age", "bp"]].to_csv("pima.csv", index=False)
    (tmp_path / "costs.csv").write_text("variable,cost\nglu,4\nbmi,1\nage,0.5\nbp,2\n")

    def call(line, *more):
        status = main([*line.split(), *more])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return call
