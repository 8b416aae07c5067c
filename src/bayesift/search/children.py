"""Choosing a study's child terms: curves, pairs, changing effects and blanks that are news."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from bayesift.data.children import Child, only_piece, with_children, with_varying, without_children
from bayesift.data.completion import has_common_blanks, with_expected_values
from bayesift.data.curves import FEWEST_VALUES, curve
from bayesift.data.names import Lookup
from bayesift.data.study import ChildRequest, Study, Wanted
from bayesift.data.terms.design import Piece
from bayesift.errors import InputError
from bayesift.messages import Column, Setting, quote
from bayesift.scores.problem import Problem
from bayesift.search.pairs import with_pairs


def with_chosen_children(study: Study, asked: ChildRequest, ties: str = "efron", must_offer: bool = True) -> Study:
    """A repeat of an analysis keeps the children that it has. A fold, whose rows differ, chooses its own.

    A fold or a competing cause may lack the values or the events for a child that was asked for by name. Unless it
    `must_offer` them, it then goes without.
    """
    if study.children_asked == asked:
        return study
    study = _with_curves_and_pairs(without_children(study), asked.curves, asked.interactions, ties, must_offer)
    if asked.varying:
        terms = _named_terms(study, "varying", asked.varying)
        study = with_varying(study, terms, must_offer and asked.varying is not True)
    if asked.informative:
        study = with_children(study, _blank_children(study, asked.informative))
    return replace(study, children_asked=asked)


def _named_terms(study: Study, keyword: str, wanted: Wanted) -> list[int]:
    """The candidates that a keyword names, by their own names or by the one column that they read."""
    terms, count = study.terms, study.terms.n_candidates
    if isinstance(wanted, bool):
        return list(range(count)) if wanted else []
    lookup = Lookup(list(dict.fromkeys([*terms.names[:count], *study.encoder.variables])), "candidate")
    found: set[int] = set()
    for name in (lookup.name(name, keyword) for name in wanted):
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


def _with_curves_and_pairs(study: Study, curves: Wanted, interactions: Wanted, ties: str, must_offer: bool) -> Study:
    bending, pairing = _named_terms(study, "curves", curves), _named_terms(study, "interactions", interactions)
    found = {term: curve(study, term, study.outcome.n_scarce) for term in bending}
    if must_offer and curves is not True:
        _refuse_straight(study, [term for term, child in found.items() if child is None])
    if interactions is not True and (unfit := [term for term in pairing if only_piece(study, term) is None]):
        raise InputError(
            "{name} is in {@interactions}, but only numbers and factors are paired. Write its pairs in {@terms}.",
            name=quote(study.terms.names[unfit[0]]),
        )
    study = with_children(study, [child for child in found.values() if child])
    if pairing:
        study = with_pairs(study, pairing, interactions is not True, lambda: _on_known_values(study, ties))
    return study


def _blank_children(study: Study, names: tuple[str, ...]) -> list[Child]:
    """`missing(x)`, under the first candidate that reads x alone. A column with hardly any blanks goes without."""
    if not study.encoder.draws_gaps:
        raise InputError("{@informative} needs the blanks, so it needs {impute}.", impute=Setting("missing", "impute"))
    children = {}
    for term in _named_terms(study, "informative", names):
        column, *others = study.terms.sources[term]
        if others:
            raise InputError("{name} is in {@informative}, which takes columns.", name=quote(study.terms.names[term]))
        if study.gaps and column not in children and has_common_blanks(study, column):
            name = f"missing({column})"
            children[column] = Child(name, "missing", (term,), (Piece(name, column, marks_blanks=True),))
    return list(children.values())


def _on_known_values(study: Study, ties: str) -> Problem:
    """The stand-ins in a study's gaps are shuffled, and would hide a pair."""
    return Problem(with_expected_values(study), ties=ties)


def _refuse_straight(study: Study, terms: Sequence[int]) -> None:
    if terms:
        raise InputError(
            "{name} is in {@curves}, but a curve needs a number with at least {fewest} distinct values, in more than a"
            " few rows. Take it out.",
            name=quote(study.terms.names[terms[0]]),
            fewest=FEWEST_VALUES,
        )
