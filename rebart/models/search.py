"""The search behind `rebart order`: a canonical input order, and the decoding for each quality."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

from rebart.data.documents import Hold, Query, arrange
from rebart.files import digest
from rebart.models.beam import Beam, beam_search
from rebart.models.cards import Calibration
from rebart.models.decoding import ScoredOrder
from rebart.models.formats import Source
from rebart.models.inference import predict_orders
from rebart.models.long_documents import Subsets, order_long_documents
from rebart.models.network import ReBart
from rebart.models.reranking import rerank_by_text
from rebart.models.settings import Decoding

SHUFFLES = 4  # of the input, averaged over under `agreement`, and `best` without a text target
BEAM_WIDTH = 4


@dataclass(frozen=True)
class SearchResult:
    order: list[int]
    confidence: float
    truncated: bool
    source_tokens: int  # summed over the passes, counting one shuffle of each
    in_subsets: bool = False


@dataclass(frozen=True)
class Search:
    """Called with documents, each a list of units (sentences or paragraphs), it orders them."""

    model: ReBart
    decoding: Decoding
    calibration: Calibration | None = None
    subsets: Subsets = field(default_factory=Subsets)

    def __call__(
        self, documents: Sequence[Sequence[str]], holds: Sequence[Hold] | None = None
    ) -> list[SearchResult]:
        holds = holds or [{}] * len(documents)
        queries = [Query(units, hold) for units, hold in zip(documents, holds, strict=True)]
        short = iter(self._one_pass([query for query in queries if not self._is_long(query)]))
        long = iter(self._many_passes([query for query in queries if self._is_long(query)]))
        return [next(long if self._is_long(query) else short) for query in queries]

    def likeliest(self, queries: Sequence[Query], width: int) -> list[Beam]:
        """Each document's likeliest orders, up to `width` of them. It must fit one pass."""
        canonical = [canonical_order(*query) for query in queries]
        sorted_queries = list(map(_rearranged, queries, canonical))
        # `best` asks for a second opinion: the text's if it was learned, or else other shuffles'.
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
        """The log-probability of each document's given order, which holding every unit forces."""
        queries = [Query(units, {i: i for i in range(len(units))}) for units in documents]
        return [given.log_probability for [given] in self.likeliest(queries, width=1)]

    def _is_long(self, query: Query) -> bool:
        return len(query.sentences) > self.subsets.above

    def _one_pass(self, queries: Sequence[Query]) -> list[SearchResult]:
        canonical = [canonical_order(query.sentences) for query in queries]
        sources = [
            self.model.format.source(arrange(query.sentences, places))
            for query, places in zip(queries, canonical, strict=True)
        ]
        widths = list(map(self._beam_width, queries))
        found: dict[int, ScoredOrder] = {}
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
        """The beam's width, or None for `constrained_decode`, which knows no holds or repeats."""
        if query.hold or self.decoding in ("beam", "best"):
            return BEAM_WIDTH
        has_repeats = len(set(query.sentences)) < len(query.sentences)
        return 1 if has_repeats or self.decoding == "agreement" else None

    def _result(self, source: Source, order: list[int], probability: float) -> SearchResult:
        confidence = self.calibration(probability, len(order)) if self.calibration else probability
        return SearchResult(order, confidence, source.truncated, len(source.input_ids))

    def _many_passes(self, queries: Sequence[Query]) -> list[SearchResult]:
        canonical = [canonical_order(*query) for query in queries]
        passes = [list[SearchResult]() for _ in queries]

        def order_subsets(subsets: list[list[Query]]) -> list[list[ScoredOrder]]:
            results = iter(self._one_pass(list(chain(*subsets))))
            by_document = [list(islice(results, len(each))) for each in subsets]
            for earlier, latest in zip(passes, by_document, strict=True):
                earlier.extend(latest)
            return [[ScoredOrder(r.order, r.confidence) for r in each] for each in by_document]

        documents = list(map(_rearranged, queries, canonical))
        found = order_long_documents(documents, order_subsets, self.subsets)
        return [
            SearchResult(
                order=arrange(canonical[row], order),
                confidence=confidence,
                truncated=any(result.truncated for result in passes[row]),
                source_tokens=sum(result.source_tokens for result in passes[row]),
                in_subsets=True,
            )
            for row, (order, confidence) in enumerate(found)
        ]


def canonical_order(units: Sequence[str], hold: Hold | None = None) -> list[int]:
    """An order that depends on the texts alone, so that the order they came in has no effect.

    Copies of one text are told apart by the positions at which they are held.
    """
    document, held = digest(sorted(units)), hold or {}
    return sorted(range(len(units)), key=lambda i: (digest([document, units[i]]), held.get(i, -1)))


def _rearranged(query: Query, order: list[int]) -> Query:
    hold = {order.index(unit): position for unit, position in query.hold.items()}
    return Query(arrange(query.sentences, order), hold)
