"""A decision in plain words, for the summary, the report and the app alike."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import astuple

import numpy as np
import pandas as pd

from bayesift.arrays import Model
from bayesift.data.names import counted, join
from bayesift.inference.decision_record import DecisionRecord
from bayesift.messages import Member, say
from bayesift.present.causes import event_name
from bayesift.present.document import Block, Paragraph, Prose, Table, note_blocks
from bayesift.present.equation import instructions
from bayesift.present.findings import candidates, unaffordable
from bayesift.present.render import worded
from bayesift.present.text import amount, model_in_words, percent
from bayesift.present.validation import DecisionValidation

_METHODS = {"annealing": "Simulated annealing", "genetic": "A genetic algorithm", "tabu": "Tabu search"}

_FEWEST_MODELS, _MOST_MODELS = 5, 10


def money(record: DecisionRecord) -> Callable[[float], str]:
    """Writes amounts to the cent, or more finely where the payoffs are small."""
    decimals = max(4 - math.floor(math.log10(max(map(abs, astuple(record.payoffs))))), 2)
    return lambda value: "–" if math.isnan(value) else f"{value:z,.{decimals}f}"


def cutoff_in_words(value: float) -> str:
    """With two decimals, or as many as it has."""
    return np.format_float_positional(value, min_digits=2)


def title(record: DecisionRecord) -> str:
    by = "" if record.horizon is None else f" by time {amount(record.horizon)}"
    return f"Selection by expected utility for {event_name(record.coding)}{by}"


def setting(record: DecisionRecord) -> str:
    payoffs, without = record.payoffs, record.n_rows - record.n_events - record.n_censored
    censored = f", {record.n_censored:,} censored before the horizon" if record.n_censored else ""
    return (
        f"{counted(record.n_rows, 'row')}: {counted(record.n_events, 'event')}, {without:,}"
        f" without{censored}. {candidates(record.terms)}. Payoffs per case:"
        f" {amount(payoffs.true_positive)} for a true positive, {amount(payoffs.false_negative)} for a false"
        f" negative, {amount(payoffs.false_positive)} for a false positive and {amount(payoffs.true_negative)} for a"
        " true negative."
    )


def method(record: DecisionRecord) -> str:
    models = counted(len(record.scored_utility), "model")
    if record.method != "enumerate":
        search = f"{_METHODS.get(record.method, record.method)} scored {models}"
    else:
        search = f"The enumeration scored {models}" + ("" if record.interrupted else ", all that are allowed,")
    held = percent(record.validation_share)
    return f"{search} on {counted(record.n_splits, 'split')} with {held} of the rows held out for validation."


def equation(record: DecisionRecord) -> pd.DataFrame:
    rule, best, cutoff = record.rule, record.models[0], cutoff_in_words(record.cutoff[0])
    items = ["(intercept)", *(record.terms.columns[column] for column in record.columns_of(best))]
    start = f"start the score here; in the end call positive if 1 / (1 + exp(-score)) exceeds {cutoff}"
    columns = {
        "value": [rule.intercept - rule.coefficients @ rule.centre, *rule.coefficients],
        "how": [start, *instructions(record, best, rule.coefficients)],
    }
    return pd.DataFrame(columns, pd.Index(items, name="item"))


def findings(record: DecisionRecord, validation: DecisionValidation | str) -> list[str]:
    """`validation` may be the reason why there is none."""
    if isinstance(validation, str):
        verdict, worth = [], _unvalidated(record, validation)
    else:
        verdict, worth = [_verdict(record, validation)], _validated(record, validation)
    sentences = [*verdict, _collect(record), _call(record), worth, *_too_wide(record), *_rivals(record)]
    return [worded(sentence) for sentence in sentences]


def _count_rivals(record: DecisionRecord) -> int:
    """The other models within two of the best one's Monte Carlo errors."""
    return int((record.utility[1:] >= record.utility[0] - 2 * record.se[0]).sum())


def _terms(record: DecisionRecord, model: Model) -> str:
    return model_in_words(record.names(model))


def _collect(record: DecisionRecord) -> str:
    best = record.models[0]
    if not best:
        if reasons := unaffordable(record.terms, record.costs, record.budget):
            return " ".join(["Collect nothing.", *reasons])
        within = "" if record.budget is None else f" within the budget of {amount(record.budget)}"
        return f"Collect nothing: no set of variables{within} earns what it costs."
    budget = "" if record.budget is None else f" (the budget is {amount(record.budget)})"
    columns, cost = record.sources(best), money(record)(record.costs.of(best))
    terms = "" if columns == record.names(best) else f" The model's terms are {_terms(record, best)}."
    return f"Collect {join(columns, most=30)}, at a cost of {cost} per case{budget}.{terms}"


def _call(record: DecisionRecord) -> str:
    rule, chosen = record.rule, float(record.cutoff[0])
    if not record.models[0]:
        answer = "positive" if rule.calls(np.empty((0, 1)), chosen)[0] else "negative"
        return f"Call every case {answer}: each has the same probability, {rule.probability(np.empty((0, 1)))[0]:.2g}."
    if chosen in (0, 1):
        return f"Call every case {'negative' if chosen else 'positive'}: no cutoff on its probability does better."
    hits, misses, alarms, passes = rule.shares[:, np.searchsorted(rule.cutoffs, chosen)]
    sentence = f"Call a case positive when its probability exceeds the cutoff of {cutoff_in_words(chosen)}."
    if hits + misses and alarms + passes:
        sentence += (
            f" That finds {percent(hits / (hits + misses))} of the events and wrongly calls"
            f" {percent(alarms / (alarms + passes))} of the other cases."
        )
    return sentence


def _verdict(record: DecisionRecord, validation: DecisionValidation) -> str:
    """The summary's only comparison with collecting nothing, where there is a validation."""
    write, gain, error = money(record), validation.gain, validation.scores["gain_se"]["chosen"]
    if not (gain or error):
        return "Validation shows no gain from collecting anything: on the rows left out, it made no difference."
    measured = (
        f"on the rows left out, {'the search' if not record.models[0] else 'it'}"
        f" {'saves' if gain > 0 else 'loses'} {write(abs(gain))} per case (standard error {write(error)}) against"
        " collecting nothing"
    )
    if not record.models[0]:
        return f"Validation shows {'a' if gain > 2 * error else 'no clear'} gain from collecting anything: {measured}."
    if gain > 2 * error:
        return f"Validation supports this choice: {measured}."
    if gain > 0:
        return f"Validation shows no clear gain from this choice: {measured}."
    return f"Validation does not support this choice: {measured}. These data are no reason to collect anything."


def _validated(record: DecisionRecord, validation: DecisionValidation) -> str:
    write, scores = money(record), validation.scores
    if not record.models[0]:
        return f"That is worth {write(record.utility[0])} per case."
    sentence = (
        f"Validated, with the search repeated in {validation.folds} folds, the utility is {write(validation.utility)}"
        f" per case (standard error {write(scores['se']['chosen'])})."
    )
    if "everything" in scores.index and record.models[0] != record.all_terms:
        sentence += f" That {_saving(record, validation.utility - scores['utility']['everything'], 'everything')}."
    return f"{sentence} Its score in the search, {write(record.utility[0])}, is the best of many and so optimistic."


def _unvalidated(record: DecisionRecord, reason: str) -> str:
    curves = record.curves()
    savings = [
        _saving(record, record.utility[0] - curves[name].max(), name)
        for name, model in (("everything", record.all_terms), ("nothing", ()))
        if name in curves and model != record.models[0]
    ]
    compared = f" This {', and '.join(savings)}." if savings else ""
    return (
        f"The expected utility is {money(record)(record.utility[0])} per case.{compared} As the best of many scores,"
        f" that is optimistic. {reason}"
    )


def _saving(record: DecisionRecord, saving: float, collected: str) -> str:
    verb = "saves" if saving >= 0 else "loses"
    return f"{verb} {money(record)(abs(saving))} per case against collecting {collected}"


def _too_wide(record: DecisionRecord) -> list[str]:
    if record.everything or record.interrupted:
        return []
    cost = money(record)(record.costs.of(record.all_terms))
    return [f"Collecting everything would cost {cost} per case, and gives too many columns to fit together."]


def _rivals(record: DecisionRecord) -> list[str]:
    if len(record.models) < 2 or math.isnan(record.se[0]):
        return []
    noise = f"within noise of the best (two Monte Carlo errors, or {money(record)(2 * record.se[0])})"
    count = _count_rivals(record)
    if not count:
        return [f"No other model is {noise}."]
    nearest = _difference(record, record.models[1])
    if count == 1:
        return [f"One other model is {noise}: it {nearest}."]
    shared = record.names(sorted(set(record.models[0]).intersection(*record.models[1 : count + 1])))
    common = f" All of them hold {join(shared, most=15)}." if shared else ""
    return [f"{count:,} other models are {noise}. The nearest {nearest}.{common}"]


def _difference(record: DecisionRecord, rival: Model) -> str:
    best = record.models[0]
    dropped, added = (tuple(sorted({*one} - {*other})) for one, other in ((best, rival), (rival, best)))
    if dropped and added:
        return f"has {_terms(record, added)} in place of {_terms(record, dropped)}"
    return f"adds {_terms(record, added)}" if added else f"drops {_terms(record, dropped)}"


def summary(record: DecisionRecord, validation: DecisionValidation | str) -> list[Block]:
    """What printing a decision shows."""
    return [
        *(Paragraph(warning, "warning") for warning in record.warnings),
        Paragraph(title(record), "title"),
        Paragraph(setting(record)),
        Paragraph(""),
        *(Paragraph(sentence) for sentence in findings(record, validation)),
        _models(record),
        Paragraph(method(record)),
        *note_blocks(record.notes),
    ]


def _models(record: DecisionRecord) -> Table:
    write, rivals = money(record), _count_rivals(record)
    shown = record.models[: min(max(rivals + 1, _FEWEST_MODELS), _MOST_MODELS)]
    rows = [
        (
            "*" if 0 < rank <= rivals else "",
            write(record.utility[rank]),
            write(record.se[rank]),
            cutoff_in_words(record.cutoff[rank]),
            write(record.costs.of(model)),
            model_in_words(record.names(model)),
        )
        for rank, model in enumerate(shown)
    ]
    footer: Prose = "* Within noise of the best." if rivals else ""
    if rivals >= len(shown):
        footer = say(
            "* Within noise of the best; {table} has the other {count:,}.",
            table=Member("models"),
            count=rivals + 1 - len(shown),
        )
    return Table(("", "Utility", "Error", "Cutoff", "Cost", "Best models"), rows, "<>>>><", footer)
