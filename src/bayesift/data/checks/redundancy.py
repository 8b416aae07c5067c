"""Design columns that say the same as others. Nothing here grows with the square of a wide table's width."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from bayesift.arrays import Floats, Ints, Model
from bayesift.data.association import batches
from bayesift.data.names import counted, listing
from bayesift.data.study import Terms
from bayesift.data.values.columns import Factor
from bayesift.data.values.sources import is_flat
from bayesift.messages import Message, quote, say

_MOST_SHARERS = 30
"""A factor is compared with so many of those that have a level of the same name, since genotypes all do."""
_DIRECTIONS = 4
_ROWS_PROBED = 64
_SAME = 1e-6
_NARROW = 300
_MOST_NOTES = 10
FORCED_TIER, _NUMBERS_TIER = 0, 1 << 30


def tiers(x: Floats, terms: Terms) -> Ints:
    """By term. Where columns depend on each other, those of earlier tiers stay, as `scores/aliasing.py` explains.

    Factors come first, by their number of columns, so that one that is nested in another loses only what they share.
    A column with two values is a factor. Numbers come last, so that none is fitted beside a factor that determines it.
    """
    widths = np.diff(terms.starts)
    if not (widths > 1).any():
        return np.full(len(widths), _NUMBERS_TIER)
    two_valued = np.concatenate([_has_two_values(x[batch]) for batch in batches(x)])
    return np.where(np.logical_and.reduceat(two_valued, terms.starts[:-1]), widths, _NUMBERS_TIER)


def _has_two_values(x: Floats) -> NDArray[np.bool_]:
    return np.asarray(((x == x.min(axis=1, keepdims=True)) | (x == x.max(axis=1, keepdims=True))).all(axis=1))


def flat_within(x: Floats, stratum: Ints) -> NDArray[np.bool_]:
    """For each column, whether it is constant within every stratum."""
    leader = np.zeros(stratum.max() + 1, dtype=np.int64)
    leader[stratum] = np.arange(len(stratum))
    followers = np.flatnonzero(leader[stratum] != np.arange(len(stratum)))

    def agree(values: Floats, rows: Ints) -> NDArray[np.bool_]:
        own, other = values[:, rows], values[:, leader[stratum[rows]]]
        return np.asarray(is_flat(np.minimum(own, other), np.maximum(own, other)).all(axis=1))

    flat = agree(x, followers[:: 1 + len(followers) // 8])
    for column in np.flatnonzero(flat):
        flat[column] = agree(x[column : column + 1], followers)[0]
    return flat


def _sketch(x: Floats, directions: int) -> Floats:
    """Each column's projections on random directions, which no shift of the column changes."""
    probes = np.random.default_rng(0).random((x.shape[1], directions))
    probes -= probes.mean(axis=0)
    return np.concatenate([(x[batch] - x[batch, :1]) @ probes for batch in batches(x)])


def _unit(x: Floats) -> Floats:
    """Centred columns of length 1, or 0 where constant."""
    x = x - x[:, :1]
    x -= x.mean(axis=1, keepdims=True)
    for norm in (np.inf, 2):
        size = np.linalg.norm(x, norm, axis=1, keepdims=True)
        x /= np.where(size > 0, size, 1)
    return x


def _twins(x: Floats, sketch: Floats) -> list[list[int]]:
    """Groups of columns that are equal up to scale and shift."""
    size = np.abs(sketch).sum(axis=1)
    varying = np.flatnonzero(size)
    keys = np.abs(sketch[varying]) / size[varying, None]
    runs = np.zeros(len(varying), dtype=np.int64)
    for key in keys.T:
        order = np.lexsort((key, runs))
        runs[order] = np.cumsum((np.diff(key[order], prepend=-1) > _SAME) | (np.diff(runs[order], prepend=-1) > 0))
    groups: dict[int, list[int]] = {}
    for k in np.flatnonzero(np.bincount(runs)[runs] > 1).tolist():
        groups.setdefault(runs[k], []).append(int(varying[k]))
    confirmed = []
    for group in groups.values():
        unit = _unit(x[group])
        alike = [
            column for column, cosine in zip(group, unit @ unit[0], strict=True) if 1 - abs(cosine) < _SAME**2 * 10
        ]
        if len(alike) > 1:
            confirmed.append(alike)
    return confirmed


def _dependent_sets(x: Floats, among: Ints) -> list[list[int]]:
    """Sets of columns of which any is a sum of multiples of the others. For narrow tables."""
    few = _unit(x[:, :: max(1, x.shape[1] // (8 * len(among)))][among])
    if np.linalg.eigvalsh(few @ few.T)[0] > _SAME:
        return []
    unit = _unit(x[among])
    gram = unit @ unit.T
    basis: list[int] = []
    inverse = np.zeros_like(gram)
    found = []
    for k in np.flatnonzero(gram.diagonal()).tolist():
        weights = inverse @ gram[k]
        left = gram[k, k] - weights @ gram[k]
        if left < 1e-10:
            found.append([int(among[j]) for j in [*(j for j in basis if abs(weights[j]) > 1e-5), k]])
        else:
            weights[k] = -1
            inverse += np.outer(weights, weights) / left
            basis.append(k)
    return found


def _dummy_runs(x: Floats, sketch: Floats, among: Ints) -> list[list[int]]:
    """Runs of neighbouring 0/1 columns with one 1 in each row. For wide tables."""
    probe = x[:, :_ROWS_PROBED]
    binary = among[((probe == 0) | (probe == 1)).all(axis=1)[among]]
    running = np.cumsum(np.concatenate([[0], sketch[binary, 0]])).round(7).tolist()
    seen: dict[float, int] = {}
    found = []
    for end, total in enumerate(running):
        run = binary[seen.get(total, end) : end]
        if 2 < len(run) <= x.shape[1] and (x[run].sum(axis=0) == 1).all():
            found.append(run.tolist())
        seen[total] = end
    return found


def notes(x: Floats, terms: Terms) -> list[Message]:
    """Notes that name twins, factors that overlap, full sets of dummies and other exact dependences between terms."""
    if not len(terms.names) > 1 or x.shape[1] < 4:
        return []
    owner = terms.owners
    sketch = _sketch(x, _DIRECTIONS)
    twins = _twins(x, sketch)
    among = np.setdiff1d(np.arange(len(x)), [column for group in twins for column in group[1:]])
    narrow = len(among) <= min(_NARROW, x.shape[1] - 2)
    sets = _dependent_sets(x, among) if narrow else _dummy_runs(x, sketch, among)
    groups = []
    for group in twins + sets:
        members = tuple(dict.fromkeys(owner[group].tolist()))
        within_one_term = set(members) <= {members[-1], *terms.parents.get(members[-1], ())}
        if not within_one_term:
            groups.append(members)
    groups = list(dict.fromkeys(groups))
    tier = tiers(x, terms) if groups else np.zeros(0, dtype=np.int64)
    found = [_note(x, terms, members, tier) for members in groups[:_MOST_NOTES]]
    if more := groups[_MOST_NOTES:]:
        others, first = counted(len(more), "more group"), quote(terms.names[more[0][0]])
        found.append(say("Likewise for {groups}, from {first} on.", groups=others, first=first))
    return found


def _aliased(x: Floats, terms: Terms, members: Sequence[int]) -> list[int]:
    """The columns of these terms that earlier ones determine."""
    columns = np.concatenate([np.arange(terms.starts[term], terms.starts[term + 1]) for term in members])
    return [dependent[-1] for dependent in _dependent_sets(x, columns)]


def _determine(x: Floats, terms: Terms, others: Sequence[int], term: int) -> bool:
    """Whether the others leave nothing of the term."""
    return set(_aliased(x, terms, [*others, term])) >= set(range(terms.starts[term], terms.starts[term + 1]))


def _note(x: Floats, terms: Terms, members: Model, tier: Ints) -> Message:
    names, first = listing(terms.names[term] for term in members), members[0]
    if all(_determine(x, terms, [first], term) and _determine(x, terms, [term], first) for term in members[1:]):
        return say(
            "{terms} carry the same information, up to scale and shift. No model holds two of them, "
            "so they share their probability. The full model keeps only the first.",
            terms=names,
        )
    priority = {term: (term not in terms.forced, tier[term]) for term in members}
    ordered = sorted(members, key=lambda term: (priority[term], term))
    for term in reversed(ordered):
        if _determine(x, terms, [t for t in ordered if t != term and priority[t] <= priority[term]], term):
            return _dependence_note(x[np.isin(terms.owners, members)], names, len(members), terms.names[term])
    left_out = listing(terms.columns[column] for column in _aliased(x, terms, ordered))
    if _determine(x, terms, ordered[1:], ordered[0]):
        return say(
            "{fine} is nested in {coarse}. A model may hold both, and then leaves out {left_out}. Its levels are"
            " then compared within their own group. Such a model fits just as well without {coarse}, so there the data"
            " say nothing for or against that term.",
            fine=listing(terms.names[term] for term in ordered[1:]),
            coarse=quote(terms.names[ordered[0]]),
            left_out=left_out,
        )
    return say(
        "{terms} overlap, as factors that share a level do. A model may hold them together, and then leaves out"
        " {left_out}, as if that were the reference level. What they share has its effect under {first} alone.",
        terms=names,
        left_out=left_out,
        first=quote(terms.names[ordered[0]]),
    )


def with_own_references(factors: Mapping[str, Factor]) -> dict[str, Factor]:
    """The factors whose reference level another has too, on the same rows, with that level moved to the end.

    Such a level, as "no surgery" is, is left out of a model that holds both. Were it the reference, the other levels'
    coefficients would mean one thing there and another elsewhere, and their average nothing.
    """
    holders: dict[str, list[Factor]] = {}
    for factor in factors.values():
        for level in factor.levels if len(factor.levels) > 2 else ():
            holders.setdefault(level, []).append(factor)

    def shares_reference(factor: Factor, other: Factor) -> bool:
        is_known, own = (factor.codes >= 0) & (other.codes >= 0), other.levels.index(factor.levels[0])
        is_same = np.array_equal((factor.codes == 0)[is_known], (other.codes == own)[is_known])
        return other is not factor and is_same and bool((factor.codes[is_known] == 0).any())

    return {
        name: Factor(
            factor.by_row(np.roll(np.arange(len(factor.levels)), 1), -1), (*factor.levels[1:], factor.levels[0])
        )
        for name, factor in factors.items()
        if len(factor.levels) > 2
        and any(shares_reference(factor, other) for other in holders[factor.levels[0]][:_MOST_SHARERS])
    }


def _dependence_note(block: Floats, names: str, n_terms: int, redundant: str) -> Message:
    if len(block) == n_terms and np.isin(block, (0, 1)).all() and (block.sum(axis=0) == 1).all():
        return say(
            "{terms} are a full set of dummies, so no model holds them all, and the full model leaves out the last. "
            "To have them enter together, give them as one column of labels.",
            terms=names,
        )
    return say(
        "{terms} are linearly dependent, so no model holds them all. The full model leaves out {redundant}.",
        terms=names,
        redundant=quote(redundant),
    )
