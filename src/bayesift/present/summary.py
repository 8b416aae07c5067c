"""The summary that printing a posterior shows. It stays short however many terms there are."""

from __future__ import annotations

import numpy as np

from bayesift.data.names import counted
from bayesift.inference.record import Record
from bayesift.inference.state import State
from bayesift.messages import Member, say
from bayesift.present import findings, shapes
from bayesift.present.characteristics import gap_blocks
from bayesift.present.document import Block, Paragraph, Prose, Table, note_blocks
from bayesift.present.text import NEARLY_ONE, amounts, model_in_words, percent, probability

_MOST_TERMS = 25
_MOST_MODELS = 5
_MOST_GAPS = 10
_BAR = 20
_EVIDENCES = {"background": "conventional, with a background"}


def summary(state: State) -> list[Block]:
    record = state.record
    method = f"Evidence: {_EVIDENCES.get(record.evidence, record.evidence)}. Model prior: {record.model_prior}."
    return [
        *(Paragraph(warning, "warning") for warning in record.warnings),
        Paragraph(findings.title(record), "title"),
        Paragraph(findings.sample_size(record), "subtitle"),
        *(Paragraph(sentence) for sentence in findings.statements(state)),
        *([_terms(record)] if len(record.terms.forced) < len(record.terms.names) else []),
        _models(record),
        *gap_blocks(state, _MOST_GAPS),
        Paragraph(f"{method} {findings.SearchFacts.of(record).sentence}"),
        *note_blocks(record.notes),
    ]


def _terms(record: Record) -> Table:
    found, pricing, order = record.found, record.pricing, findings.ranked(record)
    footer: Prose = ""
    unlikely = shapes.unlikely_children(record)
    children = np.setdiff1d(list(record.terms.kinds), unlikely).astype(np.int64)
    if unlikely:
        footer = say(
            "{table} also has {more}, each with a probability under {least:.0%}.",
            table=Member("inclusion"),
            more=counted(len(unlikely), "child term"),
            least=shapes.WORTH_LISTING,
        )
    if len(order) > _MOST_TERMS:
        interest = np.fmax(found.inclusion, pricing.free_inclusion if pricing else 0)[order]
        count = int(np.clip((interest >= 0.05).sum(), 10, _MOST_TERMS))
        shown = np.isin(np.arange(len(order)), np.argsort(-interest, kind="stable")[:count])
        highest = probability(found.inclusion[order[~shown]].max())
        footer = say(
            "{table} has {more}; the highest probability there is {highest}.",
            table=Member("inclusion"),
            more=counted(len(order) - count + len(unlikely), "more term"),
            highest=highest,
        )
        order = order[shown]
    order = np.append(order, children[np.argsort(-found.inclusion[children], kind="stable")][:_MOST_TERMS])
    columns = {
        "Term": record.names(order),
        "Probability": [probability(min(value, NEARLY_ONE)) for value in found.inclusion[order]],
    }
    if found.chains:
        columns["Error"] = [f"{value:.3f}" for value in found.mc_error[order]]
    if pricing:
        columns["If free"] = [probability(min(value, NEARLY_ONE)) for value in pricing.free_inclusion[order]]
        columns["Cost"] = amounts([pricing.costs.of((term,)) for term in order.tolist()])
    columns[""] = ["#" * round(_BAR * value) for value in found.inclusion[order]]
    return Table(list(columns), list(zip(*columns.values(), strict=True)), f"<{'>' * (len(columns) - 2)}#", footer)


def _models(record: Record) -> Table:
    found, models = record.found, record.found.models[:_MOST_MODELS]
    most = NEARLY_ONE if len(models) > 1 else 1
    columns = {
        "Probability": [probability(min(value, most)) for value in found.probability[:_MOST_MODELS]],
        "Log Bayes factor": [f"{value:z,.2f}" for value in found.log_bayes_factor[:_MOST_MODELS]],
    }
    if record.pricing:
        columns["Cost"] = amounts([record.pricing.costs.of(model) for model in models])
    columns["Best models"] = [model_in_words(record.names(model)) for model in models]
    share = min(found.probability[:_MOST_MODELS].sum(), NEARLY_ONE)
    footer = f"These hold {percent(share)} of the probability." if len(found.models) > len(models) else ""
    return Table(list(columns), list(zip(*columns.values(), strict=True)), f"{'>' * (len(columns) - 1)}<", footer)
