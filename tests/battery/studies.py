"""Generated studies for any mix of options. A family joins by being in `FAMILY_LISTINGS`, and an option in `OPTIONS`.

In every study `strong` has a coefficient of `TRUTH`, `fair` a smaller one, and `null` has no effect.
"""

import itertools
import os
import random
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import special, stats

import bayesift as bs
from bayesift.choices import FAMILY_LISTINGS, keyword_for

TRUTH = 0.8
SWEEPS = 60
"""Short chains keep the battery quick, and the checks allow for their Monte Carlo errors."""
FAMILIES = tuple(FAMILY_LISTINGS)
SURVIVAL = tuple(name for name in FAMILIES if FAMILY_LISTINGS[name].outcome == "survival")
PARAMETRIC = tuple(name for name in SURVIVAL if name != "cox")
ERRORS = {"weibull": stats.gumbel_l, "lognormal": stats.norm, "loglogistic": stats.logistic}
GLMS = tuple(name for name in FAMILIES if name not in SURVIVAL)
UNMATCHED = tuple(name for name in FAMILIES if name != "matched")


class Study:
    """A table as it is being made, with the keywords that analyse it."""

    def __init__(self, family, options, n, seed=0):
        self.family, self.options, self.n, self.rng = family, options, n, np.random.default_rng(seed)
        strong, noise, null = self.rng.normal(size=(3, n))
        self.frame = pd.DataFrame({"strong": strong, "fair": 0.5 * strong + noise, "null": null})
        self.eta, self.keywords = TRUTH * strong + 0.4 * self.frame.fair.to_numpy(), {"search": bs.Auto(sweeps=SWEEPS)}
        chosen = [option for name, option in OPTIONS.items() if name in options]
        for option in chosen:
            option.before(self)
            self.keywords |= option.keywords
        OUTCOMES[FAMILY_LISTINGS[family].outcome](self)
        self.keywords |= keyword_for(family)
        for option in chosen:
            option.after(self)

    def fit(self, frame=None, **changes):
        analyse = getattr(bs, FAMILY_LISTINGS[self.family].analysis)
        return analyse(self.frame if frame is None else frame, **self.keywords | {"jobs": 1} | changes)

    def factor(self, name, count, spread):
        codes = self.rng.permutation(self.n) % count
        self.frame[name] = [f"{name}-{code:02}" for code in codes]
        self.eta += spread * self.rng.normal(size=count)[codes]


def follow_up(study):
    frame, rng = study.frame, study.rng
    entry = frame.get("entry", 0.0)
    ends = {"relapse": rng.exponential(np.exp(-study.eta)), "censored": rng.uniform(0.05, 3, study.n)}
    if error := ERRORS.get(study.family):
        reached = error.sf((np.log(entry + 1e-300) - study.eta) / 0.8)
        ends["relapse"] = np.exp(study.eta + 0.8 * error.isf(reached * rng.random(study.n))) - entry
    if "causes" in study.options:
        ends["died"] = rng.exponential(2.5 * np.exp(-0.7 * frame.fair))
    ends = pd.DataFrame(ends)
    study.frame = frame.assign(time=entry + (ends.min(axis=1) + 0.01).round(2), status=ends.idxmin(axis=1))
    study.keywords |= {"time": "time", "event": "status", "event_value": "relapse"}


def response(draw):
    def generate(study):
        study.frame["y"] = draw(study)
        study.keywords |= {"response": "y"}

    return generate


def counts(study):
    shape = 3.0 if "negative" in study.family else 1e6
    return study.rng.poisson(np.exp(study.eta - 0.5) * study.rng.gamma(shape, 1 / shape, study.n))


def grades(study):
    study.keywords["order"] = names = ["none", "mild", "moderate", "severe"]
    return np.array(names)[np.searchsorted([-1, 0.3, 2], study.eta + study.rng.logistic(size=study.n))]


def measurements(study):
    if study.family == "gamma":
        return np.exp(study.eta) * study.rng.gamma(2, 0.5, study.n)
    return study.eta + study.rng.normal(size=study.n)


def visits(study):
    """Two thirds of the events are seen only at the next of the visits, which are a quarter apart."""
    frame = study.frame
    is_seen_late = (frame.status == "relapse") & (np.arange(len(frame)) % 3 > 0)
    frame["visit"] = (frame.time // 0.25 * 0.25).where(is_seen_late)
    frame["time"] = (frame.visit + 0.25).fillna(frame.time)


def matched_sets(study):
    sets = np.arange(study.n) // 4
    liability = pd.Series(study.eta + study.rng.gumbel(size=study.n))
    study.frame = study.frame.assign(set=sets, y=1 * (liability == liability.groupby(sets).transform("max")))
    study.keywords |= {"response": "y", "matched": "set"}


OUTCOMES = {
    "survival": follow_up,
    "binary": response(lambda study: study.rng.binomial(study.frame.get("trials", 1), special.expit(study.eta - 0.4))),
    "grade": response(grades),
    "count": response(counts),
    "measurement": response(measurements),
    "matched": matched_sets,
}


@dataclass(frozen=True)
class Option:
    keywords: dict = field(default_factory=dict)
    families: tuple = FAMILIES
    before: Callable = lambda study: None
    """Adds columns, and their effects, before the outcome is drawn."""
    after: Callable = lambda study: None
    excludes: tuple = ()
    """The options beside which it has no meaning."""
    is_slow: bool = False
    """A mix has no more slow options than it must."""


def shared_levels(study):
    is_operated, (margin, nodes) = study.rng.random(study.n) < 0.7, study.rng.random((2, study.n)) < 0.5
    for name, is_positive in {"margin": margin, "nodes": nodes}.items():
        study.frame[name] = np.where(is_operated, np.where(is_positive, "positive", "negative"), "no surgery")
        study.eta += 0.7 * is_operated * is_positive


def offset(study):
    study.frame["exposure"] = study.rng.uniform(-0.5, 0.5, study.n)
    study.eta += study.frame.exposure.to_numpy()


def width(study):
    """More columns than the gaps are sampled with and, in a small study, than the rows."""
    genes = study.rng.normal(size=(study.n, 250))
    study.frame = study.frame.join(pd.DataFrame(genes).add_prefix("gene"))


def column(name, draw):
    return lambda study: study.frame.insert(len(study.frame.columns), name, draw(study))


def gaps(study, names=("strong", "null", "margin", "ward")):
    for name in study.frame.columns.intersection(names):
        study.frame[name] = study.frame[name].mask(study.rng.random(study.n) < 0.08)


def split_follow_up(frame, share=0.4):
    """The same subjects, in two rows each."""
    frame = frame.assign(entry=frame.get("entry", 0.0), who=frame.get("who", np.arange(len(frame))))
    cut = frame.entry + share * (frame.time - frame.entry)
    return pd.concat([frame.assign(time=cut, status="censored"), frame.assign(entry=cut)], ignore_index=True)


def start_stop(study):
    study.frame = split_follow_up(study.frame)


def prices(study):
    special_prices = {"strong": 1.0, "fair": 2.0, "null": 1.5}
    study.keywords["costs"] = {name: special_prices.get(name, 1.0) for name in study.frame}


OPTIONS = {
    "strata": Option({"strata": "site"}, ("cox",), lambda study: study.factor("site", 3, 0.4)),
    "entry": Option(
        {"entry": "entry"}, SURVIVAL, column("entry", lambda study: study.rng.choice([0, 0, 0.1, 0.35], study.n))
    ),
    "causes": Option(families=SURVIVAL),
    "breslow": Option({"ties": "breslow"}, ("cox",)),
    "visits": Option({"after": "visit"}, PARAMETRIC, after=visits, excludes=("causes",)),
    "trials": Option({"trials": "trials"}, ("binomial",), column("trials", lambda study: 1 + np.arange(study.n) % 3)),
    "offset": Option({"offset": "exposure"}, GLMS, offset),
    "weights": Option(
        {"weights": "copies"}, UNMATCHED, column("copies", lambda study: 1 + (np.arange(study.n) % 8 == 0))
    ),
    "clusters": Option({"cluster": "centre"}, UNMATCHED, lambda study: study.factor("centre", 20, 0.4), is_slow=True),
    "many levels": Option(before=lambda study: study.factor("ward", 66, 0.3), is_slow=True),
    "shared levels": Option(before=shared_levels),
    "width": Option(before=width, is_slow=True),
    "gaps": Option(after=gaps, is_slow=True),
    "informative": Option({"informative": ["null"]}, after=lambda study: gaps(study, ["null"]), is_slow=True),
    "start-stop": Option({"entry": "entry", "id": "who"}, ("cox",), after=start_stop),
    "curves": Option({"curves": ["strong", "null"]}),
    "interactions": Option({"interactions": ["strong", "fair", "null"]}),
    "varying": Option({"varying": ["strong", "null"]}, ("cox",)),
    "always": Option({"always": "fair"}),
    "max size": Option({"max_size": 4}),
    "costs": Option({"cost_weight": 0.5}, after=prices),
    "budget": Option({"budget": 4}, after=prices),
    "bic": Option({"evidence": "bic"}, excludes=("robust", "width")),
    "robust": Option({"evidence": "robust"}, excludes=("width",), is_slow=True),
    "background": Option({"background": True}, excludes=("costs", "budget", "bic", "robust")),
    "sampled": Option({"search": bs.Gibbs(sweeps=SWEEPS), "model_prior": bs.Sparse(1)}),
}


def go_together(family, options):
    return all(family in OPTIONS[name].families and set(options).isdisjoint(OPTIONS[name].excludes) for name in options)


def in_turn(mixes):
    """The distributions share nearly all their code, so they count as one family and take its mixes in turn."""
    turns = itertools.cycle(PARAMETRIC)
    return [(next(turns) if family in PARAMETRIC else family, options) for family, options in mixes]


def covering(strength=2, most=8):
    """Mixes of up to `most` options, among which every `strength` of them meet, with the family counted as one."""

    def meetings(family, options):
        return set(itertools.combinations([family, *sorted(options)], strength))

    rng, mixes = random.Random(0), []
    families = [name for name in FAMILIES if name not in PARAMETRIC[1:]]
    unmet = {
        meeting
        for family in families
        for options in itertools.combinations(OPTIONS, strength)
        if go_together(family, options)
        for meeting in meetings(family, options)
    }
    while unmet:
        tries = []
        for family in families * 4:
            options = []
            while len(options) < most:
                others = [name for name in OPTIONS if name not in options and go_together(family, [*options, name])]
                if sum(OPTIONS[name].is_slow for name in options) == strength:
                    others = [name for name in others if not OPTIONS[name].is_slow]
                rng.shuffle(others)
                options.append(max(others, key=lambda name: len(meetings(family, [*options, name]) & unmet)))
            tries.append((family, tuple(sorted(options))))
        mixes.append(max(tries, key=lambda mix: len(meetings(*mix) & unmet)))
        unmet -= meetings(*mixes[-1])
    return in_turn(mixes)


def label(mix):
    return ", ".join([mix[0], *mix[1]])


IS_THOROUGH = "BAYESIFT_BATTERY" in os.environ
MIXES = covering(int(os.environ.get("BAYESIFT_BATTERY", 2)))
