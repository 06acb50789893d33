"""The search behind `rebart order`: a canonical input order, and the decoding for each quality."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from rebart.documents import arrange
from rebart.files import digest
from rebart.method.decoding import ScoredOrder, constrained_decode
from rebart.ordering.beam_search import Beam, beam_search
from rebart.ordering.folders import Calibration
from rebart.ordering.long_documents import Subsets, order_long_documents
from rebart.ordering.queries import Decoding, Hold, Query
from rebart.ordering.reranking import rerank_by_text
from rebart.runtime.batched_decoding import in_batches
from rebart.runtime.model import Model

SHUFFLES = 4  # of the input, averaged over under `agreement`, and `best` without a text target
BEAM_WIDTH = 4


@dataclass(frozen=True)
class Search:
    """Orders documents, each a list of units: sentences or paragraphs."""

    model: Model
    decoding: Decoding
    calibration: Calibration | None = None
    subsets: Subsets = field(default_factory=Subsets)

    def __call__(self, queries: Sequence[Query]) -> list[ScoredOrder]:
        """Each document's order, with a calibrated probability if there is a calibration."""
        is_long = [len(query.sentences) > self.subsets.above for query in queries]
        return _by_group(queries, is_long, self._order)

    def likeliest(self, queries: Sequence[Query], width: int) -> list[Beam]:
        """Each document's likeliest orders, up to `width` of them. It must fit one pass."""
        # `best` asks for a second opinion: the text's if it was learned, or else other shuffles'.
        if self.decoding == "best" and self.model.recipe.has_text_target:
            beams = beam_search(self.model, _canonical(queries), width, rerank=rerank_by_text)
        else:
            shuffles = SHUFFLES if self.decoding in ("agreement", "best") else 1
            beams = beam_search(self.model, _canonical(queries), width, shuffles)
        return [
            [_as_given(query, each) for each in beam]
            for query, beam in zip(queries, beams, strict=True)
        ]

    def log_probabilities(self, documents: Sequence[Sequence[str]]) -> list[float]:
        """The log-probability of each document's given order, which holding every unit forces."""
        queries = [Query(units, {i: i for i in range(len(units))}) for units in documents]
        return [given.log_probability for [given] in self.likeliest(queries, width=1)]

    def _order(self, queries: list[Query], are_long: bool) -> list[ScoredOrder]:
        if are_long:
            found = order_long_documents(_canonical(queries), self._one_pass, self.subsets)
            return list(map(_as_given, queries, found))
        return self._one_pass(queries)

    def _one_pass(self, queries: list[Query]) -> list[ScoredOrder]:
        found = _by_group(queries, list(map(self._beam_width, queries)), self._decode)
        if not (calibrate := self.calibration):
            return found
        return [replace(o, probability=calibrate(o.probability, len(o.order))) for o in found]

    def _decode(self, queries: list[Query], width: int | None) -> list[ScoredOrder]:
        if width:
            return [beam[0] for beam in self.likeliest(queries, width)]
        sources = [self.model.format.source(query.sentences) for query in _canonical(queries)]
        return list(map(_as_given, queries, in_batches(constrained_decode, self.model, sources)))

    def _beam_width(self, query: Query) -> int | None:
        """The beam's width, or None for `constrained_decode`, which knows no holds or repeats."""
        if query.hold or self.decoding in ("beam", "best"):
            return BEAM_WIDTH
        has_repeats = len(set(query.sentences)) < len(query.sentences)
        return 1 if has_repeats or self.decoding == "agreement" else None


def canonical_order(units: Sequence[str], hold: Hold | None = None) -> list[int]:
    """An order that depends on the texts alone, so that the order they came in has no effect.

    Copies of one text are told apart by the positions at which they are held.
    """
    document, held = digest(sorted(units)), hold or {}
    return sorted(range(len(units)), key=lambda i: (digest([document, units[i]]), held.get(i, -1)))


def _canonical(queries: Sequence[Query]) -> list[Query]:
    orders = (canonical_order(*query) for query in queries)
    return [
        Query(arrange(sentences, order), {order.index(unit): at for unit, at in hold.items()})
        for (sentences, hold), order in zip(queries, orders, strict=True)
    ]


def _as_given(query: Query, found: ScoredOrder) -> ScoredOrder:
    """An order of the canonical input, in the places of the query's."""
    return replace(found, order=arrange(canonical_order(*query), found.order))


def _by_group(
    queries: Sequence[Query], keys: list[Any], work: Callable[[list[Query], Any], list[ScoredOrder]]
) -> list[ScoredOrder]:
    """Call `work` on the queries of each key. The results are in the order of `queries`."""
    found = {
        key: iter(work([q for q, own in zip(queries, keys, strict=True) if own == key], key))
        for key in set(keys)
    }
    return [next(found[key]) for key in keys]
