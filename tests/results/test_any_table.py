"""On any small table that can be fitted, every member answers sensibly."""

import contextlib
import os

import numpy as np
import pytest
from engine.tables import FAMILIES, table
from results.made_up import fit_of

import bayesift as bs
from bayesift.data.disclosure import FEWEST_PATIENTS

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def awkward(seed):
    rng, family = np.random.default_rng(seed), FAMILIES[max(seed % 7 - 2, 0)]
    n = int(rng.choice([4, 7, 12, 40]))
    frame = table(family, n, 3, seed, effects=(rng.choice([0, 1, 6]),))
    frame["x1"] = [frame.x1 * 1e9, 2 * frame.x0, 1 * (np.arange(n) == 0), np.exp(4 * frame.x1)][rng.integers(4)]
    frame["group"] = rng.choice(list("abc"), n, p=[0.7, 0.2, 0.1])
    options = {"evidence": rng.choice(["conventional", "robust", "bic", "pimom"]).item()}
    extras = {"weights": rng.integers(1, 30, n)}
    if family == "cox":
        extras |= {
            "strata": rng.choice(list("uvw"), n),
            "entry": frame.time - rng.integers(1, 6, n).clip(max=frame.time),
        }
    elif family == "binomial":
        extras["trials"] = rng.integers(1, 4, n)
    else:
        extras["offset"] = rng.normal(size=n)
    for name, values in extras.items():
        if rng.random() < 0.4:
            frame[name], options[name] = values, name
    if rng.random() < 0.3:
        options["always"] = list(rng.choice(["x0", "x1", "x2", "group"], rng.integers(1, 5), replace=False))
    if rng.random() < 0.3:
        options |= {"costs": {"x0": 1, "x1": 0, "x2": 50, "group": 2}, "budget": [None, 0, 3][rng.integers(3)]}
        if "always" in options:
            options["budget"] = None
    return frame, family, options


def must_be_fitted(seed):
    """All but an outcome that never varies, and forced terms that are copies or too many for a handful of rows."""
    frame, _, options = awkward(seed)
    forced = set(options.get("always", []))
    copies = {"x0", "x1"} <= forced and (frame.x1 == 2 * frame.x0).all()
    return frame.y.nunique() > 1 and not copies and not (len(frame) <= 7 and len(forced) >= 3)


@pytest.mark.parametrize("seed", list(filter(must_be_fitted, range(int(os.environ.get("BAYESIFT_TABLES", 14))))))
def test_every_member_answers(seed, tmp_path):
    frame, family, options = awkward(seed)
    fit = fit_of(frame, family, **options)
    loaded = fit
    if fit.n_rows >= FEWEST_PATIENTS:
        fit.save(tmp_path / "fit")
        loaded = bs.load(tmp_path / "fit")
    assert loaded.inclusion.equals(fit.inclusion) and "nan" not in f"{fit} {loaded}".split()
    assert family == "cox" or loaded.findings() == fit.findings()
    for using in ("average", "best", "median"):
        effects, predicted = loaded.coefficients(using), loaded.predict(frame, using)
        assert np.isfinite(effects[effects.p_zero < 0.99]).all(axis=None)
        assert np.isfinite(predicted).all(axis=None) and (predicted.lower <= predicted.upper).all()
        if family == "cox":
            # A saved fit keeps no curve for so few patients.
            curves = fit.survival(frame, using=using).dropna()
            assert ((curves.lower >= 0) & (curves.lower <= curves.upper) & (curves.upper <= 1)).all()
            assert curves.survival.between(0, 1).all() and curves.row.nunique() == len(frame)
    assert len(fit.equation()) and len(loaded.typical()) == 1 and np.isfinite(loaded.draws(9)).all(axis=None)
    assert np.isfinite(bs.compare({"fit": loaded}).median_deviance).all() and loaded.diagnostics().notes
    # Half of a dozen rows may be too few to fit, and the refusal is then the right answer.
    with contextlib.suppress(bs.InputError) if len(frame) <= 12 else contextlib.nullcontext():
        assert np.isfinite(fit.validate(2).scores.log_score).all()
