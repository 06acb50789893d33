"""The best order of fragments, where `scores[a, b]` is the score of `a` coming before `b`."""

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]
EXACT_UP_TO = 10
BEAM = 32


def by_all_pairs(scores: Matrix) -> list[int]:
    """The best sum over all pairs, exactly so where a score is f(a) + g(b)."""
    return [int(place) for place in np.argsort((scores.T - scores).sum(axis=1), kind="stable")]


def by_neighbours(scores: Matrix) -> list[int]:
    """The best sum over adjacent pairs: exact for few fragments, and a beam search for more.

    Of the prefixes with the same fragments and the same last one, only the best is kept. They are
    ranked as if the rest followed in the order of `by_all_pairs`, so the result is never worse.
    """
    size, ranking = len(scores), np.array(by_all_pairs(scores))
    padded = np.pad(scores[np.ix_(ranking, ranking)], (0, 1))  # the extra index means "none"
    as_member, as_last = np.random.RandomState(0).randint(2**64, size=(2, size), dtype=np.uint64)
    paths, totals, sets = np.full((1, 1), size), np.zeros(1), np.zeros(1, dtype=np.uint64)
    left = np.ones((1, size), dtype=bool)
    for _ in range(size):
        rows, places = left.nonzero()
        reached = totals[rows] + padded[paths[rows, -1], places]
        ranked = np.argsort(-(reached + _rest(padded, left)[left]), kind="stable")
        _, firsts = np.unique((sets[rows] + as_last[places])[ranked], return_index=True)
        kept = ranked[np.sort(firsts)[: None if size <= EXACT_UP_TO else BEAM]]
        rows, places, totals = rows[kept], places[kept], reached[kept]
        paths, sets = np.column_stack([paths[rows], places]), sets[rows] + as_member[places]
        left = left[rows] & (np.arange(size) != places[:, None])
    return [int(place) for place in ranking[paths[0, 1:]]]


def _rest(padded: Matrix, left: NDArray[np.bool_]) -> Matrix:
    """For each prefix and next fragment, the score of following it with the rest in order."""
    size = left.shape[1]
    own = np.arange(size)
    from_here = np.minimum.accumulate(np.where(left, own, size)[:, ::-1], axis=1)[:, ::-1]
    up_to_here = np.maximum.accumulate(np.where(left, own, -1), axis=1)
    none = np.full((len(left), 1), size)
    after, before = np.hstack([from_here[:, 1:], none]), np.hstack([none, up_to_here[:, :-1]])
    links = padded[own, after]
    chain = (links * left).sum(axis=1, keepdims=True)
    head = np.where(own == from_here[:, :1], after, from_here[:, :1])
    worth: Matrix = chain - links - padded[before, own] + padded[before, after] + padded[own, head]
    return worth
