"""The search behind `rebart order`: a canonical input order, held sentences, long documents."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import ceil, prod

from rebart.data.documents import arrange, permutation
from rebart.files import digest
from rebart.models.beam import Held, Hypothesis, beam_search
from rebart.models.cards import Calibration
from rebart.models.decoding import ScoredOrder
from rebart.models.formats import Source
from rebart.models.inference import predict_orders
from rebart.models.network import ReBart
from rebart.models.settings import UNITS_PER_PASS, Decoding

SHUFFLES = BEAM = 4
VOTERS = {"fast": 1, "beam": 1, "agreement": SHUFFLES, "best": SHUFFLES}  # shuffles, by decoding
SUBSET_SIZE, SUBSET_ROUNDS = 20, 3


@dataclass(frozen=True)
class SearchResult:
    order: list[int]
    confidence: float
    truncated: bool
    source_tokens: int  # summed over the passes, counting one shuffle of each


@dataclass(frozen=True)
class Search:
    """Called with documents, each a list of units (sentences or paragraphs), it orders them."""

    model: ReBart
    decoding: Decoding
    calibration: Calibration | None = None

    def __call__(self, documents: Sequence[Sequence[str]]) -> list[SearchResult]:
        short = iter(self._one_pass([units for units in documents if len(units) <= UNITS_PER_PASS]))
        return [
            next(short) if len(units) <= UNITS_PER_PASS else self._many_passes(units)
            for units in documents
        ]

    def holding(self, units: Sequence[str], held: Held) -> SearchResult:
        """The order of one document, with the `held` units at their positions."""
        if len(units) > UNITS_PER_PASS:
            result = self._many_passes(units)
            order = [unit for unit in result.order if unit not in held]
            for unit in sorted(held, key=held.__getitem__):
                order.insert(held[unit], unit)
            return replace(result, order=order)
        best = self.likeliest(units, BEAM, held)[0]
        return self._result(self.model.format.source(units), best.order, best.probability)

    def likeliest(self, units: Sequence[str], beam: int, held: Held) -> list[Hypothesis]:
        """The orders that a beam of that width finds for a document of one pass."""
        places = canonical_order(units)
        moved = {places.index(unit): position for unit, position in held.items()}
        found = beam_search(self.model, arrange(units, places), VOTERS[self.decoding], beam, moved)
        return [each._replace(order=[places[i] for i in each.order]) for each in found]

    def log_probability(self, units: Sequence[str]) -> float:
        """Of the units standing in the order given, among all their orders."""
        [given] = self.likeliest(units, 1, {unit: unit for unit in range(len(units))})
        return given.log_probability

    def _one_pass(self, documents: Sequence[Sequence[str]]) -> list[SearchResult]:
        canonical = [canonical_order(units) for units in documents]
        sources = list(map(self.model.format.source, map(arrange, documents, canonical)))
        if self.decoding == "fast":
            greedy = zip(canonical, predict_orders(self.model, sources), strict=True)
            orders = [([places[i] for i in order], p) for places, (order, p) in greedy]
        else:
            beam = 1 if self.decoding == "agreement" else BEAM
            best = (self.likeliest(units, beam, {})[0] for units in documents)
            orders = [(each.order, each.probability) for each in best]
        return [self._result(source, *order) for source, order in zip(sources, orders, strict=True)]

    def _result(self, source: Source, order: list[int], probability: float) -> SearchResult:
        confidence = self.calibration(probability, len(order)) if self.calibration else probability
        return SearchResult(order, confidence, source.truncated, len(source.input_ids))

    def _many_passes(self, units: Sequence[str]) -> SearchResult:
        canonical, passes = canonical_order(units), list[SearchResult]()

        def order_subsets(subsets: list[list[str]]) -> list[ScoredOrder]:
            results = self._one_pass(subsets)
            passes.extend(results)
            return [ScoredOrder(result.order, result.confidence) for result in results]

        order, confidence = order_long_document(arrange(units, canonical), order_subsets)
        return SearchResult(
            order=[canonical[place] for place in order],
            confidence=confidence,
            truncated=any(result.truncated for result in passes),
            source_tokens=sum(result.source_tokens for result in passes),
        )


def canonical_order(units: Sequence[str]) -> list[int]:
    """An order that depends on the texts alone, so that the order they came in has no effect."""
    document = digest(sorted(units))
    return sorted(range(len(units)), key=lambda place: digest([document, units[place]]))


def order_long_document(
    units: list[str], order_subsets: Callable[[list[list[str]]], list[ScoredOrder]]
) -> ScoredOrder:
    """Order more units than one pass takes.

    Ordering random subsets gives each unit a rough position. Windows of neighbours are then put in
    order, three times. The probability is the product of the last windows' probabilities.
    """

    def ordered(subsets: list[list[int]]) -> tuple[list[list[int]], float]:
        results = order_subsets([arrange(units, subset) for subset in subsets])
        orders = [[s[i] for i in order] for s, (order, _) in zip(subsets, results, strict=True)]
        return orders, prod(probability for _, probability in results)

    size, count = len(units), ceil(len(units) / SUBSET_SIZE)
    draws = (permutation(size, "subsets", turn) for turn in range(SUBSET_ROUNDS))
    subsets, _ = ordered([draw[i::count] for draw in draws for i in range(count)])
    positions = [0.0] * size
    for subset in subsets:
        for rank, unit in enumerate(subset):
            positions[unit] += (rank + 0.5) / len(subset)
    order, probability = sorted(range(size), key=positions.__getitem__), 1.0
    for offset in (0, SUBSET_SIZE // 2, 0):
        starts = range(-offset, size, SUBSET_SIZE)
        windows, probability = ordered([order[max(0, at) : at + SUBSET_SIZE] for at in starts])
        order = [unit for window in windows for unit in window]
    return ScoredOrder(order, probability)
