"""Ordering long documents from the orders of their subsets.

Ordering random subsets gives each unit a rough position. Windows of neighbours are then put in
order, in several sweeps.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil, prod

from rebart.data.documents import arrange, permutation
from rebart.models.decoding import ScoredOrder
from rebart.models.settings import SUBSETS_ABOVE

Subset = list[int]  # indices of a document's units
# Takes texts[document][subset][unit], and returns orders[document][subset].
OrderSubsets = Callable[[list[list[list[str]]]], list[list[ScoredOrder]]]


@dataclass(frozen=True)
class Subsets:
    """How a long document is divided. `benchmarks/long_documents.py` compares other settings."""

    above: int = SUBSETS_ABOVE  # a document of more units than this is ordered in subsets
    size: int = 20  # the most units in a subset or a window
    rounds: int = 3  # each unit is in so many random subsets
    sweeps: int = 3

    def random(self, units: int) -> list[Subset]:
        count = ceil(units / self.size)
        draws = (permutation(units, "subsets", turn) for turn in range(self.rounds))
        return [draw[i::count] for draw in draws for i in range(count)]

    def windows(self, order: list[int], sweep: int) -> list[Subset]:
        """Every second sweep is shifted, so that units can cross the windows' borders."""
        shift = self.size // 2 if sweep % 2 else 0
        starts = range(-shift, len(order), self.size)
        return [order[max(0, start) : start + self.size] for start in starts]


def order_long_documents(
    documents: Sequence[list[str]], order_subsets: OrderSubsets, settings: Subsets
) -> list[ScoredOrder]:
    """Each document's order. Its probability is the product of those of its last windows."""

    def in_order(subsets: list[list[Subset]]) -> list[list[ScoredOrder]]:
        texts = [
            [arrange(units, subset) for subset in its_subsets]
            for units, its_subsets in zip(documents, subsets, strict=True)
        ]
        return [
            list(map(_as_units, its_subsets, its_orders))
            for its_subsets, its_orders in zip(subsets, order_subsets(texts), strict=True)
        ]

    found = in_order([settings.random(len(units)) for units in documents])
    orders = list(map(_by_mean_position, found))
    for sweep in range(settings.sweeps):
        found = in_order([settings.windows(order, sweep) for order in orders])
        orders = [[unit for window in windows for unit in window.order] for windows in found]
    return [
        ScoredOrder(order, prod(window.probability for window in windows))
        for order, windows in zip(orders, found, strict=True)
    ]


def _as_units(subset: Subset, scored: ScoredOrder) -> ScoredOrder:
    return scored._replace(order=arrange(subset, scored.order))


def _by_mean_position(subsets: list[ScoredOrder]) -> list[int]:
    """Every unit is in as many subsets as any other, so sums rank as means do."""
    positions: dict[int, float] = {}
    for order, _ in subsets:
        for rank, unit in enumerate(order):
            positions[unit] = positions.get(unit, 0.0) + (rank + 0.5) / len(order)
    return sorted(sorted(positions), key=positions.__getitem__)
