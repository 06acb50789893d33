"""Ordering more units than one pass takes, from the orders of overlapping subsets."""

from collections.abc import Callable
from math import ceil, prod

from rebart.data.documents import arrange, permutation

SUBSET = 20
ROUNDS = 3
# Orders each list of units, and says how probable each order is.
OrderEach = Callable[[list[list[str]]], list[tuple[list[int], float]]]


def order_in_subsets(units: list[str], order_each: OrderEach) -> tuple[list[int], float]:
    """Random subsets give each unit a rough place. Windows of neighbours are then put in order."""
    size, count = len(units), ceil(len(units) / SUBSET)

    def ordered(subsets: list[list[int]]) -> tuple[list[list[int]], float]:
        found = order_each([arrange(units, subset) for subset in subsets])
        orders = [[s[i] for i in order] for s, (order, _) in zip(subsets, found, strict=True)]
        return orders, prod(probability for _, probability in found)

    draws = (permutation(size, "subsets", turn) for turn in range(ROUNDS))
    places = [0.0] * size
    for subset in ordered([draw[i::count] for draw in draws for i in range(count)])[0]:
        for rank, unit in enumerate(subset):
            places[unit] += (rank + 0.5) / len(subset)
    order, probability = sorted(range(size), key=places.__getitem__), 1.0
    for offset in (0, SUBSET // 2, 0):
        starts = range(-offset, size, SUBSET)
        windows, probability = ordered([order[max(0, at) : at + SUBSET] for at in starts])
        order = [unit for window in windows for unit in window]
    return order, probability
