"""What the engine has to say about the data and the posterior."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from bayesift.arrays import Floats
from bayesift.data.names import listing
from bayesift.data.study import Terms
from bayesift.families.clusters import size_note
from bayesift.families.registry import FAMILIES
from bayesift.messages import Message, Setting, say
from bayesift.scores.evidence import Bic
from bayesift.scores.problem import Problem
from bayesift.scores.space import Rules, Space
from bayesift.search.found import Found

OVERDISPERSED = 1.5
_MASS_AT_CAP = 0.05


def remarked(found: Found, problem: Problem, space: Space) -> Found:
    terms, rules = problem.study.terms, space.rules
    notes, warnings = list(found.notes), list(found.warnings)
    dispersion = problem.dispersion(found.models[0])
    if dispersion is not None and dispersion > OVERDISPERSED:
        remedy = FAMILIES[problem.study.family].overdispersion_remedy(problem.study.outcome)
        warning = say(
            "The dispersion is {dispersion:.1f}, so the outcome varies more than this family allows and all evidence is"
            " overstated. {remedy}",
            dispersion=dispersion,
            remedy=remedy,
        )
        warnings.insert(0 if found.converged else 1, warning)
    if (clusters := problem.cluster_effects(found.models[0])) is not None:
        notes.append(size_note(FAMILIES[problem.study.family], clusters.size))
    if space.default_cap and rules.max_parents:
        notes.append(
            say(
                "With {free:,} free terms and only {count:,.0f} {scarce}, models are limited to {cap:,} free terms."
                " {@max_size} changes that.",
                free=problem.n_free,
                count=problem.family.n_scarce,
                scarce=FAMILIES[problem.study.family].scarce,
                cap=rules.max_parents,
            )
        )
        if (at_cap := parent_sizes(found, terms, rules)[rules.max_parents]) > _MASS_AT_CAP:
            warnings.append(
                say(
                    "{share:.0%} of the probability sits at the limit of {cap:,} terms, so that limit shapes the"
                    " answer. If you expect few terms to matter, say so with {sparse}.",
                    share=at_cap,
                    cap=rules.max_parents,
                    sparse=Setting("expected_size", 5, python="model_prior=bs.Sparse(5)"),
                )
            )
    if problem.separating_terms:
        source = "the prior"
        if isinstance(problem.evidence, Bic):
            source = "the conventional prior, and BIC uses the likelihood at its limit"
        notes.append(
            say(
                "{separation} The data then give the effect's direction but no limit to its size, so that comes from"
                " {source}.",
                separation=separation(problem),
                source=source,
            )
        )
    if idle := [terms.names[term] for term in np.flatnonzero(problem.widths == 0).tolist() if _is_asked(term, terms)]:
        notes.append(
            say(
                "No model holds {terms}: among the rows that bear on the outcome there is no variation beyond that of"
                " the {groups} or of an interaction's own parts.",
                groups="matched sets" if FAMILIES[problem.study.family].is_matched else "strata",
                terms=listing(idle),
            )
        )
    return replace(found, notes=tuple(notes), warnings=tuple(warnings))


def _is_asked(term: int, terms: Terms) -> bool:
    return term not in terms.forced and term not in terms.kinds


def parent_sizes(found: Found, terms: Terms, rules: Rules) -> Floats:
    """The probability that a model has 0, 1, 2, ... free terms that are not children."""
    if not terms.kinds:
        return found.sizes
    counts = [sum(_is_asked(term, terms) for term in model) for model in found.sample]
    return np.bincount(counts, minlength=rules.max_parents + 1) / len(counts)


def separation(problem: Problem) -> Message:
    """Names the separating terms."""
    return say(
        "Separation by {terms}: at one of its levels, or beyond some value, the outcome is always the same.",
        terms=listing(problem.study.terms.names[term] for term in problem.separating_terms),
    )
