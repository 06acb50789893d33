"""Beam search over orders: the likeliest few, some with sentences held at given places."""

from collections.abc import Callable, Sequence
from math import exp
from typing import NamedTuple

import torch
from torch import Tensor

from rebart.documents import arrange, permutation
from rebart.method.decoding import ScoredOrder
from rebart.method.formats import Source
from rebart.method.network import Encoded
from rebart.ordering.queries import Query
from rebart.runtime.batched_decoding import encode_in_parts, map_batches
from rebart.runtime.model import Model

Beam = list[ScoredOrder]  # the likeliest first; each gives another text


def beam_search(
    model: Model,
    queries: Sequence[Query],
    width: int,
    shuffles: int = 1,
    rerank: Callable[[Model, Encoded, list[Beam]], list[Beam]] | None = None,
) -> list[Beam]:
    """Up to `width` orders for each document.

    The model reads each input in `shuffles` orders, its *views*, and a sentence's score is its mean
    log-probability under them. `rerank` gets each batch's beams, and may reorder them.
    """
    views = [_views(query.sentences, shuffles) for query in queries]
    sources = [
        [model.format.source(arrange(query.sentences, view)) for view in its_views]
        for query, its_views in zip(queries, views, strict=True)
    ]
    as_given = [its_sources[0] for its_sources in sources]

    def search(rows: list[int]) -> list[Beam]:
        longest = max(len(queries[row].sentences) for row in rows)
        tokens = [_number_ids(sources[row], views[row], longest) for row in rows]
        number_ids = torch.tensor(tokens, device=model.device)
        encoded = encode_in_parts(model, [source for row in rows for source in sources[row]])
        found = _search(model, arrange(queries, rows), encoded, number_ids, width)
        beams = [
            [ScoredOrder(*each, (as_given[row],)) for each in orders]
            for row, orders in zip(rows, found, strict=True)
        ]
        first_views = Encoded(encoded.states[::shuffles], encoded.mask[::shuffles])
        return rerank(model, first_views, beams) if rerank else beams

    return map_batches(model, as_given, search, rows_each=width * shuffles)


@torch.no_grad()
def _search(
    model: Model,
    queries: Sequence[Query],
    encoded: Encoded,  # (document × shuffle, source length, hidden)
    number_ids: Tensor,  # (document, shuffle, sentence)
    width: int,
) -> list[list[tuple[list[int], float, float]]]:
    """Search one batch. A beam has a slot for each order, and an unfilled slot scores -inf."""
    device, (count, shuffles, size) = number_ids.device, number_ids.shape
    rules = _Rules.of(queries, size, device)
    documents = torch.arange(count, device=device)[:, None]
    paths = torch.zeros(count, 1, 0, dtype=torch.long, device=device)  # (document, slot, step)
    used = torch.zeros(count, 1, size, dtype=torch.bool, device=device)  # (…, slot, sentence)
    totals = torch.zeros(count, 1, device=device)  # (document, slot) log-probabilities
    renormalized = torch.zeros_like(totals)  # the same, with each step renormalized to its holds
    ids = torch.tensor([model.format.decoder_prefix] * count * shuffles, device=device)
    cache = None
    for step in range(size - 1):  # the last sentence is forced, and needs no pass
        slots = totals.shape[1]
        hidden, cache = model.decode(ids, encoded, cache)  # a row for each document, slot, shuffle
        candidates = number_ids[:, None].expand(-1, slots, -1, -1).reshape(-1, size)
        logits = model.candidate_logits(hidden[:, -1], candidates).view(count, slots, -1, size)
        # Averaging logits equals averaging log-probabilities, up to a constant.
        scores = rules.next_scores(logits.mean(dim=2), used, step)  # (document, slot, sentence)
        extended = (totals[..., None] + scores).flatten(1)  # (document, slot × sentence)
        totals, best = extended.topk(min(width, int(extended.isfinite().sum(dim=1).max())))
        allowed = (renormalized[..., None] + scores.log_softmax(dim=2)).flatten(1)
        # An unfilled slot has no choices, so its softmax is NaN.
        renormalized = allowed.gather(1, best).where(totals.isfinite(), -torch.inf)

        parents, chosen = best // size, best % size  # (document, slot)
        paths = torch.cat([paths[documents, parents], chosen[..., None]], dim=2)
        used = used[documents, parents].scatter(2, chosen[..., None], True)
        first_rows = (documents * slots + parents) * shuffles
        rows = (first_rows[..., None] + torch.arange(shuffles, device=device)).flatten()
        cache.reorder_cache(rows)
        if totals.shape[1] != slots:  # otherwise each row keeps its document and shuffle
            encoded = encoded.select(rows)
        ids = number_ids[documents, :, chosen].reshape(-1, 1)
    paths = torch.cat([paths, used.int().argmin(dim=2, keepdim=True)], dim=2)

    # The probability that the held sentences are in place is about the beam's mass, divided by its
    # renormalized mass. That is exact if the beam has every allowed order, or if only the opening
    # sentences are held.
    log_p_holds = (totals.logsumexp(dim=1) - renormalized.logsumexp(dim=1)).tolist()
    return [
        [
            (path[: len(query.sentences)], min(exp(total - log_p_holds[i]), 1.0), total)
            for path, total in zip(paths[i].tolist(), totals[i].tolist(), strict=True)
            if total > -torch.inf
        ]
        for i, query in enumerate(queries)
    ]


class _Rules(NamedTuple):
    """Which sentence may come next. Short documents are padded with sentences that stay put."""

    in_softmax: Tensor  # (document, position, sentence); padding only at its own position
    holds_allow: Tensor  # (document, position, sentence)
    same_text: Tensor  # (document, sentence, sentence)

    @classmethod
    def of(cls, queries: Sequence[Query], size: int, device: torch.device) -> "_Rules":
        in_softmax = torch.eye(size, dtype=torch.bool).repeat(len(queries), 1, 1)
        holds_allow, same_text = in_softmax.clone(), in_softmax.clone()
        for i, (sentences, hold) in enumerate(queries):
            n = len(sentences)
            in_softmax[i, :n, :n] = holds_allow[i, :n, :n] = True
            same_text[i, :n, :n] = torch.tensor([[a == b for b in sentences] for a in sentences])
            for sentence, position in hold.items():
                holds_allow[i, position] = holds_allow[i, :, sentence] = False
                holds_allow[i, position, sentence] = True
        return cls(in_softmax.to(device), holds_allow.to(device), same_text.to(device))

    def next_scores(self, logits: Tensor, used: Tensor, position: int) -> Tensor:
        """The log-probability (document, slot, sentence) of each allowed choice, and else -inf.

        Copies of one text are one choice: the first allowed copy gets the probability of them all.
        """
        competing = self.in_softmax[:, None, position] & ~used
        allowed = self.holds_allow[:, None, position] & ~used
        log_probabilities = logits.where(competing, -torch.inf).log_softmax(dim=2)
        same_text = self.same_text[:, None]
        pooled = log_probabilities[:, :, None].where(same_text, -torch.inf).logsumexp(dim=3)
        has_earlier_copy = (allowed[:, :, None] & same_text.tril(-1)).any(dim=3)
        return pooled.where(allowed & ~has_earlier_copy, -torch.inf)


def _views(sentences: Sequence[str], shuffles: int) -> list[list[int]]:
    """The orders in which the model is shown the sentences. The first is the input as given."""
    size = len(sentences)
    others = (permutation(size, "view", view, list(sentences)) for view in range(1, shuffles))
    return [list(range(size)), *others]


def _number_ids(sources: list[Source], views: list[list[int]], size: int) -> list[list[int]]:
    """The token (shuffle, sentence) that names each sentence, padded to `size` sentences."""
    return [
        [source.number_ids[view.index(i) if i < len(view) else i] for i in range(size)]
        for source, view in zip(sources, views, strict=True)
    ]
