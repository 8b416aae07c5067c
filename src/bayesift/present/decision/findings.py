"""A decision in plain words, for the summary, the report and the app alike."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import astuple

import numpy as np

from bayesift.arrays import Model
from bayesift.assess.decision_validation import Validation
from bayesift.data.names import counted, join
from bayesift.inference.decision_record import Record
from bayesift.present.findings import candidates, outcome
from bayesift.present.text import amount, model_in_words, percent

_METHODS = {"annealing": "Simulated annealing", "genetic": "A genetic algorithm", "tabu": "Tabu search"}


def money(record: Record) -> Callable[[float], str]:
    """Writes amounts to the cent, or more finely where the payoffs are small."""
    decimals = max(4 - math.floor(math.log10(max(map(abs, astuple(record.payoffs))))), 2)
    return lambda value: "–" if math.isnan(value) else f"{value:z,.{decimals}f}"


def title(record: Record) -> str:
    return f"Selection by expected utility for {outcome(record.coding)}"


def setting(record: Record) -> str:
    payoffs = record.payoffs
    return (
        f"{counted(record.n_rows, 'row')}: {counted(record.n_events, 'event')}, {record.n_rows - record.n_events:,}"
        f" without. {candidates(record.terms)}. Payoffs per case:"
        f" {amount(payoffs.true_positive)} for a true positive, {amount(payoffs.false_negative)} for a false"
        f" negative, {amount(payoffs.false_positive)} for a false positive and {amount(payoffs.true_negative)} for a"
        " true negative."
    )


def method(record: Record) -> str:
    models = counted(len(record.scored_utility), "model")
    if record.method != "enumerate":
        search = f"{_METHODS.get(record.method, record.method)} scored {models}"
    else:
        search = f"The enumeration scored {models}" + ("" if record.interrupted else ", all that are allowed,")
    held = percent(record.validation_share)
    return f"{search} on {counted(record.n_splits, 'split')} with {held} of the rows held out for validation."


def findings(record: Record, validation: Validation | str) -> list[str]:
    """`validation` may be the reason why there is none."""
    return [_collect(record), _call(record), _savings(record), _outlook(record, validation), *_rivals(record)]


def count_rivals(record: Record) -> int:
    """The other models within two of the best one's Monte Carlo errors."""
    return int((record.utility[1:] >= record.utility[0] - 2 * record.se[0]).sum())


def _terms(record: Record, model: Model) -> str:
    return model_in_words(record.names(model))


def _collect(record: Record) -> str:
    best = record.models[0]
    if not best:
        within = "" if record.budget is None else f" within the budget of {amount(record.budget)}"
        return f"Collect nothing: no set of variables{within} earns what it costs."
    budget = "" if record.budget is None else f" (the budget is {amount(record.budget)})"
    columns, cost = record.sources(best), money(record)(record.costs.of(best))
    terms = "" if columns == record.names(best) else f" The model's terms are {_terms(record, best)}."
    return f"Collect {join(columns, most=30)}, at a cost of {cost} per case{budget}.{terms}"


def _call(record: Record) -> str:
    cutoff = float(record.cutoff[0])
    if not record.models[0]:
        answer = "positive" if record.rule.calls(np.empty((0, 1)), cutoff)[0] else "negative"
        return f"Call every case {answer}: each has the same probability, {record.n_events / record.n_rows:.2f}."
    hits, misses, alarms, passes = record.rule.shares[:, round(100 * cutoff) - 1]
    sentence = f"Call a case positive when its probability exceeds the cutoff of {cutoff:.2f}."
    if hits + misses and alarms + passes:
        sentence += (
            f" That finds {percent(hits / (hits + misses))} of the events and wrongly calls"
            f" {percent(alarms / (alarms + passes))} of the other cases."
        )
    return sentence


def _savings(record: Record) -> str:
    write, curves, parts = money(record), record.curves(), []
    for name, model in (("everything", record.all_terms), ("nothing", ())):
        if name in curves and model != record.models[0]:
            saving = record.utility[0] - curves[name].max()
            verb = "saves" if saving >= 0 else "loses"
            parts.append(f"{verb} {write(abs(saving))} per case against collecting {name}")
    sentence = f"This {', and '.join(parts)}." if parts else ""
    if "everything" not in curves and not record.interrupted:
        cost = write(record.costs.of(record.all_terms))
        sentence += f" Collecting everything would cost {cost} per case, and gives too many columns to fit together."
    return f"The expected utility is {write(record.utility[0])} per case. {sentence.strip()}".strip()


def _outlook(record: Record, validation: Validation | str) -> str:
    opening = "As the best of many scores, that is optimistic."
    if isinstance(validation, str):
        return f"{opening} {validation}"
    write, chosen = money(record), validation.scores.loc["chosen"]
    gain, error = chosen["gain"], chosen["gain_se"]
    sentence = (
        f"{opening} Validated, with the search repeated in {validation.folds} folds and scored on the rows left out,"
        f" the utility is {write(chosen['utility'])} (standard error {write(chosen['se'])})"
    )
    if not (gain or error):
        return f"{sentence}, the same as that of collecting nothing."
    sentence += f": {write(abs(gain))} (standard error {write(error)}) {'above' if gain > 0 else 'below'}"
    verdict = ", so these data show no clear gain" if gain <= 2 * error else ""
    return f"{sentence} that of collecting nothing{verdict}."


def _rivals(record: Record) -> list[str]:
    if len(record.models) < 2 or math.isnan(record.se[0]):
        return []
    noise = f"within noise of the best (two Monte Carlo errors, or {money(record)(2 * record.se[0])})"
    count = count_rivals(record)
    if not count:
        return [f"No other model is {noise}."]
    nearest = _difference(record, record.models[1])
    if count == 1:
        return [f"One other model is {noise}: it {nearest}."]
    shared = record.names(sorted(set(record.models[0]).intersection(*record.models[1 : count + 1])))
    common = f" All of them hold {join(shared, most=15)}." if shared else ""
    return [f"{count:,} other models are {noise}. The nearest {nearest}.{common}"]


def _difference(record: Record, rival: Model) -> str:
    best = record.models[0]
    dropped, added = (tuple(sorted({*one} - {*other})) for one, other in ((best, rival), (rival, best)))
    if dropped and added:
        return f"has {_terms(record, added)} in place of {_terms(record, dropped)}"
    return f"adds {_terms(record, added)}" if added else f"drops {_terms(record, dropped)}"
