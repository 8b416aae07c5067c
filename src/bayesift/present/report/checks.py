"""The report's grounds for trust: assumptions, other priors, validation, the data and convergence."""

from __future__ import annotations

import pandas as pd

from bayesift.data.names import counted, join
from bayesift.messages import quote
from bayesift.present.characteristics import gap_blocks
from bayesift.present.document import Block, Facts, Items, Paragraph, Prose, Section, table
from bayesift.present.findings import ranked
from bayesift.present.plots import PosteriorPlots
from bayesift.present.plots.base import foremost, likely, model_name
from bayesift.present.plots.svg import picture
from bayesift.present.posterior import BasePosterior
from bayesift.present.report.parts import MOST_TERMS, DataDescription, attempt, section, terms_not_shown, with_figures
from bayesift.present.text import probability
from bayesift.present.validation import Validation

_MOST_NOTES = 50
_ROLES = {"id": "Subject", "censor_time": "Censoring time"}


@section("Assumptions")
def diagnostics(fit: BasePosterior) -> list[Block]:
    return fit.diagnostics()._blocks()


def sensitivity(fit: BasePosterior, found: pd.DataFrame) -> Section:
    low, high = found.min(axis=1), found.max(axis=1)
    torn = found.index[(low <= 0.5) & (high > 0.5)].tolist()
    verdict = "Every prior tried puts the same terms above one half."
    if torn:
        verdict = f"Whether the probability is above one half depends on the prior for {join(torn, most=12)}."
    shown = found.loc[foremost(likely(found), MOST_TERMS)]
    caption = "Inclusion probabilities by evidence and model prior. The first column is this analysis."
    caption += terms_not_shown(high.drop(shown.index))
    return Section(
        "Other priors",
        [
            Paragraph(verdict),
            picture(
                lambda: PosteriorPlots(fit).sensitivity(found), "Inclusion under other priors. A bar spans their range."
            ),
            table(shown, caption, dict.fromkeys(shown.columns, probability), index="Term"),
        ],
    )


def validation(found: Validation) -> Section:
    scores = found.in_words().T
    scores.columns = [
        name.replace(using, model_name(using)) for name, using in zip(scores, found.scores.index, strict=True)
    ]
    better = [name for name in ("concordance", "AUC", "log score") if name.lower() in map(str.lower, scores.index)]
    caption = f"Scores with 95% intervals. Higher is better for {join(better)}, and lower for the"
    caption += (
        " Brier score. The last two are 1 at best: a slope below 1 means that predictions are too extreme, and a ratio"
        " below 1 that they are too high."
        if "brier" in found.scores
        else " RMSE."
    )
    formats = dict.fromkeys(scores.columns, str)
    return with_figures(found, [table(scores, caption, formats, index="Score"), *found.further_tables()])


def patients(fit: BasePosterior, about: DataDescription) -> Section:
    blocks: list[Block] = [Paragraph(about.text)] if about.text else []
    return Section("Patients", [*blocks, *(attempt(lambda: fit.characteristics()._blocks()) if fit.has_data else [])])


def data(fit: BasePosterior, about: DataDescription | None = None) -> Section:
    coding, record = fit.coding, fit._record
    likeliest = [*record.terms.forced, *ranked(record)[:MOST_TERMS]]
    leading = list(dict.fromkeys(name for term in sorted(likeliest) for name in record.terms.sources[term]))
    facts = {f"{_ROLES.get(role, role.capitalize())} column": name for role, name in coding.columns.items()}
    if fit.encoder.strata_columns:
        facts["Strata"] = join(fit.encoder.strata_columns)
    if coding.event_label is not None:
        tally = join([f"{quote(label)} in {counted(count, 'row')}" for label, count in coding.counts.items()])
        facts["Event"] = f"{quote(coding.event_label)}. The column holds {tally}."
    warnings = fit._record.warnings
    notes: list[Prose] = list(fit._record.notes)
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = [f"There are {len(notes) - _MOST_NOTES:,} more notes."]
    blocks: list[Block] = [*DataDescription(units=about.units if about else None).blocks(record, leading), Facts(facts)]
    if missing := gap_blocks(fit._state, MOST_TERMS):
        blocks += [*missing, *attempt(_gap_pattern, fit)]
    if warnings:
        blocks.append(Paragraph("See also the warnings under Findings."))
    if notes:
        blocks.append(Items(notes))
    elif not warnings:
        blocks.append(Paragraph("No row was dropped and no value changed."))
    return Section("The data", blocks)


def _gap_pattern(fit: BasePosterior) -> list[Block]:
    return [picture(PosteriorPlots(fit).gaps, "Which columns are missing together. Each column of tiles is a pattern.")]


@section("Convergence")
def convergence(fit: BasePosterior) -> list[Block]:
    blocks: list[Block] = [Paragraph(fit.search.sentence)]
    if not fit.converged:
        blocks.insert(
            0, Paragraph("The search stopped before it had converged, so every number is provisional.", "warning")
        )
    if fit.trace is not None and len(fit.trace):
        caption = "Running inclusion probabilities of the leading terms. Flat lines and narrow bands mean agreement."
        blocks.append(picture(lambda: PosteriorPlots(fit).trace(top=12), caption))
    return blocks
