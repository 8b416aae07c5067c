"""The summary that printing a posterior shows. It stays short however many terms there are."""

from __future__ import annotations

import itertools

import numpy as np

from bayesift.arrays import Floats, Ints
from bayesift.data.names import counted
from bayesift.errors import InputError
from bayesift.inference.record import Record
from bayesift.inference.state import State
from bayesift.messages import Member, say, sentences
from bayesift.present import findings, shapes
from bayesift.present.characteristics import gap_blocks
from bayesift.present.document import Block, Paragraph, Prose, Table, note_blocks
from bayesift.present.text import NEARLY_ONE, amounts, interval, model_in_words, percent, probability

_MOST_TERMS = 25
_MOST_MODELS = 5
_MOST_GAPS = 10
_EVIDENCES = {"background": "conventional, with a background"}
_MOST_EFFECTS = 5
_WORTH_AN_EFFECT = 0.1


def summary(state: State) -> list[Block]:
    record = state.record
    method = f"Evidence: {_EVIDENCES.get(record.evidence, record.evidence)}. Model prior: {record.model_prior}."
    return [
        *(Paragraph(warning, "warning") for warning in record.warnings),
        Paragraph(findings.title(record), "title"),
        Paragraph(findings.sample_size(record), "subtitle"),
        *(Paragraph(sentence) for sentence in findings.statements(state)),
        _terms(state),
        _models(record),
        *gap_blocks(state, _MOST_GAPS),
        Paragraph(f"{method} {findings.SearchFacts.of(record).sentence}"),
        *note_blocks(record.notes),
    ]


def _terms(state: State) -> Table:
    record = state.record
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
    order = np.append(record.terms.forced[:_MOST_TERMS], order).astype(np.int64)

    def chances(values: Floats) -> list[str]:
        return [
            "always" if term in record.terms.forced else probability(min(values[term], NEARLY_ONE)) for term in order
        ]

    columns = {"Term": list(record.names(order)), "Probability": chances(found.inclusion)}
    if found.chains:
        columns["Error"] = [f"{value:.3f}" for value in found.mc_error[order]]
    if pricing:
        columns["If free"] = chances(pricing.free_inclusion)
        columns["Cost"] = amounts([pricing.costs.of((term,)) for term in order.tolist()])
    effects, rows = _effects(state, order[found.inclusion[order] >= _WORTH_AN_EFFECT]), []
    for cells in zip(*columns.values(), strict=True):
        first, *others = effects.get(cells[0], [("", "")])
        rows += [(*cells, *first), *((*[""] * len(cells), *other) for other in others)]
    reading = "Each effect supposes that the term is in, and has a 95% interval."
    header = [*columns, (record.regression.ratio or "difference").capitalize(), ""]
    return Table(header, rows, f"<{'>' * len(columns)}<", sentences([reading, footer] if footer else [reading]))


def _effects(state: State, terms: Ints) -> dict[str, list[tuple[str, str]]]:
    """By term, its first few effects, each with the change that it is for."""
    try:
        table = shapes.contrast_table(state, "average", 0.95, state.record.names(terms.tolist()))
    except InputError:
        return {}
    effects = {}
    for name, own in table.groupby("term", sort=False):
        changes = [label.removeprefix(str(name)).removeprefix(", ") for label in own.index]
        lines = list(
            zip(itertools.starmap(interval, own[["effect", "lower", "upper"]].to_numpy()), changes, strict=True)
        )
        more = [("", f"and {len(lines) - _MOST_EFFECTS + 1} more")]
        effects[str(name)] = lines if len(lines) <= _MOST_EFFECTS else lines[: _MOST_EFFECTS - 1] + more
    return effects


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
