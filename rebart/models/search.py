"""The search behind `rebart order`: a canonical input order, held sentences, long documents."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil, prod

from rebart.data.documents import Hold, Query, arrange, permutation
from rebart.files import digest
from rebart.models.beam import Beam, beam_search
from rebart.models.cards import Calibration
from rebart.models.decoding import ScoredOrder
from rebart.models.formats import Source
from rebart.models.inference import predict_orders
from rebart.models.network import ReBart
from rebart.models.reranking import rerank_by_text
from rebart.models.settings import UNITS_PER_PASS, Decoding

SHUFFLES = 4  # that vote under `best`, and under `agreement`, which is otherwise greedy
BEAM_WIDTH = 4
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

    def __call__(
        self, documents: Sequence[Sequence[str]], holds: Sequence[Hold] | None = None
    ) -> list[SearchResult]:
        holds = holds or [{}] * len(documents)
        queries = [Query(units, hold) for units, hold in zip(documents, holds, strict=True)]
        short = iter(self._one_pass([q for q in queries if len(q.sentences) <= UNITS_PER_PASS]))
        return [
            next(short) if len(units) <= UNITS_PER_PASS else self._many_passes(units, hold)
            for units, hold in queries
        ]

    def likeliest(self, queries: Sequence[Query], width: int) -> list[Beam]:
        """The orders that a beam of that width finds for documents of up to `UNITS_PER_PASS`."""
        canonical = [canonical_order(query.sentences) for query in queries]
        sorted_queries = [
            Query(arrange(units, places), {places.index(unit): at for unit, at in hold.items()})
            for (units, hold), places in zip(queries, canonical, strict=True)
        ]
        # `best` asks for a second opinion: the text's if the model has learned it, or else a vote.
        if self.decoding == "best" and self.model.recipe.has_text_target:
            beams = beam_search(self.model, sorted_queries, width, rerank=rerank_by_text)
        else:
            shuffles = SHUFFLES if self.decoding in ("agreement", "best") else 1
            beams = beam_search(self.model, sorted_queries, width, shuffles)
        return [
            [each._replace(order=[places[i] for i in each.order]) for each in hypotheses]
            for places, hypotheses in zip(canonical, beams, strict=True)
        ]

    def log_probabilities(self, documents: Sequence[Sequence[str]]) -> list[float]:
        """Of each document's units standing in the order given, by the numbers alone."""
        queries = [Query(units, {i: i for i in range(len(units))}) for units in documents]
        return [given.log_probability for [given] in self.likeliest(queries, width=1)]

    def _one_pass(self, queries: Sequence[Query]) -> list[SearchResult]:
        canonical = [canonical_order(query.sentences) for query in queries]
        sources = [
            self.model.format.source(arrange(query.sentences, places))
            for query, places in zip(queries, canonical, strict=True)
        ]
        widths, found = list(map(self._beam_width, queries)), dict[int, ScoredOrder]()
        for width in set(widths):
            rows = [row for row in range(len(queries)) if widths[row] == width]
            if width:
                beams = self.likeliest([queries[row] for row in rows], width)
                for row, [first, *_] in zip(rows, beams, strict=True):
                    found[row] = ScoredOrder(first.order, first.probability)
            else:
                greedy = predict_orders(self.model, [sources[row] for row in rows])
                for row, (order, probability) in zip(rows, greedy, strict=True):
                    found[row] = ScoredOrder([canonical[row][i] for i in order], probability)
        return [self._result(source, *found[row]) for row, source in enumerate(sources)]

    def _beam_width(self, query: Query) -> int | None:
        """None is `constrained_decode`: the fastest, but blind to holds and repeated sentences."""
        if query.hold or self.decoding in ("beam", "best"):
            return BEAM_WIDTH
        has_repeats = len(set(query.sentences)) < len(query.sentences)
        return 1 if has_repeats or self.decoding == "agreement" else None

    def _result(self, source: Source, order: list[int], probability: float) -> SearchResult:
        confidence = self.calibration(probability, len(order)) if self.calibration else probability
        return SearchResult(order, confidence, source.truncated, len(source.input_ids))

    def _many_passes(self, units: Sequence[str], hold: Hold) -> SearchResult:
        canonical, passes = canonical_order(units), list[SearchResult]()

        def order_subsets(subsets: list[list[str]]) -> list[ScoredOrder]:
            results = self._one_pass([Query(subset, {}) for subset in subsets])
            passes.extend(results)
            return [ScoredOrder(result.order, result.confidence) for result in results]

        order, confidence = order_long_document(arrange(units, canonical), order_subsets)
        order = [canonical[place] for place in order if canonical[place] not in hold]
        for unit in sorted(hold, key=hold.__getitem__):
            order.insert(hold[unit], unit)
        return SearchResult(
            order=order,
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
    for offset in (0, SUBSET_SIZE // 2, 0):  # shifted once, so that units can cross their borders
        starts = range(-offset, size, SUBSET_SIZE)
        windows, probability = ordered([order[max(0, at) : at + SUBSET_SIZE] for at in starts])
        order = [unit for window in windows for unit in window]
    return ScoredOrder(order, probability)
