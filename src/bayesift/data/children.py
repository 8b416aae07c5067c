"""Child terms, which are in a model only with their parents. They follow the user's candidates in a study.

A child's columns are computed from its parents' design columns, so a fold of a study needs no table to make them.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayesift.arrays import Floats, Model
from bayesift.data.outcomes.periods import FEWEST_EVENTS, Periods
from bayesift.data.study import ChildKind, Study, Terms
from bayesift.data.terms import design
from bayesift.data.terms.design import Piece, Recipe
from bayesift.errors import InputError
from bayesift.messages import quote

WIDEST_VARYING = 30
"""The most columns in a term whose effect may change."""


@dataclass(frozen=True)
class Child:
    name: str
    kind: ChildKind
    parents: Model
    recipe: Recipe
    """A piece for each parent, in the same order. A changing effect has its parent's pieces."""

    def columns(self, study: Study) -> Floats:
        """By the study's rows."""
        if self.kind == "varying":
            return own_columns(study, self.parents[0])
        if self.kind == "missing":
            # A cause with too few events has no gaps, and a design of zeros.
            name = str(self.recipe[0].expression)
            return study.gaps.only([name]).missing.astype(float) if study.gaps else np.zeros_like(study.x[:1])
        blocks = (own_columns(study, parent) for parent in self.parents)
        return design.product([piece.shaped(block) for piece, block in zip(self.recipe, blocks, strict=True)])


def own_columns(study: Study, term: int) -> Floats:
    return study.x[study.terms.starts[term] : study.terms.starts[term + 1]]


def only_piece(study: Study, term: int) -> Piece | None:
    """The number or the factor that a candidate is. None for a spline or an interaction."""
    first, *rest = study.encoder.recipe_of(term)
    return None if rest or first.knots else first


def children_of(study: Study) -> list[Child]:
    terms, recipes = study.terms, study.encoder.recipes
    return [
        Child(terms.names[term], kind, terms.parents[term], recipes[terms.names[term]])
        for term, kind in terms.kinds.items()
    ]


def with_children(study: Study, children: Sequence[Child]) -> Study:
    """The study with these children after its other terms. A child whose name a term has already is left out."""
    terms, taken = study.terms, set(study.terms.names)
    if not (children := [child for child in children if child.name not in taken]):
        return study
    numbered = dict(enumerate(children, len(terms.names)))
    widths = [design.width(child.recipe) for child in children]
    sources = [dict.fromkeys(name for parent in child.parents for name in terms.sources[parent]) for child in children]
    terms = replace(
        terms,
        names=(*terms.names, *(child.name for child in children)),
        columns=(*terms.columns, *(name for child in children for name in design.column_names(child.recipe))),
        starts=np.append(terms.starts, terms.starts[-1] + np.cumsum(widths)),
        parents=terms.parents | {term: child.parents for term, child in numbered.items()},
        sources=(*terms.sources, *map(tuple, sources)),
        kinds=terms.kinds | {term: child.kind for term, child in numbered.items()},
    )
    recipes = study.encoder.recipes | {child.name: child.recipe for child in children}
    x = np.vstack([study.x, *(child.columns(study) for child in children)])
    return replace(study, terms=terms, x=x, encoder=replace(study.encoder, names=terms.names, recipes=recipes))


def without_children(study: Study) -> Study:
    terms, count = study.terms, study.terms.n_candidates
    if not terms.kinds:
        return study
    width, gone = terms.starts[count], set(terms.names[count:])
    parents = {term: its_parents for term, its_parents in terms.parents.items() if term < count}
    terms = Terms(
        terms.names[:count],
        terms.columns[:width],
        terms.starts[: count + 1],
        terms.forced,
        parents,
        terms.sources[:count],
    )
    recipes = {name: recipe for name, recipe in study.encoder.recipes.items() if name not in gone}
    encoder = replace(study.encoder, names=terms.names, recipes=recipes)
    return replace(study, terms=terms, x=study.x[:width], encoder=encoder, children_asked=None)


def with_children_of(study: Study, other: Study) -> Study:
    """The study with the children that were learnt in another with the same candidates, such as a fold of it."""
    return with_children(without_children(study), children_of(other))


def with_varying(study: Study, terms: Sequence[int], must_offer: bool) -> Study:
    """Adds the children that let these terms' hazard ratios change with time.

    Such a child's design columns are a copy of its parent's, which the likelihood and the predictions multiply by each
    period's trend. A term that cannot have one goes without, unless the user named it.
    """
    periods, widths = Periods.of(study.follow_up), np.diff(study.terms.starts)
    if must_offer and periods is None:
        raise InputError(
            "{@varying} needs at least {n} early events and {n} later ones. Leave it out.", n=FEWEST_EVENTS
        )
    if must_offer and (wide := [term for term in terms if widths[term] > WIDEST_VARYING]):
        raise InputError(
            "{name} is in {@varying}, but has more than {most} columns. Give it in {@strata} instead.",
            name=quote(study.terms.names[wide[0]]),
            most=WIDEST_VARYING,
        )
    if periods is None:
        return study
    study = with_children(study, [_varying(study, term) for term in terms if widths[term] <= WIDEST_VARYING])
    return replace(study, terms=replace(study.terms, periods=periods)) if study.terms.varying.any() else study


def _varying(study: Study, term: int) -> Child:
    name = study.terms.names[term]
    first, *rest = study.encoder.recipe_of(term)
    return Child(f"varying({name})", "varying", (term,), (replace(first, label=f"varying({first.label})"), *rest))
