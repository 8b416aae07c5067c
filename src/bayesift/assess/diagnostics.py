"""Checks of one model's assumptions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

from bayesift.arrays import Floats, Model
from bayesift.assess.folds import narrowed
from bayesift.assess.scoring import dispersion_of
from bayesift.data.names import counted, join, listing, quote
from bayesift.data.saved import DesignSizes, require
from bayesift.data.study import Study
from bayesift.families.traits import FAMILIES
from bayesift.inference.hazard import deaths_of, kaplan_meier_before
from bayesift.inference.record import Record
from bayesift.inference.state import State
from bayesift.present.text import Block, Paragraph, Printable, Table, number, probability
from bayesift.scores.evidence import Bic
from bayesift.scores.problem import Problem
from bayesift.search.remarks import OVERDISPERSED

if TYPE_CHECKING:
    from bayesift.search.analysis import Analysis


@dataclass(frozen=True, repr=False)
class Diagnostics(Printable):
    """Checks of one model's assumptions. It prints as a short summary."""

    proportional_hazards: pd.DataFrame | None
    """For a Cox model with terms: `chisq`, `df` and `p`, by term and then "GLOBAL"."""
    dispersion: float | None
    """For Poisson and grouped binomial outcomes: Pearson's statistic over its degrees of freedom."""
    notes: tuple[str, ...]
    """What the checks mean, in words."""

    def _blocks(self) -> list[Block]:
        blocks: list[Block] = [Paragraph(note) for note in self.notes]
        if (table := self.proportional_hazards) is not None:
            rows = [(term, f"{chisq:.2f}", str(df), probability(p)) for term, chisq, df, p in table.itertuples()]
            blocks.append(Table(["Term", "Chi-squared", "df", "p"], rows, "<>>>"))
        return blocks

    def check_saved(self, sizes: DesignSizes) -> None:
        if (table := self.proportional_hazards) is not None:
            require(list(table) == ["chisq", "df", "p"] and (table["df"] >= 0).all())


def diagnose(state: State, model: Model) -> Diagnostics:
    return state.once(
        ("diagnostics", model), "Checking this model", lambda found: _diagnose(state.record, found, model)
    )


def _diagnose(record: Record, analysis: Analysis, model: Model) -> Diagnostics:
    problem, notes, table = analysis.problem, [], None
    spread, dispersion = dispersion_of(problem.modes(model)), problem.dispersion(model)
    if record.family == "cox" and model:
        table = proportional_hazards(narrowed(analysis.study, model), problem.ties)
        notes.append(_proportional_note(table))
    elif record.family == "cox":
        notes.append("The model has no terms, so there are no hazards to check for proportionality.")
    elif dispersion is not None:
        notes.append(_dispersion_note(record.family, dispersion))
    elif spread is not None and (explain := FAMILIES[record.family].dispersion_note):
        notes.append(explain(spread))
    else:
        notes.append(
            "A yes/no outcome cannot be overdispersed. Cross-validation shows whether the model is well calibrated."
        )
    if record.family == "cox" and (others := record.coding.other_events):
        codes = join([f"{quote(code)} ({counted(n, 'row')})" for code, n in others.items()])
        notes.append(
            f"In {quote(record.coding.outcome)}, {codes} counted as censored. If that is a competing event, then"
            " hazards and survival are cause-specific, and one minus survival overstates the risk of the event."
        )
    return Diagnostics(table, dispersion, tuple(notes))


def proportional_hazards(study: Study, ties: str) -> pd.DataFrame:
    """Grambsch and Therneau's score tests for effects that change with Kaplan-Meier time, at the maximum."""
    problem, deaths = Problem(study, Bic(), ties), deaths_of(study, ties)
    (mode,) = problem.modes(tuple(range(len(study.terms.names))))
    columns, outcome, k = mode.columns, deaths.outcome, len(mode.columns)
    x = (study.x[columns].T - problem.centre[columns]) / problem.sd[columns]
    risks = deaths.risks(x @ (mode.mean * problem.sd[columns]))[:, None]
    rates = deaths.rates(risks[:, 0])[:, None]
    time = 1 - kaplan_meier_before(outcome, deaths.sets.time)
    time -= np.average(time, weights=deaths.sets.deaths)
    powers = time[deaths.group] ** np.arange(3)[:, None] * deaths.count
    means = deaths.at_risk(risks * x) / rates
    observed = time ** np.arange(2)[:, None] @ deaths.among_dead(outcome.weights[:, None] * x)
    score = observed - powers[:2] @ means
    information = np.empty((3, k, k))
    for j in range(k):
        spread = deaths.at_risk(risks * x[:, j, None] * x[:, j:]) / rates - means[:, j, None] * means[:, j:]
        information[:, j, j:] = information[:, j:, j] = powers @ spread
    carried = information[1] @ np.linalg.pinv(information[0], 1e-10, hermitian=True)
    slope, variance = score[1] - carried @ score[0], information[2] - carried @ information[1]
    owner = study.terms.owners[columns]
    blocks = [owner == term for term in range(len(study.terms.names))] + [owner >= 0]
    tests = [_score_test(slope[block], variance[np.ix_(block, block)]) for block in blocks]
    return _table((*study.terms.names, "GLOBAL"), np.array(tests))


def _score_test(score: Floats, variance: Floats) -> tuple[float, int, float]:
    values, axes = np.linalg.eigh(variance)
    known = values > 1e-9 * max(values.max(initial=0), 1)
    statistic, df = float(np.sum((score @ axes[:, known]) ** 2 / values[known])), int(known.sum())
    return statistic, df, special.chdtrc(df, statistic) if df else 1.0


def _table(terms: tuple[str, ...], values: Floats) -> pd.DataFrame:
    return pd.DataFrame(values, pd.Index(terms, name="term"), ["chisq", "df", "p"]).astype({"df": int})


def _proportional_note(table: pd.DataFrame) -> str:
    by_term, overall = table["p"].iloc[:-1], table["p"].iloc[-1]
    p = f"global p {'< 0.001' if overall < 0.001 else f'= {overall:.3f}'}"
    if not (by_term < 0.05).any():
        return f"No single term shows a sign that its effect changes with time ({p})."
    return (
        f"The effect of {listing(by_term.index[by_term < 0.05])} may change with time (p < 0.05; {p}). A hazard ratio"
        " is then an average over the follow-up. Consider stratifying, or splitting the follow-up."
    )


def _dispersion_note(family: str, dispersion: float) -> str:
    opening = f"The dispersion is {number(dispersion, 3)}"
    if dispersion <= OVERDISPERSED:
        return f"{opening}, so the counts vary little or no more than the model assumes."
    advice = " Use family='negative-binomial'." if family == "poisson" else ""
    return f"{opening}: the counts vary more than the model assumes, so all evidence is overstated.{advice}"
