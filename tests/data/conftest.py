"""One way to run a table through every family and both interfaces."""

import json
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import bayesift as bs
from bayesift.cli import main

FAMILIES = ("cox", "binomial", "poisson", "negative-binomial", "gaussian", "utility")
PAYOFFS = (10, -10, -10, 10)


@dataclass
class Route:
    """A family, reached through Python or the command line. The outcome is always in `y` (and `t`)."""

    family: str
    interface: str
    folder: Path
    capsys: object

    def table(self, n=80):
        """`a` has an effect; `b` and the factor `g` have none."""
        rng = np.random.default_rng(1)
        frame = pd.DataFrame({"a": rng.normal(size=n), "b": rng.normal(size=n), "g": rng.choice(list("pqr"), n)})
        frame = frame.round(6)
        effect = np.exp(frame["a"])
        if self.family == "cox":
            return frame.assign(t=(rng.exponential(size=n) / effect).round(6), y=rng.binomial(1, 0.75, n))
        if self.family in ("binomial", "utility"):
            return frame.assign(y=rng.binomial(1, effect**2 / (1 + effect**2)))
        return frame.assign(y=frame["a"] + rng.normal(size=n) if self.family == "gaussian" else rng.poisson(effect))

    def keywords(self, columns, options):
        own = {"jobs": 1} | ({"time": "t", "event": "y"} if self.family == "cox" else {"response": "y"})
        if self.family == "utility":
            own |= {"costs": dict.fromkeys(columns, 0.01), "splits": 4}
        elif self.family != "cox":
            own["family"] = self.family
        return own | options

    def fit(self, frame, **options):
        """The result in Python, whatever the interface."""
        keywords = self.keywords(frame if isinstance(frame, pd.DataFrame) else "abg", options)
        if self.family == "utility":
            return bs.maximize_utility(frame, payoffs=bs.Payoffs(*PAYOFFS), **keywords)
        return (bs.cox if self.family == "cox" else bs.glm)(frame, **keywords)

    def __call__(self, frame, **options):
        """What both interfaces report. Bad input raises InputError in either."""
        if self.interface == "python":
            fit = self.fit(frame, **options)
            inclusion = fit.importance if self.family == "utility" else fit.inclusion["probability"]
            facts = {"inclusion": inclusion, "notes": fit.notes, "n_rows": fit.n_rows, "best_model": fit.best_model}
        else:
            facts = json.loads(self.command(frame, "--json", **options))
        inclusion = pd.Series(facts["inclusion"], dtype=float)
        assert inclusion.between(0, 1).all()
        notes = " ".join(facts["notes"])
        return SimpleNamespace(inclusion=inclusion, notes=notes, n_rows=facts["n_rows"], best=facts["best_model"])

    def summary(self, frame, **options):
        text = str(self.fit(frame, **options)) if self.interface == "python" else self.command(frame, **options)
        return " ".join(text.split())

    def command(self, frame, *more, **options):
        words = [self.family if self.family in ("cox", "utility") else "glm", self.file(frame), *more]
        if self.family == "utility":
            words += ["--payoffs", *PAYOFFS]
        for name, value in self.keywords(frame if isinstance(frame, pd.DataFrame) else "abg", options).items():
            if isinstance(value, dict):
                value = self.file(pd.DataFrame(value.items(), columns=["variable", "cost"]), "costs.csv")
            words += [f"--{name.replace('_', '-')}", *(value if isinstance(value, list) else [value])]
        return self.run(*words)

    def file(self, frame, name="table.csv"):
        if not isinstance(frame, pd.DataFrame):
            return frame
        frame.to_csv(self.folder / name, index=False)
        return self.folder / name

    def run(self, *words):
        status = main([str(word) for word in words])
        out, err = self.capsys.readouterr()
        if status:
            assert (status, out) == (2, "")
            raise bs.InputError(" ".join(err.split()))
        return out

    def refuses(self, frame, *words, **options):
        """The message, which must hold each of `words`. Options are spelt as in Python."""
        with pytest.raises(bs.InputError) as caught:
            self(frame, **options)
        message = str(caught.value)
        for word in words:
            assert word in message or f"--{word.replace('_', '-')}" in message
        return message


def pytest_generate_tests(metafunc):
    """A test that takes `route` runs for every family, or for those that `families` marks, in both interfaces."""
    if "route" in metafunc.fixturenames:
        families = getattr(metafunc.function, "families", FAMILIES)
        interfaces = getattr(metafunc.function, "interfaces", ("python", "cli"))
        routes = [(family, interface) for family in families for interface in interfaces]
        metafunc.parametrize("route", routes, indirect=True, ids="-".join)


@pytest.fixture
def route(request, tmp_path, capsys):
    return Route(*request.param, tmp_path, capsys)
