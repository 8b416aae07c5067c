"""Which models are allowed, and their prior: the model prior, heredity, size limits and costs together."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints, Model
from bayesift.data.pricing import Costs, ceiling
from bayesift.runtime.jit import kernel, routine
from bayesift.runtime.structs import Struct, pointer
from bayesift.scores.children import ChildPrior, child_prior, count_parents, log_child_prior
from bayesift.scores.evidence import Adaptive, Background
from bayesift.scores.priors import ModelPrior, Sparse
from bayesift.scores.problem import Problem

DESIGN_EFFECT_POWER = 0.625
"""A Bayes factor charges a term half the log of the information about it, so noise about which dependent rows say
little would get in more easily. Prior odds therefore fall by this power of the design effect. One half would even out
the charges, and the rest is a margin that docs/benchmarks.md measures."""


class Rules(Struct):
    """Searches deal only in free terms, under the study's numbers. The forced terms' costs are already paid."""

    n_free: int
    free: Ints
    max_size: int
    max_parents: int
    """The limit that users set, which leaves children uncounted. `max_size` is the most terms in all."""
    max_columns: int
    widths: Ints
    by_size: Floats
    """By the number of terms that are not children."""
    by_term: Floats
    children: ChildPrior
    parent_starts: Ints
    parents: Ints
    own_cost: Floats
    own_excess: Floats
    """Of the items that only this term needs. Excess is cost in units of the cheapest column, less 1 a column."""
    item_starts: Ints
    items: Ints
    """Those that terms share."""
    item_cost: Floats
    item_excess: Floats
    ceiling: float
    slope: float
    """The log prior falls by this for each unit of excess."""


@routine
def weigh(rules: Rules, terms: Ints, size: int) -> tuple[float, float, float]:
    """A model's log prior before costs (minus infinity if it is not allowed), its cost and its excess."""
    n_parents = count_parents(rules.children, terms, size)
    if size > rules.max_size or n_parents > rules.max_parents:
        return -math.inf, 0.0, 0.0
    log_prior, columns, cost, excess, orphans = rules.by_size[n_parents], 0, 0.0, 0.0, 0
    for i in range(size):
        term = terms[i]
        log_prior, columns = log_prior + rules.by_term[term], columns + rules.widths[term]
        cost, excess = cost + rules.own_cost[term], excess + rules.own_excess[term]
        for at in range(rules.parent_starts[term], rules.parent_starts[term + 1]):
            orphans += 1
            for j in range(size):
                orphans -= terms[j] == rules.parents[at]
        for at in range(rules.item_starts[term], rules.item_starts[term + 1]):
            item, paid = rules.items[at], False
            for j in range(i):
                for other in range(rules.item_starts[terms[j]], rules.item_starts[terms[j] + 1]):
                    paid |= rules.items[other] == item
            if not paid:
                cost, excess = cost + rules.item_cost[item], excess + rules.item_excess[item]
    if orphans or columns > rules.max_columns or not cost <= rules.ceiling:
        return -math.inf, cost, excess
    if rules.children.n_kinds:
        log_prior += log_child_prior(rules.children, terms, size)
    return log_prior, cost, excess


@routine
def size_odds(rules: Rules, terms: Ints, size: int) -> float:
    """The log prior odds of one more candidate in a model, for its size alone."""
    n_parents = count_parents(rules.children, terms, size)
    return rules.by_size[n_parents + 1] - rules.by_size[n_parents] if n_parents < rules.max_parents else -math.inf


@kernel
def _weigh_one(rules: Rules, terms: Ints) -> tuple[float, float, float]:
    return weigh(rules, pointer(terms), len(terms))


class Space:
    """The models of a problem, with their prior."""

    def __init__(
        self,
        problem: Problem,
        prior: ModelPrior,
        max_size: int | None = None,
        costs: Costs | None = None,
        budget: float | None = None,
    ) -> None:
        terms = problem.study.terms
        self.forced, self.n_terms, self.priced = terms.forced, len(terms.names), costs is not None
        self._parents = terms.parents
        self._children: dict[int, list[int]] = {}
        for child, its_parents in terms.parents.items():
            for parent in its_parents:
                self._children.setdefault(parent, []).append(child)
        self._log_n = math.log(problem.family.n_bic)
        is_free = (problem.widths > 0) & ~np.isin(np.arange(self.n_terms), terms.forced)
        free, scarce = np.flatnonzero(is_free), problem.family.n_scarce
        # Under these narrow priors no model can fit anything at all, and a sparse prior keeps the models small.
        is_held_small = isinstance(problem.evidence, Adaptive | Background) and isinstance(prior, Sparse)
        self.default_cap = max_size is None and problem.is_wide and not is_held_small
        cap = problem.n_free if max_size is None else int(max_size)
        max_columns = problem.most_columns - problem.width_of(())
        largest = min(max(1, int(scarce // 2)) if self.default_cap else cap, problem.n_free, max_columns)
        parents = {term: [t for t in group if is_free[t]] for term, group in sorted(terms.parents.items())}
        counts = np.zeros(self.n_terms + 1, dtype=np.int64)
        counts[[term + 1 for term in parents]] = [len(group) for group in parents.values()]
        own_odds = np.pad(prior.by_term(terms.names[: terms.n_candidates]), (0, len(terms.kinds)))
        # BIC charges every column alike already.
        surcharge = DESIGN_EFFECT_POWER * problem.log_design_effects * problem.evidence.uses_curvature
        self.rules = Rules(
            n_free=len(free),
            free=free,
            max_size=min(largest + len(free) - problem.n_free, max_columns),
            max_parents=largest,
            max_columns=max_columns,
            widths=problem.widths,
            by_size=prior.by_size(problem.n_free, largest),
            by_term=own_odds - surcharge,
            children=child_prior(terms, is_free),
            parent_starts=np.cumsum(counts),
            parents=np.array([t for group in parents.values() for t in group], dtype=np.int64),
            ceiling=math.inf if costs is None or budget is None else max(ceiling(budget) - costs.of(self.forced), 0),
        )
        self._price(costs, is_free, terms.n_candidates)

    def _price(self, costs: Costs | None, is_free: NDArray[np.bool_], n_candidates: int) -> None:
        rules, none = self.rules, np.zeros(0, dtype=np.int64)
        costs = costs or Costs((), np.zeros(0), 0, np.zeros(self.n_terms + 1, dtype=np.int64), none)
        user, needs = np.repeat(np.arange(self.n_terms), np.diff(costs.starts)), costs.needs
        # A child's parents have paid for all that it reads.
        user, needs = user[user < n_candidates], needs[user < n_candidates]
        is_column = np.arange(len(costs.prices)) < costs.n_columns
        users = np.bincount(needs[is_free[user]], minlength=len(costs.prices))
        offered = (users > 0) & (costs.prices > 0)
        # Where only groups have a price, the cheapest of those is the unit.
        unit = costs.prices[offered & is_column if (offered & is_column).any() else offered].min(initial=math.inf)
        unpaid = offered & ~np.isin(np.arange(len(offered)), needs[np.isin(user, self.forced)])
        rules.item_cost = costs.prices * unpaid
        rules.item_excess = (costs.prices / unit - is_column) * unpaid
        own, shared = users[needs] == 1, (users[needs] > 1) & unpaid[needs]
        rules.own_cost = np.bincount(user, rules.item_cost[needs] * own, self.n_terms).astype(float)
        rules.own_excess = np.bincount(user, rules.item_excess[needs] * own, self.n_terms).astype(float)
        rules.item_starts = np.searchsorted(user[shared], np.arange(self.n_terms + 1))
        rules.items = needs[shared]

    def slope(self, cost_weight: float) -> float:
        return cost_weight / 2 * self._log_n

    def changed(self, **rules: object) -> Space:
        other = copy.copy(self)
        other.rules = copy.copy(self.rules)
        for name, value in rules.items():
            setattr(other.rules, name, value)
        return other

    def only(self, terms: Sequence[int]) -> Space:
        """The same prior, given that no other free term is in."""
        free = np.intersect1d(self.rules.free, np.array(terms, dtype=np.int64))
        return self.changed(free=free, n_free=len(free), max_size=min(self.rules.max_size, len(free)))

    def allows(self, model: Model) -> bool:
        """Whether the prior allows a model. Its columns may still be dependent."""
        return self.log_prior(model) > -math.inf

    def log_prior(self, model: Model) -> float:
        """Before costs, and up to a constant."""
        free = np.array([term for term in model if term not in self.forced], dtype=np.int64)
        return _weigh_one(self.rules, free)[0]

    def add(self, model: Model, *terms: int) -> Model:
        """The model with these terms and their parents. It may be too large or too dear to be allowed."""
        return tuple(sorted(_with_relatives(terms, self._parents).union(model)))

    def drop(self, model: Model, term: int) -> Model:
        """The model without this term and its children."""
        leaving = _with_relatives([term], self._children)
        return tuple(kept for kept in model if kept not in leaving)

    def make_room(self, model: Model, term: int, importance: Floats) -> Model | None:
        """The model with the term added, less its least important terms until it is allowed. None if it never is."""
        needed = self.add(self.forced, term)
        model = self.add(needed, *model)
        while not self.allows(model):
            if model == needed:
                return None
            model = self.drop(model, min(set(model) - set(needed), key=importance.__getitem__))
        return model

    def cost_weights(self) -> Floats:
        """A log grid from where costs barely matter to past the published weight of 1."""
        dearest = max(self.slope(1.0) * self.rules.item_excess.max(initial=0.0), 10.0)
        return 10 ** (np.arange(4 * math.floor(math.log10(0.1 / dearest)), 3) / 4)


def _with_relatives(terms: Iterable[int], relatives: Mapping[int, Sequence[int]]) -> set[int]:
    """The terms, their relatives, and theirs in turn."""
    found, waiting = set(), list(terms)
    while waiting:
        if (term := waiting.pop()) not in found:
            found.add(term)
            waiting.extend(relatives.get(term, ()))
    return found
