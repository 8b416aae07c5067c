"""The checks of a model's assumptions as users get them: their numbers, and what those mean."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pandas as pd

from bayesift.data.names import counted, join, listing
from bayesift.inference.record import Record
from bayesift.messages import Message, Setting, quote, say, sentences
from bayesift.present import causes
from bayesift.present.document import Block, Formats, Paragraph, Prose, table
from bayesift.present.render import Printable
from bayesift.present.text import number, probability
from bayesift.search.remarks import OVERDISPERSED

if TYPE_CHECKING:
    from bayesift.assess.diagnostics import AssumptionChecks

_MOST_ABSENT, _MOST_ADVISED = 10, 6
_CLEAR_P, _CLEAR_DEVIANCE = 0.001, 10.0


class Diagnostics(Printable):
    """Checks of one model's assumptions. It prints as a short summary.

    Attributes:
        proportional_hazards: For a Cox model with terms: `chisq`, `df` and `p`, by term and then "GLOBAL".
        absent_terms: The same test for the terms that the Cox model lacks, each as if it alone were added.
        proportional_odds: For an ordinal model, the like test that each term's effect is the same at every cutpoint.
        deviances: For a parametric survival model, its -2 log likelihood under each distribution.
        dispersion: For Poisson and grouped binomial outcomes: Pearson's statistic over its degrees of freedom.
        notes: What the checks mean, in words.
    """

    def __init__(self, checks: AssumptionChecks, record: Record) -> None:
        self.proportional_hazards, self.absent_terms = checks.proportional_hazards, checks.absent_terms
        self.proportional_odds, self.dispersion = checks.proportional_odds, checks.dispersion
        self.deviances = dict(checks.deviances)
        self.messages = list(_notes(checks, record))
        self.notes = tuple(map(str, self.messages))

    def _blocks(self) -> list[Block]:
        blocks: list[Block] = [Paragraph(note) for note in self.messages]
        if self.proportional_hazards is not None:
            caption = "Tests of proportional hazards in the model. A small p suggests an effect that changes with time."
            blocks.append(_tests(self.proportional_hazards, caption))
        if self.proportional_odds is not None:
            caption = "Tests of proportional odds in the model. A small p suggests an effect that differs by cutpoint."
            blocks.append(_tests(self.proportional_odds, caption))
        if self.absent_terms is not None:
            shown = self.absent_terms.sort_values("p", kind="stable").head(_MOST_ABSENT)
            caption = "The same for terms that are not in the model, each as if it were added."
            if len(shown) < len(self.absent_terms):
                caption += f" These have the smallest p of the {len(self.absent_terms):,} tested."
            blocks.append(_tests(shown, caption))
        return blocks


def _tests(tests: pd.DataFrame, caption: str) -> Block:
    formats: Formats = {"Chi-squared": "{:.2f}".format, "df": str, "p": probability}
    return table(tests.rename(columns={"chisq": "Chi-squared"}), caption, formats, index="Term")


def clear_failures(checks: AssumptionChecks, record: Record) -> list[Prose]:
    """For the findings: only what is beyond doubt."""
    tested = () if checks.proportional_hazards is None else checks.proportional_hazards.index
    present = [term for term in checks.changing if term in tested]
    found = [f"{_changes(present)}, so a hazard ratio is only an average over the follow-up."]
    failures: list[Prose] = [sentences([*found, _advice(present, checks, record)])] if present else []
    if (tests := checks.proportional_odds) is not None and tests["p"].min() * len(tests) < _CLEAR_P:
        failures.append(_odds_note(tests))
    if checks.deviances and checks.deviances[record.family] - min(checks.deviances.values()) > _CLEAR_DEVIANCE:
        failures.append(_distribution_note(checks.deviances, record.family))
    return [*failures, *_hidden_effects(checks, record)]


def _odds_note(tests: pd.DataFrame | None) -> str:
    if tests is None:
        return "With no terms, or only two grades, there are no proportional odds to check."
    by_term, p = tests["p"].iloc[:-1], _global_p(tests)
    if not len(suspects := by_term.index[by_term < 0.05]):
        return f"No single term of the model shows a sign that its odds ratio differs between cutpoints ({p})."
    return (
        f"The odds ratio of {listing(suspects)} may differ between cutpoints (p < 0.05; {p}). The one that is given is"
        " then an average over them, and the grades' probabilities are less exact."
    )


def _distribution_note(deviances: dict[str, float], own: str) -> Prose:
    best = min(deviances, key=deviances.__getitem__)
    figures = join([f"{value:,.1f} as {name}" for name, value in deviances.items()])
    if deviances[own] - deviances[best] <= _CLEAR_DEVIANCE:
        return f"The model's deviance is {figures}, so no other distribution fits clearly better."
    template = "Another distribution fits clearly better: the model's deviance is {figures}. Repeat it with {better}."
    return say(template, figures=figures, better=Setting("distribution", best))


def _global_p(tests: pd.DataFrame) -> str:
    overall = tests["p"].iloc[-1]
    return f"global p {'< 0.001' if overall < 0.001 else f'= {overall:.3f}'}"


def _advice(names: list[str], checks: AssumptionChecks, record: Record) -> Prose:
    """A curve or a pair changes through its parents, which join those that the analysis lets change already."""
    terms = record.terms
    named = [terms.names.index(name) for name in names if name in terms.names]
    wanted = dict.fromkeys(own for term in named for own in (terms.parents[term] if term in terms.kinds else (term,)))
    offered = [terms.parents[child][0] for child, kind in terms.kinds.items() if kind == "varying"]
    if not (new := [term for term in wanted if term not in offered]):
        return "The analysis allows for that."
    if not (new := [term for term in new if terms.names[term] not in checks.too_wide]):
        return say("A factor with so many levels can be given in {@strata} instead.")
    offer = Setting("varying", record.names([*offered, *new[:_MOST_ADVISED]]))
    return say("Repeat the analysis with {offer}, which estimates how.", offer=offer)


def _changes(terms: list[str], aside: str = "") -> str:
    noun, verb = ("effect", "changes") if len(terms) == 1 else ("effects", "change")
    return f"The {noun} of {join(terms, most=6)}{aside} clearly {verb} with time"


def _hidden_effects(checks: AssumptionChecks, record: Record) -> list[Prose]:
    absent = [term for term in checks.changing if checks.absent_terms is not None and term in checks.absent_terms.index]
    if not absent:
        return []
    hidden = (
        f"{_changes(absent, ', which the model leaves out,')}. Early and late effects can cancel, so a low"
        " probability does not mean that there is none."
    )
    return [sentences([hidden, _advice(absent, checks, record)])]


def _notes(checks: AssumptionChecks, record: Record) -> Iterator[Prose]:
    family = record.regression
    if family.is_survival:
        if checks.deviances:
            yield _distribution_note(checks.deviances, record.family)
        else:
            yield _proportional_note(checks, record)
        yield from _hidden_effects(checks, record)
        yield from causes.notes_on_checks(record.coding)
        if others := record.coding.other_events:
            codes = join([f"{quote(code)} ({counted(n, 'row')})" for code, n in others.items()])
            yield (
                f"In {quote(record.coding.outcome)}, {codes} counted as censored. If that is a competing event, then"
                " hazards and survival are cause-specific, and one minus survival overstates the risk of the event."
            )
    elif record.coding.grades:
        yield _odds_note(checks.proportional_odds)
    elif checks.dispersion is not None:
        yield _dispersion_note(checks.dispersion, checks.remedy)
    elif checks.fitted_dispersion is not None:
        yield family.dispersion_note(checks.fitted_dispersion)
    else:
        yield "This outcome cannot be overdispersed. Cross-validation shows whether the model is well calibrated."


def _proportional_note(checks: AssumptionChecks, record: Record) -> Prose:
    if (tests := checks.proportional_hazards) is None:
        return "The model has no terms, so it has no hazards to check for proportionality."
    by_term, p = tests["p"].iloc[:-1], _global_p(tests)
    if not (by_term < 0.05).any():
        return f"No single term of the model shows a sign that its effect changes with time ({p})."
    suspects = by_term.index[by_term < 0.05].tolist()
    finding = (
        f"The effect of {listing(suspects)} may change with time (p < 0.05; {p}). A hazard ratio is then an average"
        " over the follow-up."
    )
    return sentences([finding, _advice(suspects, checks, record)])


def _dispersion_note(dispersion: float, remedy: Message | None) -> Prose:
    opening = f"The dispersion is {number(dispersion, 3)}"
    if dispersion <= OVERDISPERSED:
        return f"{opening}, so the counts vary little or no more than the model assumes."
    overstated = f"{opening}: the counts vary more than the model assumes, so all evidence is overstated."
    return sentences([overstated, remedy or ""])
