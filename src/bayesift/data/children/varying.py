"""The child that lets a term's hazard ratio change with time.

Its design columns are a copy of its parent's. The likelihood and the predictions multiply them by each period's trend.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayesift.data.children.child import Child, with_children
from bayesift.data.outcomes.periods import FEWEST_EVENTS, Periods
from bayesift.data.study import Study, Survival
from bayesift.errors import InputError
from bayesift.messages import quote

WIDEST = 30
"""The most columns in a term whose effect may change."""


def with_varying(study: Study, terms: Sequence[int], must_offer: bool) -> Study:
    """A term that cannot have the child goes without, unless the user named it."""
    assert isinstance(study.outcome, Survival)
    periods, widths = Periods.of(study.outcome), np.diff(study.terms.starts)
    if must_offer and periods is None:
        raise InputError(
            "{@varying} needs at least {n} early events and {n} later ones. Leave it out.", n=FEWEST_EVENTS
        )
    if must_offer and (wide := [term for term in terms if widths[term] > WIDEST]):
        raise InputError(
            "{name} is in {@varying}, but has more than {most} columns. Give it in {@strata} instead.",
            name=quote(study.terms.names[wide[0]]),
            most=WIDEST,
        )
    if periods is None:
        return study
    study = with_children(study, [_child(study, term) for term in terms if widths[term] <= WIDEST])
    return replace(study, terms=replace(study.terms, periods=periods)) if study.terms.varying.any() else study


def _child(study: Study, term: int) -> Child:
    name = study.terms.names[term]
    first, *rest = study.encoder.recipe_of(term)
    return Child(f"varying({name})", "varying", (term,), (replace(first, label=f"varying({first.label})"), *rest))
