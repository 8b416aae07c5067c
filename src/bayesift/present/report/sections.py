"""The report's main results: what was found, for which terms, and how large."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayesift.data.names import join
from bayesift.data.terms.expressions import sources
from bayesift.inference.effects.confounders import adjusted_terms
from bayesift.inference.effects.standardised import effects_to_show
from bayesift.messages import quote
from bayesift.present.adjusted import AdjustedEffect
from bayesift.present.document import Block, Formats, Paragraph, Section, table
from bayesift.present.findings import statements
from bayesift.present.plots import PosteriorPlots
from bayesift.present.plots.base import foremost, likely, without_unlikely_children
from bayesift.present.plots.effects import estimates, intervals
from bayesift.present.plots.svg import picture
from bayesift.present.posterior import BasePosterior
from bayesift.present.report.parts import MOST_TERMS, attempt, fixed, model_text, section, terms_not_shown
from bayesift.present.text import NEARLY_ONE, amount, percent, probability
from bayesift.present.validation import Validation

_MOST_MODELS, _MOST_EFFECTS, _MOST_PANELS, _MOST_CURVES, _MOST_LEADING = 10, 20, 8, 4, 2


def findings(fit: BasePosterior, validations: Sequence[Validation] = ()) -> Section:
    answers = [effect.in_a_sentence() for effect in _adjusted_effects(fit)[:_MOST_LEADING]]
    sentences = [*dict.fromkeys(answers), *statements(fit._state), *(found.in_a_sentence() for found in validations)]
    blocks = [
        *(Paragraph(warning, "warning") for warning in fit._record.warnings),
        *(Paragraph(sentence, "lead") for sentence in sentences),
    ]
    return Section("Findings", [*blocks, *attempt(_forest, fit)])


def _forest(fit: BasePosterior) -> list[Block]:
    if estimates(fit, terms := _leading_terms(fit)).empty:
        return []
    caption = (
        f"{(fit.ratio_name or 'difference').capitalize()}s with 95% credible intervals, supposing that there is an"
        f" effect. Inclusion is {_meaning(fit)}."
    )
    return [picture(lambda: PosteriorPlots(fit).forest(terms), caption)]


def _meaning(fit: BasePosterior) -> str:
    if fit.has_costs:
        return "the chance that a term belongs in a model that is worth its price"
    return "the chance, given the data and the priors, that a term belongs in the model alongside the others"


def _leading_terms(fit: BasePosterior) -> list[str]:
    return foremost(likely(without_unlikely_children(fit, fit.inclusion[["probability"]])), _MOST_EFFECTS)


def _adjusted_effects(fit: BasePosterior) -> list[AdjustedEffect]:
    return [AdjustedEffect(found, fit._record) for found in effects_to_show(fit._state)]


@section("Terms")
def inclusion(fit: BasePosterior) -> list[Block]:
    scores = without_unlikely_children(fit, fit.inclusion.filter(["probability", "benefit_only"]))
    shown = fit.inclusion.loc[foremost(scores, MOST_TERMS)]
    free = ~shown.index.isin(fit.always)
    shown.loc[free, shown.columns.intersection(["probability", "benefit_only"])] *= NEARLY_ONE
    frame = pd.DataFrame({"Probability": shown["probability"]})
    if fit.search.chains:
        frame["Monte Carlo error"] = shown["mc_error"]
    if fit.has_costs:
        frame["Were everything free"], frame["Cost alone"] = shown["benefit_only"], shown["cost"]
    for name, model in (("Best model", fit.best_model), ("Median model", fit.median_model)):
        frame[name] = ["always" if term in fit.always else "yes" if term in model else "" for term in shown.index]
    caption = "Inclusion probabilities. The median model holds the terms above one half, as far as allowed."
    caption += terms_not_shown(fit.inclusion["probability"].drop(shown.index))
    formats: Formats = {"Probability": probability, "Monte Carlo error": fixed(3), "Were everything free": probability}
    meaning = (
        f"The inclusion probability is {_meaning(fit)}. It tells neither how large an effect is nor that it is causal."
    )
    return [
        picture(lambda: PosteriorPlots(fit).inclusion(top=_MOST_EFFECTS), meaning),
        *_by_variable(fit),
        table(frame, caption, {**formats, "Cost alone": amount}, index="Term"),
    ]


def _by_variable(fit: BasePosterior) -> list[Block]:
    if not fit._record.terms.kinds:
        return []
    shown = fit.variables.loc[foremost(fit.variables[["probability"]], MOST_TERMS)] * NEARLY_ONE
    # A variable that every model reads was never put to the test.
    forced = [name for term in fit._record.terms.forced for name in fit._record.terms.sources[term]]
    shown.loc[shown.index.isin(forced), "probability"] = np.inf
    names = {"probability": "Matters", "bends": "Bends", "interacts": "Interacts", "varies": "Changes with time"}
    caption = (
        "For each variable, the probability that it matters in any shape, and that its effect has each shape that was"
        " offered for it."
    )
    formats = dict.fromkeys(names.values(), lambda value: "not tested" if value == np.inf else probability(value))
    return [table(shown.rename(columns=names), caption, formats, index="Variable")]


@section("Models")
def models(fit: BasePosterior) -> list[Block]:
    names = {"terms": "Terms", "probability": "Probability", "log_bayes_factor": "Log Bayes factor", "cost": "Cost"}
    best = fit.models.head(_MOST_MODELS)
    frame = best.filter(list(names)).rename(columns=names).assign(Terms=best["terms"].map(model_text))
    frame["Probability"] *= NEARLY_ONE if len(fit.models) > 1 else 1
    frame.insert(0, "Rank", range(1, len(frame) + 1))
    null = "only the terms that are always in" if fit.always else "no terms"
    caption = (
        f"The most probable models, which together hold {percent(min(best['probability'].sum(), 1))} of the"
        f" probability. Bayes factors are against the model with {null}."
    )
    formats: Formats = {"Rank": str, "Probability": probability, "Log Bayes factor": fixed(2), "Cost": amount}
    return [
        table(frame, caption, formats),
        picture(lambda: PosteriorPlots(fit).models(_MOST_MODELS), "Which terms are in the most probable models."),
        picture(PosteriorPlots(fit).size, "How many terms the model holds."),
    ]


@section("Effects")
def effects(fit: BasePosterior) -> list[Block]:
    terms = _leading_terms(fit)
    found = estimates(fit, terms).head(2 * _MOST_EFFECTS)
    if found.empty:
        return [Paragraph("No allowed model holds a term, so there are no effects to estimate.")]
    what = (fit.ratio_name or "difference").capitalize()
    chances = found["probability"].clip(upper=NEARLY_ONE).map(probability).mask(found["is_forced"], "always")
    frame = pd.DataFrame({"Probability": chances, what: intervals(found)})
    caption = f"{what}s with 95% credible intervals, averaged over the models that hold the term."
    if adjusted_terms(fit._state):
        caption += " A term that is in every model is also adjusted for what predicts it."
    formats: Formats = {"Probability": str, what: str}
    return [
        table(frame, caption + _reading(fit, terms), formats, index="Contrast"),
        *(block for name in _curved(fit, terms)[:_MOST_CURVES] for block in attempt(_curve, fit, name)),
        *(block for name in _changing(fit)[:_MOST_CURVES] for block in attempt(_against_time, fit, name)),
        *(block for effect in _adjusted_effects(fit) for block in adjusted(fit, effect)),
    ]


def adjusted(fit: BasePosterior, effect: AdjustedEffect) -> list[Block]:
    caption = f"The adjusted effect of {effect.column} for each comparison, with its credible interval."
    return [
        *effect._blocks(),
        *(
            [picture(lambda: PosteriorPlots(fit).adjusted_effect(effect), caption)]
            if len(effect.table[effect.table["measure"] == "ratio"]) > 1
            else []
        ),
    ]


@section("Coefficients")
def coefficients(fit: BasePosterior) -> list[Block]:
    if not (panels := min(len(estimates(fit, _leading_terms(fit))), _MOST_PANELS)):
        return []
    return [picture(lambda: PosteriorPlots(fit).coefficients(top=panels), "The posterior of the leading coefficients.")]


def _curve(fit: BasePosterior, name: str) -> list[Block]:
    caption = (
        f"The effect of {name} along its range, with the other variables typical. Unlike the table, this averages"
        " over all models, those without it too."
    )
    return [picture(lambda: PosteriorPlots(fit).effect(name), caption)]


def _against_time(fit: BasePosterior, name: str) -> list[Block]:
    caption = f"The hazard ratio for {name} against time, over all models. The table gives its average over the events."
    return [picture(lambda: PosteriorPlots(fit).varying(name), caption)]


def _changing(fit: BasePosterior) -> list[str]:
    """The terms whose effect may well change with time, the likeliest first."""
    terms, inclusion = fit._record.terms, fit._record.found.inclusion
    children = [term for term, kind in terms.kinds.items() if kind == "varying" and inclusion[term] > 0.25]
    return [terms.names[terms.parents[term][0]] for term in sorted(children, key=lambda term: -inclusion[term])]


def _curved(fit: BasePosterior, terms: list[str]) -> list[str]:
    """The numeric columns that a likely term reads through a curve, a spline or a transform."""
    pieces = [
        piece
        for term in terms
        if fit.inclusion["probability"][term] > 0.25
        for piece in fit.encoder.recipes.get(term, ())
        if piece.knots or (piece.bend and piece.width > 1) or isinstance(piece.expression, tuple)
    ]
    names = dict.fromkeys(name for piece in pieces for name in sources(piece.expression))
    return [name for name in names if fit.encoder.variables[name].numeric]


def _reading(fit: BasePosterior, terms: list[str]) -> str:
    """What a reader must know about factors and interactions."""
    references = []
    for term in terms:
        variable = fit.encoder.variables.get(term)
        if variable is not None and variable.levels:
            plain = [level for level in variable.levels if f"{term}[{level}]" not in fit.columns.index]
            references += [f"{quote(level)} for {term}" for level in plain[:1]]
    text = f" Levels are compared with {join(references, most=_MOST_EFFECTS)}." if references else ""
    if any(len(fit.encoder.recipes.get(term, ())) > 1 for term in terms):
        text += " A row with × is an interaction: it says how the effect of one change is altered by the other."
    return text
