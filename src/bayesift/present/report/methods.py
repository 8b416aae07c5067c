"""How to describe an analysis in a paper, and the sources to cite."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from bayesift.assess.gaps import gap_summary
from bayesift.assess.measures import ValidationDesign
from bayesift.data.names import counted, join
from bayesift.inference.effects.confounders import LIKELY, adjusted_terms
from bayesift.present import causes, clusters
from bayesift.present.document import Items, Paragraph, Section
from bayesift.present.posterior import BasePosterior
from bayesift.present.shapes import methods_sentence
from bayesift.present.text import amount
from bayesift.scores.evidence import Adaptive, Background, Bic, Conventional, Expanding, PiMom
from bayesift.scores.evidence.scale_mixture import LEAST_VARIANCE, SCALE, TAIL
from bayesift.scores.priors import Bernoulli, ScottBerger, Sparse, ThinTailed
from bayesift.search.strategies import TwoStep

_SAMPLERS = {
    "gibbs": "Gibbs sampling",
    "mc3": "Metropolis–Hastings sampling with add, drop and swap moves",
    "rjmcmc": "reversible jump sampling of models and coefficients together",
    "tempered": "Gibbs sampling with parallel tempering",
}

_SOURCES = {
    "bayarri": "Bayarri MJ, Berger JO, Forte A, García-Donato G (2012). Criteria for Bayesian model choice with"
    " application to variable selection. Annals of Statistics 40, 1550–1577. doi:10.1214/12-AOS1013",
    "belloni": "Belloni A, Chernozhukov V, Hansen C (2014). Inference on treatment effects after selection among"
    " high-dimensional controls. Review of Economic Studies 81, 608–650.",
    "draper": "Draper D, Fouskakis D, Ntzoufras I (2008). Bayesian variable selection in generalized linear models"
    " under cost constraints. ISBA 2008.",
    "garcia": "García-Donato G, Cabras S, Castellanos ME (2023). Model uncertainty quantification in Cox regression."
    " Biometrics. doi:10.1111/biom.13823",
    "grambsch": "Grambsch PM, Therneau TM (1994). Proportional hazards tests and diagnostics based on weighted"
    " residuals. Biometrika 81, 515–526.",
    "green": "Green PJ (1995). Reversible jump Markov chain Monte Carlo computation and Bayesian model determination."
    " Biometrika 82, 711–732. doi:10.1093/biomet/82.4.711",
    "ibrahim": "Ibrahim JG, Chen MH, Lipsitz SR, Herring AH (2005). Missing-data methods for generalized linear models:"
    " a comparative review. Journal of the American Statistical Association 100, 332–346.",
    "madigan": "Madigan D, Raftery AE (1994). Model selection and accounting for model uncertainty in graphical models"
    " using Occam's window. Journal of the American Statistical Association 89, 1535–1546.",
    "nikooienejad": "Nikooienejad A, Wang W, Johnson VE (2020). Bayesian variable selection for survival data using"
    " inverse moment priors. Annals of Applied Statistics. doi:10.1214/20-AOAS1325",
    "schwarz": "Schwarz G (1978). Estimating the dimension of a model. Annals of Statistics 6, 461–464."
    " doi:10.1214/aos/1176344136",
    "scott": "Scott JG, Berger JO (2010). Bayes and empirical-Bayes multiplicity adjustment in the variable-selection"
    " problem. Annals of Statistics 38, 2587–2619. doi:10.1214/10-AOS792",
    "volinsky": "Volinsky CT, Raftery AE (2000). Bayesian information criterion for censored survival models."
    " Biometrics 56, 256–262.",
    "zhou": "Zhou X, Carbonetto P, Stephens M (2013). Polygenic modeling with Bayesian sparse linear mixed models. PLoS"
    " Genetics 9, e1003264.",
    "zellner": "Zellner A (1986). On assessing prior distributions and Bayesian regression analysis with g-prior"
    " distributions. In Bayesian Inference and Decision Techniques, 233–243. North-Holland.",
}


def methods(fit: BasePosterior, validations: Sequence[ValidationDesign] = ()) -> Section:
    """A paragraph for a paper, with the sources that it cites."""
    cite, family = Citations(), fit._record.regression
    sentences = [
        _models(fit),
        _missing_values(fit, cite),
        _evidence(fit, cite),
        _background(fit, cite),
        _prior(fit, cite),
        methods_sentence(fit._record),
        _costs(fit, cite),
        _search(fit, cite),
    ]
    baseline = ", and survival bands the uncertainty of the baseline hazard too" if family.has_baseline else ""
    sentences.append(
        "Effects are posterior means of the coefficients given inclusion, with equal-tailed 95% credible intervals"
        f" that carry the uncertainty of both model and coefficients{baseline}."
    )
    if adjusted_terms(fit._state) or fit._state.effects:
        sentences.append(
            f"Adjusted effects came from double selection {cite('belloni')}: one model held the terms with an inclusion"
            f" probability above {LIKELY:g}, those of the best model, and those that predicted the exposure in a"
            " forward selection. Differences were standardised to the patients of the study."
        )
    if family.has_baseline and fit.best_model:
        sentences.append(
            f"Proportional hazards were tested in the best model with Schoenfeld residuals {cite('grambsch')}."
        )
    if validations:
        sentences.append(f"Prediction was assessed by {join(list(dict.fromkeys(map(_validation, validations))))}.")
    sentences.append(f"The analysis used bayesift {fit.versions['bayesift']}.")
    paragraph = Paragraph(" ".join(filter(None, sentences)))
    return Section("Methods", [paragraph, Paragraph("References", "title"), Items(cite.listed(), numbered=True)])


def _validation(design: ValidationDesign) -> str:
    if design.cohort is not None:
        return f"external validation in a cohort of {design.n_rows:,}"
    if design.by is not None:
        return f"repeating the analysis without each of the {design.folds} groups of {design.by} in turn"
    return f"{design.folds}-fold cross-validation that repeated the selection"


def _models(fit: BasePosterior) -> str:
    family, roles, strata = fit._record.regression, fit.coding.columns, fit.encoder.strata_columns
    free = counted(fit._record.terms.n_candidates - len(fit.always), "candidate term")
    sample = counted(fit.n_rows, "observation")
    if (subjects := fit._record.counts.subjects) is not None:
        sample = f"{counted(fit.n_rows, 'interval')} of follow-up from {counted(subjects, 'subject')}"
    if fit.n_events is not None:
        sample += f" ({counted(fit.n_events, 'event')}{' among their trials' if 'trials' in roles else ''})"
    text = f"We used Bayesian model averaging over {family.models} formed from {free} and fitted to {sample}."
    text += causes.methods_sentences(fit.coding)
    if fit.always:
        text += f" Every model included {join(fit.always)}."
    text += clusters.methods_sentences(fit._record)
    if "offset" in roles:
        text += f" The offset was {roles['offset']}."
    if fit.coding.grades:
        text += f" The grades were, from the lowest, {join(fit.coding.grade_labels, most=len(fit.coding.grades))}."
    if "after" in roles:
        text += " Events that were seen only between two times were interval-censored."
    if family.has_baseline:
        ties = "Breslow" if fit._record.settings.ties == "breslow" else "Efron"
        parts = [f"was stratified by {join(strata)}"] if strata else []
        if "entry" in roles:
            parts.append("allowed for delayed entry")
        text += f" The partial likelihood {join([*parts, f'used the {ties} approximation for ties'])}."
    elif "entry" in roles:
        text += " The likelihood allowed for delayed entry."
    return text


def _missing_values(fit: BasePosterior, cite: Citations) -> str:
    if fit.encoder.impute:
        return "Any missing value of a candidate was replaced by the median or commonest level."
    if (gaps := gap_summary(fit._state)) is None:
        return "Only complete observations were used."
    text = f"Missing values, in {counted(len(gaps.columns), 'variable')} and {counted(gaps.incomplete_rows, 'row')},"
    if not gaps.drawn:
        source = "by each variable's mean" if fit.has_costs else "from the principal components of the candidates"
        return f"{text} were filled in once, {source} and without the outcome, and then drawn for the likely terms."
    joined = "a Gaussian copula for the candidates"
    if fit.has_costs:
        joined += ", in which a variable that has a cost told nothing of another"
    return (
        f"{text} were taken to be missing at random given the other variables and the outcome. They were sampled"
        f" jointly with the model and its coefficients {cite('ibrahim')}, under {joined}."
    )


def _evidence(fit: BasePosterior, cite: Citations) -> str:
    family = fit._record.regression
    cox, exact = family.has_baseline, family.closed_form and not fit._record.counts.groups
    laplace = "" if fit.search.method == "rjmcmc" else " Marginal likelihoods came from Laplace's approximation."
    evidence = fit._record.settings.evidence
    exact = exact and evidence.closed_form
    if isinstance(evidence, Bic):
        text = f"Marginal likelihoods were approximated by BIC {cite('schwarz')}"
        text += f", with the number of events as the sample size {cite('volinsky')}." if family.is_survival else "."
        if evidence.window:
            text += f" Only models within a factor of {evidence.window:g} of the best were kept {cite('madigan')}."
        return text
    if isinstance(evidence, PiMom):
        return (
            f"Standardised coefficients had the product inverse moment prior with τ = {evidence.tau:g} and"
            f" r = {evidence.r:g} {cite('nikooienejad')}.{laplace}"
        )
    prior = f"the conventional prior for Cox regression {cite('garcia')}" if cox else f"a g-prior {cite('zellner')}"
    if family.is_survival and not cox:
        prior += " in which each row counted by what it was expected to say, given its follow-up"
    if isinstance(evidence, Adaptive):
        detail = (
            ", made adaptive: a model's k columns shared one variance V of the linear predictor (g = V/k), which was"
            f" averaged over a prior density proportional to (V + {SCALE:g})^−{TAIL + 1:g} for V > {LEAST_VARIANCE:g}"
        )
    elif isinstance(evidence, Expanding):
        detail = (
            ": normal, with mean zero and the variance implied by the information in one observation, or the larger"
            " multiple of it that maximised a model's marginal likelihood"
        )
    elif not isinstance(evidence, Conventional):
        detail = f", with its scale mixed as in the robust prior {cite('bayarri')}"
    else:
        width = "the variance" if evidence.g == 1 else f"{evidence.g:g} times the variance"
        null = " under a Weibull null hazard" if cox and evidence.baseline == "weibull" else ""
        detail = f": normal, with mean zero and {width} implied by the information in one observation{null}"
    return f"Coefficients had {prior}{detail}.{' Marginal likelihoods were exact.' if exact else laplace}"


def _background(fit: BasePosterior, cite: Citations) -> str:
    evidence = fit._record.settings.evidence
    if not isinstance(evidence, Background):
        return ""
    variances, log_prior = evidence.variances()
    return (
        f"Every candidate also had a small normal effect, as in ridge regression {cite('zhou')}, so that an inclusion"
        " probability is that of standing out from this background. Its variance was averaged over a prior with"
        f" {math.exp(log_prior[0]):.0%} on zero and the rest on {variances[1]:.2g} to {variances[-1]:.2g}."
    )


def _prior(fit: BasePosterior, cite: Citations) -> str:
    prior = fit._record.settings.model_prior
    if isinstance(prior, ScottBerger):
        text = f"Every model size was equally likely a priori, which adjusts for multiplicity {cite('scott')}."
    elif isinstance(prior, Sparse):
        text = f"The prior on models was beta-binomial, with an expected size of {prior.expected_size:g}."
        text += " Its tail was thinned, against large models of noise." * isinstance(prior, ThinTailed)
    elif isinstance(prior, Bernoulli):
        chance = prior.probability
        each = "a probability of its own" if isinstance(chance, Mapping) else f"probability {chance:g}"
        text = f"A priori, each term was included independently with {each}."
    else:
        text = "Every model was equally likely a priori."
    if cap := fit._record.settings.max_size:
        text += f" A model could hold at most {cap} of the candidates."
    return text


def _costs(fit: BasePosterior, cite: Citations) -> str:
    sentences = []
    if fit.cost_weight:
        sentences.append(
            f"That prior was penalised for the cost of collecting each model's variables {cite('draper')}, with a"
            f" weight of {fit.cost_weight:g}."
        )
    if fit.budget is not None:
        sentences.append(f"Models that cost more than {amount(fit.budget)} were excluded {cite('draper')}.")
    return " ".join(sentences)


def _search(fit: BasePosterior, cite: Citations) -> str:
    search, text = fit.search, ""
    if isinstance(asked := fit._record.settings.search, TwoStep):
        text = (
            f"A first search kept the terms with a probability above {asked.threshold:g}, and"
            " results are conditional on it. "
        )
    if search.chains:
        sampler = _SAMPLERS.get(search.method, search.method)
        if search.method == "rjmcmc":
            sampler += f" {cite('green')}"
        text += (
            f"The posterior over models was explored by {sampler}, with {counted(search.chains, 'chain')} of"
            f" {counted(search.sweeps, 'sweep')}; the largest Monte Carlo standard error of an inclusion probability"
            f" was {search.largest_error:.3f}."
        )
    elif fit.converged:
        text += f"The allowed models were enumerated ({search.n_scored:,} in all)."
    return text if fit.converged else f"{text} The search was stopped before it had converged."


class Citations:
    """Numbers sources in the order in which they are cited."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def __call__(self, source: str) -> str:
        return f"[{self._numbers.setdefault(source, len(self._numbers) + 1)}]"

    def listed(self) -> list[str]:
        return [_SOURCES[source] for source in self._numbers]
