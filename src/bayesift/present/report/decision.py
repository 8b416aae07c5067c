"""A decision as one HTML page."""

from __future__ import annotations

import pandas as pd

from bayesift.inference.decision_record import LEADING_MODELS, DecisionRecord
from bayesift.present.decision import cutoff_in_words, equation, findings, method, money, setting, title
from bayesift.present.document import Block, Facts, Formats, Items, Paragraph, Section, table
from bayesift.present.plots.decision import UtilityPlots
from bayesift.present.plots.svg import picture
from bayesift.present.report.parts import MOST_TERMS, DataDescription, prices, report_page, with_figures
from bayesift.present.text import amount, number
from bayesift.present.validation import MONEY_HEADINGS, DecisionValidation

_HEADINGS = MONEY_HEADINGS | {"value": "New value"}


def page(
    record: DecisionRecord,
    validation: DecisionValidation | str,
    validations: list[DecisionValidation],
    changes: pd.DataFrame | None,
    own_title: str | None,
    about: DataDescription,
) -> str:
    sections = [
        findings_section(record, validation),
        rule_section(record),
        models_section(record),
        *(validation_section(record, found) for found in validations),
        sensitivity_section(record, changes),
        notes_section(record, about),
        method_section(record),
    ]
    return report_page(record, title(record), setting(record), sections, own_title)


def _table(record: DecisionRecord, frame: pd.DataFrame, caption: str, index: str | None = None) -> Block:
    """Columns get their headings and formats from their names."""
    formats: Formats = {
        **dict.fromkeys(("utility", "se", "gain", "gain_se", "regret", "cost"), money(record)),
        "value": amount,
        "cutoff": cutoff_in_words,
        "importance": "{:.2f}".format,
        "auc": "{:.3f}".format,
        "coefficient": lambda value: number(value, 7),
    }
    headings = {name: _HEADINGS.get(name, name.capitalize()) for name in frame.columns}
    written = {headings[name]: write for name, write in formats.items() if name in headings}
    return table(frame.rename(columns=headings), caption, written, index)


def findings_section(record: DecisionRecord, validation: DecisionValidation | str) -> Section:
    lead, *rest = findings(record, validation)
    warnings = [Paragraph(warning, "warning") for warning in record.warnings]
    return Section("Findings", [*warnings, Paragraph(lead, "lead"), *map(Paragraph, rest)])


def rule_section(record: DecisionRecord) -> Section:
    score = equation(record).rename(columns={"value": "coefficient"})
    caption = "Utility against the cutoff. Where the peak is flat, its place matters little."
    blocks = [
        _table(record, score, "The chosen model, fitted to all rows.", "Item"),
        picture(UtilityPlots(record).cutoff, caption),
    ]
    return Section("The rule", blocks)


def models_section(record: DecisionRecord) -> Section:
    leading = record.table(LEADING_MODELS).drop(columns="size")
    terms = record.importance().to_frame().assign(cost=[record.costs.of((term,)) for term in record.all_terms])
    terms = terms[terms["importance"] > 0].sort_values("importance", ascending=False, kind="stable").head(MOST_TERMS)
    others = " Terms that are not listed have no greater share." if len(terms) < len(record.all_terms) else ""
    caption = f"Each term's share of the {len(leading)} best models, and its cost if collected alone.{others}"
    blocks = [
        picture(UtilityPlots(record).size, "The utility of each model scored, after its cost, against its size."),
        _table(record, leading, "The best models. The error is that of the mean over the splits."),
        *([_table(record, terms, caption, "Term")] if len(terms) else []),
        *prices(record, record.costs),
    ]
    return Section("Models", blocks)


def validation_section(record: DecisionRecord, validation: DecisionValidation) -> Section:
    caption = "Money per case on rows that the search, the fit and the choice of cutoff had not seen."
    tables = [_table(record, validation.scores.rename(index=str.capitalize), caption, "Collected")]
    if validation.folds and validation.design.by is None:
        choices = validation.choices.set_axis(range(1, validation.folds + 1))
        caption = "What each fold chose, and what that earned on the rows left out."
        tables.append(_table(record, choices, caption, "Fold"))
    return with_figures(validation, tables)


def sensitivity_section(record: DecisionRecord, changes: pd.DataFrame | None) -> Section:
    heading = "Sensitivity to the payoffs"
    if changes is None:
        return Section(heading, [])
    changes = changes[changes["value"] != 0]
    moved = int((changes["regret"] > 0).sum())
    verdict = "The chosen variables stay best when any one payoff is halved or doubled."
    if moved:
        verdict = (
            f"Other variables become best under {moved} of these {len(changes)} changes. Keeping the chosen ones, with"
            f" a new cutoff, would lose at most {money(record)(changes['regret'].max())} per case."
        )
    names = changes["payoff"].str.replace("_", " ").str.capitalize()
    shown = changes.assign(payoff=names + changes["factor"].map({0.5: " halved", 2.0: " doubled"}))
    caption = "The best model under each change. The regret is what keeping the chosen variables would lose per case."
    return Section(heading, [Paragraph(verdict), _table(record, shown.drop(columns="factor"), caption)])


def notes_section(record: DecisionRecord, about: DataDescription | None = None) -> Section:
    described = (about or DataDescription()).blocks(record, record.sources(record.models[0]))
    return Section("The data", [*described, *([Items(record.notes)] if record.notes else [])])


def method_section(record: DecisionRecord) -> Section:
    definition = (
        "In each split, a logistic regression was fitted by maximum likelihood to the modelling rows, and a validation"
        " case was called positive when its probability exceeded a cutoff. A model's utility is its mean payoff per"
        " validation case, at the cutoff that maximises that mean, less the cost of its variables"
        " (Draper, Fouskakis and Ntzoufras, ISBA 2008)."
    )
    if record.horizon is not None:
        definition += (
            f" The outcome was the event by time {amount(record.horizon)}. Rows censored before then were left out, and"
            " the others weighted by the inverse of their Kaplan-Meier probability of staying uncensored."
        )
    blocks: list[Block] = [
        Paragraph(f"{method(record)} {definition}"),
        picture(UtilityPlots(record).progress, "The search's progress."),
        Facts({"Seed": record.seed, **record.versions}),
    ]
    return Section("Method", blocks)
