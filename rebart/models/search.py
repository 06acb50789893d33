"""The search behind `rebart order`: a canonical input order, beam search, and long documents."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil, prod

import torch

from rebart.data.documents import arrange, permutation
from rebart.files import digest
from rebart.models.cards import Calibration
from rebart.models.decoding import ScoredOrder
from rebart.models.inference import predict_orders
from rebart.models.network import ReBart
from rebart.models.settings import UNITS_PER_PASS, Decoding

SHUFFLES = BEAM = 4
SEARCHES = {"beam": (1, BEAM), "agreement": (SHUFFLES, 1), "best": (SHUFFLES, BEAM)}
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

    def _one_pass(self, documents: Sequence[Sequence[str]]) -> list[SearchResult]:
        canonical = [canonical_order(units) for units in documents]
        inputs = list(map(arrange, documents, canonical))
        sources = [self.model.format.source(units) for units in inputs]
        if self.decoding == "fast":
            orders = predict_orders(self.model, sources)
        else:
            orders = [beam_search(self.model, units, *SEARCHES[self.decoding]) for units in inputs]
        calibrate = self.calibration or (lambda probability, _: probability)
        return [
            SearchResult(
                order=[places[i] for i in order],
                confidence=calibrate(probability, len(places)),
                truncated=source.truncated,
                source_tokens=len(source.input_ids),
            )
            for places, source, (order, probability) in zip(canonical, sources, orders, strict=True)
        ]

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


@torch.no_grad()
def beam_search(model: ReBart, sentences: Sequence[str], shuffles: int, beam: int) -> ScoredOrder:
    """Constrained beam search, in which several shuffles of the input vote at each step.

    A sentence's score is the mean of its log-probabilities under the shuffles, of which the first
    is the input as given.
    """
    size, device = len(sentences), model.hardware.device
    views = [list(range(size))]
    views += [permutation(size, "view", view, list(sentences)) for view in range(1, shuffles)]
    sources = [model.format.source(arrange(sentences, view)) for view in views]
    tokens = [
        [source.number_ids[view.index(sentence)] for sentence in range(size)]
        for source, view in zip(sources, views, strict=True)
    ]
    number_ids = torch.tensor(tokens, device=device)  # (shuffle, sentence)
    encoded, each_shuffle = model.eval().encode(sources), torch.arange(shuffles, device=device)
    ids, cache = torch.tensor([model.format.decoder_prefix] * shuffles, device=device), None
    paths = torch.zeros(1, 0, dtype=torch.long, device=device)  # (beam, step)
    totals = torch.zeros(1, device=device)  # (beam,) log-probabilities
    used = torch.zeros(1, size, dtype=torch.bool, device=device)  # (beam, sentence)
    for step in range(size - 1):
        width = len(paths)
        rows = each_shuffle.repeat(width)  # (beam × shuffle,)
        hidden, cache = model.decode(ids, encoded.select(rows), cache)
        logits = model.candidate_logits(hidden[:, -1], number_ids[rows])
        # Averaging logits equals averaging log-probabilities, up to a constant.
        scores = logits.view(width, shuffles, size).mean(dim=1).masked_fill(used, -torch.inf)
        extended = totals[:, None] + scores.log_softmax(dim=1)  # (beam, sentence)
        totals, best = extended.flatten().topk(min(beam, width * (size - step)))
        parents, chosen = best // size, best % size
        paths = torch.cat([paths[parents], chosen[:, None]], dim=1)
        used = used[parents].scatter(1, chosen[:, None], True)
        cache.reorder_cache((parents[:, None] * shuffles + each_shuffle).flatten())
        ids = number_ids[:, chosen].T.reshape(-1, 1)  # (beam × shuffle, 1)
    last = int(used[0].int().argmin())
    return ScoredOrder([*paths[0].tolist(), last], float(totals[0].exp()))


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
