"""Ordering long documents from the orders of their subsets.

Ordering random subsets gives each unit a rough position. Windows of neighbours are then put in
order, in several sweeps. Held units take part in both, and the others are ordered around them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import ceil, prod

from rebart.documents import arrange, permutation
from rebart.method.decoding import ScoredOrder
from rebart.method.formats import Source
from rebart.ordering.queries import SUBSETS_ABOVE, Hold, Query

Subset = list[int]  # indices of a document's units
MOST_ANCHORS = 5  # held units that join every random subset


@dataclass(frozen=True)
class Subsets:
    """How a long document is divided. `benchmarks/long_documents.py` compares other settings."""

    above: int = SUBSETS_ABOVE  # a document of more units than this is ordered in subsets
    size: int = 20  # the most units in a window, or in a subset besides its anchors
    rounds: int = 3  # each unit is in so many random subsets
    sweeps: int = 3

    def random(self, units: int, hold: Hold) -> list[Subset]:
        count = ceil(units / self.size)
        draws = (permutation(units, "subsets", turn) for turn in range(self.rounds))
        return [_anchored(draw[i::count], units, hold) for draw in draws for i in range(count)]

    def windows(self, order: list[int], sweep: int) -> list[Subset]:
        """Every second sweep is shifted, so that units can cross the windows' borders."""
        shift = self.size // 2 if sweep % 2 else 0
        starts = range(-shift, len(order), self.size)
        return [order[max(0, start) : start + self.size] for start in starts]


def order_long_documents(
    documents: Sequence[Query],
    order_in_one_pass: Callable[[list[Query]], list[ScoredOrder]],
    settings: Subsets,
) -> list[ScoredOrder]:
    """Each document's order. Its probability is the product of those of its last windows."""
    read: list[list[Source]] = [[] for _ in documents]

    def in_order(subsets: list[list[Subset]]) -> list[list[ScoredOrder]]:
        """Takes and returns a list for each document."""
        jobs = [(row, subset) for row, its_subsets in enumerate(subsets) for subset in its_subsets]
        orders = order_in_one_pass([_query(documents[row], subset) for row, subset in jobs])
        found: list[list[ScoredOrder]] = [[] for _ in documents]
        for (row, subset), scored in zip(jobs, orders, strict=True):
            found[row].append(replace(scored, order=arrange(subset, scored.order)))
            read[row] += scored.sources
        return found

    found = in_order([settings.random(len(units), hold) for units, hold in documents])
    orders = [
        _with_held(_by_mean_position(subsets), document.hold)
        for subsets, document in zip(found, documents, strict=True)
    ]
    for sweep in range(settings.sweeps):
        found = in_order([settings.windows(order, sweep) for order in orders])
        orders = [[unit for window in windows for unit in window.order] for windows in found]
    return [
        ScoredOrder(
            order,
            prod(window.probability for window in windows),
            sum(window.log_probability for window in windows),
            tuple(sources),
        )
        for order, windows, sources in zip(orders, found, read, strict=True)
    ]


def _anchored(drawn: Subset, units: int, hold: Hold) -> Subset:
    """`drawn` with a few held units, each after the same share of free ones as in the whole."""
    if not hold:
        return drawn
    held = sorted(hold, key=hold.__getitem__)
    share = sum(unit not in hold for unit in drawn) / max(1, units - len(hold))
    free_before = {unit: round(share * (hold[unit] - i)) for i, unit in enumerate(held)}
    anchors = held[:: ceil(len(held) / MOST_ANCHORS)]
    positions = {unit: free_before[unit] + i for i, unit in enumerate(anchors)}
    return _with_held([unit for unit in drawn if unit not in hold], positions)


def _with_held(order: list[int], hold: Hold) -> list[int]:
    """The free units of `order`, around the held ones at their positions."""
    result = [unit for unit in order if unit not in hold]
    for unit in sorted(hold, key=hold.__getitem__):
        result.insert(hold[unit], unit)
    return result


def _query(document: Query, subset: Subset) -> Query:
    """The document's held units stay where they stand in `subset`."""
    hold = {place: place for place, unit in enumerate(subset) if unit in document.hold}
    return Query(arrange(document.sentences, subset), hold)


def _by_mean_position(subsets: list[ScoredOrder]) -> list[int]:
    """Every free unit is in as many subsets as any other, so sums rank as means do."""
    positions: dict[int, float] = {}
    for order in (subset.order for subset in subsets):
        for rank, unit in enumerate(order):
            positions[unit] = positions.get(unit, 0.0) + (rank + 0.5) / len(order)
    return sorted(sorted(positions), key=positions.__getitem__)
