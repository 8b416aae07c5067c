"""How to describe an analysis in a paper."""

from __future__ import annotations

import re

from bayesift.data.names import counted, join
from bayesift.families.traits import FAMILIES
from bayesift.present.document import Items, Paragraph, Section
from bayesift.present.report.references import Citations
from bayesift.present.text import amount
from bayesift.present.views import PosteriorView

_SAMPLERS = {
    "gibbs": "Gibbs sampling",
    "mc3": "Metropolis–Hastings sampling with add, drop and swap moves",
    "rjmcmc": "reversible jump sampling of models and coefficients together",
    "tempered": "Gibbs sampling with parallel tempering",
}


def methods(fit: PosteriorView, folds: int | None = None) -> Section:
    """A paragraph for a paper, with the sources that it cites."""
    cite = Citations()
    sentences = [_models(fit), _evidence(fit, cite), _prior(fit, cite), _costs(fit, cite), _search(fit, cite)]
    baseline = ", and survival bands the uncertainty of the baseline hazard too" * (fit.family == "cox")
    sentences.append(
        "Effects are posterior means of the coefficients given inclusion, with equal-tailed 95% credible intervals"
        f" that carry the uncertainty of both model and coefficients{baseline}."
    )
    if fit.family == "cox" and fit.best_model:
        sentences.append(
            f"Proportional hazards were tested in the best model with Schoenfeld residuals {cite('grambsch')}."
        )
    if folds:
        sentences.append(f"Prediction was assessed by {folds}-fold cross-validation that repeated the selection.")
    sentences.append(f"The analysis used bayesift {fit.versions['bayesift']}.")
    paragraph = Paragraph(" ".join(filter(None, sentences)))
    return Section("Methods", [paragraph, Paragraph("References", "title"), Items(cite.listed(), numbered=True)])


def _parameter(fit: PosteriorView, keyword: str, name: str) -> str | None:
    """A number or word among a setting's parameters, such as g in Conventional(g=1.0)."""
    found = re.search(rf"[( ]{name}='?([\w.+-]+)", fit.settings[keyword])
    return None if found is None or found[1] == "None" else found[1].removesuffix(".0")


def _models(fit: PosteriorView) -> str:
    roles, strata = fit.coding.columns, fit.encoder.strata_columns
    free = counted(len(fit.inclusion) - len(fit.always), "candidate term")
    events = (
        ""
        if fit.n_events is None
        else f" ({counted(fit.n_events, 'event')}{' among their trials' * ('trials' in roles)})"
    )
    text = (
        f"We used Bayesian model averaging over {FAMILIES[fit.family].models} formed from {free} and fitted to"
        f" {counted(fit.n_rows, 'observation')}{events}."
    )
    if fit.always:
        text += f" Every model included {join(fit.always)}."
    if "offset" in roles:
        text += f" The offset was {roles['offset']}."
    if fit.family == "cox":
        ties = "Breslow" if "breslow" in fit.settings["ties"] else "Efron"
        parts = [f"was stratified by {join(strata)}"] * bool(strata) + ["allowed for delayed entry"] * (
            "entry" in roles
        )
        text += f" The partial likelihood {join([*parts, f'used the {ties} approximation for ties'])}."
    if fit.encoder.impute:
        text += " Any missing value of a candidate was replaced by the median or commonest level."
    else:
        text += " Only complete observations were used."
    return text


def _evidence(fit: PosteriorView, cite: Citations) -> str:
    cox, exact = fit.family == "cox", fit.family == "gaussian"
    laplace = "" if fit.search.method == "rjmcmc" else " Marginal likelihoods came from Laplace's approximation."
    if fit.evidence == "bic":
        text = f"Marginal likelihoods were approximated by BIC {cite('schwarz')}"
        text += f", with the number of events as the sample size {cite('volinsky')}." if cox else "."
        if window := _parameter(fit, "evidence", "window"):
            text += f" Only models within a factor of {window} of the best were kept {cite('madigan')}."
        return text
    if fit.evidence == "pimom":
        tau, r = (_parameter(fit, "evidence", name) for name in ("tau", "r"))
        return (
            f"Standardised coefficients had the product inverse moment prior with τ = {tau} and r = {r}"
            f" {cite('nikooienejad')}.{laplace}"
        )
    prior = f"the conventional prior for Cox regression {cite('garcia')}" if cox else f"a g-prior {cite('zellner')}"
    if fit.evidence == "robust":
        detail = f", with its scale mixed as in the robust prior {cite('bayarri')}"
    else:
        g = _parameter(fit, "evidence", "g")
        width = "the variance" if g == "1" else f"{g} times the variance"
        null = " under a Weibull null hazard" * (cox and _parameter(fit, "evidence", "baseline") == "weibull")
        detail = f": normal, with mean zero and {width} implied by the information in one observation{null}"
    return f"Coefficients had {prior}{detail}.{' Marginal likelihoods were exact.' if exact else laplace}"


def _prior(fit: PosteriorView, cite: Citations) -> str:
    if fit.model_prior == "scott-berger":
        text = f"Every model size was equally likely a priori, which adjusts for multiplicity {cite('scott')}."
    elif fit.model_prior == "sparse":
        size = _parameter(fit, "model_prior", "expected_size")
        text = f"The prior on models was beta-binomial, with an expected size of {size}."
    elif fit.model_prior == "bernoulli":
        chance = _parameter(fit, "model_prior", "probability")
        each = f"probability {chance}" if chance else "a probability of its own"
        text = f"A priori, each term was included independently with {each}."
    else:
        text = "Every model was equally likely a priori."
    if cap := fit.settings.get("max_size"):
        text += f" A model could hold at most {cap} of the candidates."
    return text


def _costs(fit: PosteriorView, cite: Citations) -> str:
    sentences = []
    if fit.cost_weight:
        sentences.append(
            f"That prior was penalised for the cost of collecting each model's variables {cite('draper')}, with a"
            f" weight of {fit.cost_weight:g}."
        )
    if fit.budget is not None:
        sentences.append(f"Models that cost more than {amount(fit.budget)} were excluded {cite('draper')}.")
    return " ".join(sentences)


def _search(fit: PosteriorView, cite: Citations) -> str:
    search, text = fit.search, ""
    if threshold := _parameter(fit, "search", "threshold"):
        text = (
            f"A first search kept the terms with a probability above {threshold}, and results are conditional on it. "
        )
    if search.chains:
        sampler = _SAMPLERS.get(search.method, search.method) + (
            f" {cite('green')}" if search.method == "rjmcmc" else ""
        )
        text += (
            f"The posterior over models was explored by {sampler}, with {counted(search.chains, 'chain')} of"
            f" {counted(search.sweeps, 'sweep')}; the largest Monte Carlo standard error of an inclusion probability"
            f" was {search.largest_error:.3f}."
        )
    elif fit.converged:
        text += f"The allowed models were enumerated ({search.n_scored:,} in all)."
    return text + " The search was stopped before it had converged." * (not fit.converged)
