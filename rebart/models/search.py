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

SHUFFLES = 4  # that vote under `best`, and under `agreement`, which is otherwise greedy
BEAM_WIDTH = 4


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

    def _is_long(self, query: Query) -> bool:
        return len(query.sentences) > self.subsets.above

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

    def _many_passes(self, queries: Sequence[Query]) -> list[SearchResult]:
        canonical = [canonical_order(units) for units, _ in queries]
        passes = [list[SearchResult]() for _ in queries]

        def order_subsets(subsets: list[list[list[str]]]) -> list[list[ScoredOrder]]:
            results = iter(self._one_pass([Query(subset, {}) for subset in chain(*subsets)]))
            by_document = [list(islice(results, len(each))) for each in subsets]
            for earlier, latest in zip(passes, by_document, strict=True):
                earlier += latest
            return [[ScoredOrder(r.order, r.confidence) for r in each] for each in by_document]

        documents = list(map(arrange, (units for units, _ in queries), canonical))
        found = order_long_documents(documents, order_subsets, self.subsets)
        return [
            SearchResult(
                order=_with_holds([canonical[row][place] for place in order], queries[row].hold),
                confidence=confidence,
                truncated=any(result.truncated for result in passes[row]),
                source_tokens=sum(result.source_tokens for result in passes[row]),
            )
            for row, (order, confidence) in enumerate(found)
        ]


def canonical_order(units: Sequence[str]) -> list[int]:
    """An order that depends on the texts alone, so that the order they came in has no effect."""
    document = digest(sorted(units))
    return sorted(range(len(units)), key=lambda place: digest([document, units[place]]))


def _with_holds(order: list[int], hold: Hold) -> list[int]:
    """`order`, with the held units moved to their positions."""
    moved = [unit for unit in order if unit not in hold]
    for unit in sorted(hold, key=hold.__getitem__):
        moved.insert(hold[unit], unit)
    return moved
