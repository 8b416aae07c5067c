"""A posterior in plain words, for the summary, the report and the app alike."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from bayesift.arrays import Ints, Model
from bayesift.data.names import counted, join
from bayesift.data.pricing import Costs, ceiling
from bayesift.data.study import Terms
from bayesift.errors import InputError
from bayesift.inference.effects.confounders import adjusted_terms, adjustment
from bayesift.inference.joint import COVERAGE, stand_ins
from bayesift.inference.record import Pricing, Record
from bayesift.inference.signal import signal
from bayesift.inference.state import State
from bayesift.messages import InPython, say
from bayesift.present import causes, clusters, shapes
from bayesift.present.document import Prose
from bayesift.present.render import worded
from bayesift.present.text import NEARLY_ONE, amount, number, percent

_MOST_CAUTIONS = 4
_SOME_SIGNAL = 3.0
"""The least Bayes factor that is worth a mention as evidence."""
_MOST_SETS = 5
_LARGE_GAIN, _LARGE_RATIO = 0.03, 1.05
"""Costs lose much accuracy if they lower the AUC by more than the first, or multiply the RMSE by over the second."""
_GRADES = (
    (0.95, "Strong evidence of an effect (probability over 95%)"),
    (0.75, "Good evidence (75% to 95%)"),
    (0.5, "More likely in the model than not (50% to 75%)"),
)


@dataclass(frozen=True)
class SearchFacts:
    """How the models were searched."""

    method: str
    n_scored: int
    chains: int
    """0 after enumeration."""
    sweeps: int
    largest_error: float
    interrupted: bool
    sentence: str
    """All of this in words."""

    @classmethod
    def of(cls, record: Record) -> SearchFacts:
        found = record.found
        error, models = float(found.mc_error.max(initial=0)), counted(found.n_scored, "model")
        if found.chains:
            sentence = (
                f"Sampled ({found.method}) with {counted(found.chains, 'chain')} of {counted(found.sweeps, 'sweep')}"
                f" and {models} fitted. The largest Monte Carlo error of an inclusion probability is {error:.3f}."
            )
        elif found.converged:
            sentence = f"Every allowed model was scored ({found.n_scored:,}), so there is no Monte Carlo error."
        else:
            sentence = f"The enumeration stopped after {models}."
        return cls(found.method, found.n_scored, found.chains, found.sweeps, error, record.interrupted, sentence)


def candidates(terms: Terms) -> str:
    forced = f", and {len(terms.forced):,} in every model" if terms.forced else ""
    return f"{counted(terms.n_candidates - len(terms.forced), 'candidate term')}{forced}"


def title(record: Record) -> str:
    time = f" over {record.coding.columns['time']}" if record.regression.is_survival else ""
    return f"{record.regression.title} of {causes.event_name(record.coding)}{time}"


def sample_size(record: Record) -> str:
    counts = record.counts
    text = counted(counts.rows, "row")
    if counts.subjects is not None:
        text += f" of {counted(counts.subjects, 'subject')}"
    if record.encoder.strata_columns:
        text += f" in {record.encoder.n_strata:,} strata"
    text += clusters.tally(record)
    if counts.events is not None:
        others = f"{counts.others:,} {'censored' if record.regression.is_survival else 'without'}"
        text += ": " + ", ".join([counted(counts.events, "event"), *causes.tally(record), others])
    return f"{text}. {candidates(record.terms)}."


def findings(state: State) -> list[str]:
    """In the wording for Python, and safe to print."""
    return [worded(statement) for statement in statements(state)]


def statements(state: State) -> list[Prose]:
    record = state.record
    sentences: list[Prose] = []
    if record.pricing:
        sentences += unaffordable(record.terms, record.pricing.costs, record.pricing.budget)
    sentences += [*_evidence(record), *_always(state), *_diffuse_signal(state), *shapes.statements(state)]
    sentences += [_shared_signal(record, *found) for found in stand_ins(state)[:_MOST_SETS]]
    sentences.append(_best_model(record, state.default_using))
    if record.pricing:
        sentences += _costs(state, record.pricing)
    if state.default_using == "best":
        sentences.append(
            say(
                "The average over models needs more columns than the budget buys, so predictions use the best model."
                "{otherwise}",
                otherwise=InPython(' For the average, predict with using="average".'),
            )
        )
    return [*sentences, *_failed_assumptions(state)]


def _failed_assumptions(state: State) -> list[Prose]:
    record = state.record
    if not (record.regression.has_baseline or record.regression.has_nuisance) or record.interrupted:
        return []
    from bayesift.assess.diagnostics import QUICK_COLUMNS, diagnose
    from bayesift.present.diagnostics import clear_failures

    if len(record.columns_of(record.found.models[0])) > QUICK_COLUMNS:
        return []
    try:
        return clear_failures(diagnose(state, record.found.models[0]), record)
    except InputError:
        return []


def ranked(record: Record) -> Ints:
    """The free candidates, most probable first. Children are not among them."""
    order = np.argsort(-record.found.inclusion[: record.terms.n_candidates], kind="stable")
    return order[~np.isin(order, record.terms.forced)]


def _list(record: Record, terms: Iterable[int]) -> str:
    return join(record.names(terms), most=12)


def _evidence(record: Record) -> list[str]:
    order = ranked(record)
    values, sentences, top = record.found.inclusion[order], [], np.inf
    for floor, grade in _GRADES:
        if len(terms := order[(values > floor) & (values <= top)]):
            if record.pricing:
                grade = grade.replace(" of an effect", "").replace("evidence", "case for collecting")
            sentences.append(f"{grade}: {_list(record, terms)}.")
        top = floor
    if values.any() and not sentences:
        sentences.append(
            f"No term is more likely in the model than out of it; the nearest is {_list(record, order[:1])}"
            f" ({percent(values[0])})."
        )
    return sentences


def _always(state: State) -> list[Prose]:
    """The terms that are in every model, and any doubt about their adjusted effects."""
    record, exposures = state.record, adjusted_terms(state)
    if not record.terms.forced:
        return []
    sentence = f"Kept in every model, and so not tested: {_list(record, record.terms.forced)}."
    if not exposures or record.interrupted:
        return [sentence]
    from bayesift.present.adjusted import cautions

    whose = "Its effect is" if len(exposures) == 1 else "Each one's effect is"
    sentences: list[Prose] = [
        f"{sentence} {whose} adjusted for what predicts it, as well as for what predicts the outcome."
    ]
    for exposure in dict.fromkeys(exposures.values()):
        sentences += cautions(adjustment(state, exposure), record, record.terms.sources[exposure[0]][0])
    return sentences[:_MOST_CAUTIONS]


def _diffuse_signal(state: State) -> list[str]:
    record, found = state.record, signal(state)
    if found is None:
        return []
    odds = "over 100" if found.bayes_factor > 100 else number(found.bayes_factor, 2)
    ratio = record.regression.ratio
    size = number(math.exp(found.spread) if ratio else found.spread, 2)
    whole = f"The {ratio or 'difference'} between rows one standard deviation apart in their score is about {size}."
    if found.diffuse_share is None:
        return [f"Taken together, the terms have a Bayes factor of {odds} against no signal at all. {whole}"]
    meaning = "Every candidate was allowed a small effect, so a term's probability is that it stands out from the rest."
    if found.bayes_factor < _SOME_SIGNAL:
        return [f"{meaning} The data show no clear diffuse signal (Bayes factor {odds} against none)."]
    return [
        f"{meaning} About {min(5 * round(20 * found.diffuse_share), 99)}% of the signal is diffuse: spread thinly over"
        f" that background (Bayes factor {odds} against none). {whole} Predict with the average over models, since"
        " only that includes the background."
    ]


def _shared_signal(record: Record, group: Model, probability: float) -> str:
    opening = f"{_list(record, group)} are correlated and stand in for each other:"
    if probability >= COVERAGE:
        return (
            f"{opening} they are the smallest set that holds their signal with {COVERAGE:.0%} probability (a credible"
            " set). Read them as one effect, not as separate weak ones."
        )
    return (
        f"{opening} the probability that at least one belongs is {percent(probability)}. Read them as one effect, not"
        " as separate weak ones."
    )


def _best_model(record: Record, using: str) -> str:
    found, best = record.found, record.found.models[0]
    share = min(float(found.probability[0]), NEARLY_ONE if len(found.models) > 1 else 1)
    what = f"holds {_list(record, best)}" if best else "has no terms"
    sentence = f"The best model {what}. Its probability is {percent(share)}"
    if share >= 0.5:
        return f"{sentence}."
    advice = "" if using == "best" else ", so prefer the average to any one"
    return f"{sentence}; other models are plausible too{advice}."


def unaffordable(terms: Terms, costs: Costs, budget: float | None) -> list[str]:
    """A sentence if the budget buys no candidate at all."""
    if budget is None or len(terms.forced) == terms.n_candidates:
        return []
    prices = {}
    for term, name in enumerate(terms.names[: terms.n_candidates]):
        if term not in terms.forced:
            prices[name] = costs.of((*terms.forced, term))
            if prices[name] <= ceiling(budget):
                return []
    cheapest = min(prices, key=prices.__getitem__)
    return [
        f"No candidate is affordable within the budget of {amount(budget)}: the cheapest, {cheapest}, would bring the"
        f" cost to {amount(prices[cheapest])}."
    ]


def _costs(state: State, pricing: Pricing) -> list[str]:
    record = state.record
    best, free = record.found.models[0], pricing.free_best
    within = "" if pricing.budget is None else f" of the budget of {amount(pricing.budget)}"
    opening = f"The best model costs {amount(pricing.costs.of(best))}{within}."
    if np.isnan(pricing.free_log_bayes_factor):
        return [opening]
    sentences = [f"{opening} Costs removed nothing from it and lost no fit: it is also best were everything free."]
    if best != free:
        sentences = [f"{opening} {_changes(record, pricing)}", _accuracy_lost(state, pricing)]
    lowered = np.flatnonzero((pricing.free_inclusion > 0.5) & (record.found.inclusion < 0.25)).tolist()
    if others := [term for term in lowered if term not in free]:
        likely = "Likely" if best == free else "Also likely"
        sentences.append(f"{likely} to belong were everything free, but not with costs: {_list(record, others)}.")
    return sentences


def _changes(record: Record, pricing: Pricing) -> str:
    best, free = record.found.models[0], pricing.free_best
    cost, free_cost = pricing.costs.of(best), pricing.costs.of(free)
    moves = {"removed": sorted({*free} - {*best}), "brought in": sorted({*best} - {*free})}
    changes = ", and ".join(f"{verb} {_list(record, terms)}" for verb, terms in moves.items() if terms)
    saving = f", which saves {percent(1 - cost / free_cost)}" if cost < free_cost else ""
    return f"The one that is best on fit alone costs {amount(free_cost)}. Costs {changes}{saving}."


def _accuracy_lost(state: State, pricing: Pricing) -> str:
    """What the dearer model's further cost would buy."""
    from bayesift.assess.selection import WITH_COSTS, WITHOUT_COSTS, selection_scores

    record, family = state.record, state.record.regression
    try:
        found = selection_scores(state)
    except InputError:
        found = None
    if found is None or np.isnan(found.error):
        whole, kept = pricing.free_log_bayes_factor, record.found.log_bayes_factor[0]
        return f"The log Bayes factor goes from {whole:,.1f} to {kept:,.1f}."
    cheap, dear = found.accuracy[WITH_COSTS], found.accuracy[WITHOUT_COSTS]
    if family.is_ranked:
        name = "AUC" if family.is_binary else "concordance"
        gain, is_large = dear - cheap, dear - cheap > _LARGE_GAIN
        accuracy = f"ranks {cheap:.1%} of pairs of cases correctly ({name}), against {dear:.1%}"
        bought = f"{100 * gain:.1f} more in 100 (standard error {100 * found.error:.1f})"
    else:
        gain, is_large = cheap - dear, cheap > _LARGE_RATIO * dear
        accuracy = f"has a typical error (RMSE) of {number(cheap, 3)}, against {number(dear, 3)}"
        bought = f"an error {number(gain, 2)} smaller (standard error {number(found.error, 2)})"
    how = "Cross-validated, with the selection repeated" if found.repeats_selection else "On the rows that chose them"
    sentence = f"{how}, the best model with costs {accuracy}"
    extra = pricing.costs.of(pricing.free_best) - pricing.costs.of(record.found.models[0])
    money = f"the further {amount(extra)} per case" if extra > 0 else "that one"
    if not gain > 2 * found.error:
        return f"{sentence} for the other, so {money} buys no clear gain in accuracy."
    sentence += f" for the other, so {money} would buy {bought}."
    if is_large:
        ways = [f"a cost weight below {pricing.weight:g}"] if pricing.weight else []
        if pricing.budget is not None:
            ways.append("a larger budget")
        shown = ", and the frontier shows what they buy" if pricing.budget is None else ""
        sentence += f" That is a large loss: {' or '.join(ways)} would let dearer terms in{shown}."
    return sentence
