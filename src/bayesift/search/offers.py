"""Which children a study is offered. An analysis starts here, so each fold of a validation chooses its own."""

from __future__ import annotations

from collections.abc import Sequence

from bayesift.data.children.child import only_piece, with_children, without_children
from bayesift.data.children.curves import FEWEST_VALUES, curve
from bayesift.data.names import Lookup
from bayesift.data.study import Study, Survival
from bayesift.errors import InputError
from bayesift.messages import Column, Setting, quote
from bayesift.scores.problem import Problem
from bayesift.search.pairs import with_pairs

Offer = bool | tuple[str, ...]
"""For all the candidates, for none, or for those named."""


def named_terms(study: Study, keyword: str, offer: Offer) -> list[int]:
    """The candidates that an offer names, by their own names or by the one column that they read."""
    terms, count = study.terms, study.terms.n_candidates
    if isinstance(offer, bool):
        return list(range(count)) if offer else []
    lookup = Lookup(list(dict.fromkeys([*terms.names[:count], *study.encoder.variables])), "candidate")
    found: set[int] = set()
    for name in (lookup.name(name, keyword) for name in offer):
        reading = [term for term in range(count) if terms.sources[term] == (name,)]
        chosen = [terms.names.index(name)] if name in terms.names else reading
        if not chosen:
            raise InputError(
                "{column} is in {setting}, but is no candidate on its own. Add it to {@terms}.",
                about=keyword,
                column=Column(name),
                setting=Setting(keyword),
            )
        found.update(chosen)
    return sorted(found)


def offered(study: Study, curves: Offer, interactions: Offer, ties: str = "efron") -> Study:
    """The study with its curves and pairs, in place of any children that it had."""
    is_first = not study.terms.kinds
    study = without_children(study)
    if not curves and not interactions:
        return study
    bending, pairing = named_terms(study, "curves", curves), named_terms(study, "interactions", interactions)
    found = {term: curve(study, term, _scarce(study)) for term in bending}
    # A fold may lack values that the whole study has, and then goes without the curve.
    if is_first and curves is not True:
        _refuse_straight(study, [term for term, child in found.items() if child is None])
    if interactions is not True and (unfit := [term for term in pairing if only_piece(study, term) is None]):
        raise InputError(
            "{name} is in {@interactions}, but only numbers and factors are paired. Write its pairs in {@terms}.",
            name=quote(study.terms.names[unfit[0]]),
        )
    study = with_children(study, [child for child in found.values() if child])
    if pairing:
        study = with_pairs(study, pairing, interactions is not True, lambda: Problem(study, ties=ties))
    return study


def _scarce(study: Study) -> float:
    events = study.n_events
    if events is None:
        return study.n_rows
    return events if isinstance(study.outcome, Survival) else min(events, abs(study.n_rows - events))


def _refuse_straight(study: Study, terms: Sequence[int]) -> None:
    if terms:
        raise InputError(
            "{name} is in {@curves}, but a curve needs a number with at least {fewest} distinct values, in more than a"
            " few rows. Take it out.",
            name=quote(study.terms.names[terms[0]]),
            fewest=FEWEST_VALUES,
        )
