"""Decoding a batch: greedily, as in the paper, or constrained so that the output is a permutation.

transformers' `generate` is not used, so the beams, forced tokens and n-gram bans in a checkpoint's
generation config cannot apply unnoticed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import torch
from torch import Tensor

from rebart.method.formats import Source
from rebart.method.network import Encoded, ReBart


@dataclass(frozen=True)
class ScoredOrder:
    order: list[int]
    probability: float  # among the orders that were allowed
    log_probability: float  # among all orders
    sources: tuple[Source, ...]  # what the model read to find it: one for each pass


@torch.no_grad()
def greedy_decode(
    model: ReBart,
    sources: Sequence[Source],
    encoded: Encoded,
    no_repeat_ngram_size: int | None = None,
) -> list[list[int]]:
    """The paper's decoder. Returns each document's generated tokens, without the end token.

    Nothing stops it from repeating a number, skipping one, or writing a word.
    """
    outputs: list[list[int]] = [[] for _ in sources]
    active = list(range(len(sources)))  # the documents that are still in the batch
    ids, cache = [model.decoder_prefix] * len(sources), None
    while active:
        hidden, cache = model.decode(torch.tensor(ids, device=model.device), encoded, cache)
        prefixes = [outputs[document] for document in active]
        tokens = next_tokens(model, hidden[:, -1], prefixes, no_repeat_ngram_size)
        unfinished = []  # rows of the batch
        for row, (document, token) in enumerate(zip(active, tokens, strict=True)):
            if token != model.eos_id:
                outputs[document].append(token)
                if len(outputs[document]) < sources[document].max_output_length:
                    unfinished.append(row)
        if 0 < len(unfinished) < len(active):
            rows = torch.tensor(unfinished, device=model.device)
            encoded = encoded.select(rows)
            cache.reorder_cache(rows)
        active = [active[row] for row in unfinished]
        ids = [outputs[document][-1:] for document in active]
    return outputs


def next_tokens(
    model: ReBart, hidden: Tensor, prefixes: Sequence[list[int]], no_repeat_ngram_size: int | None
) -> list[int]:
    """The token to write after each prefix, given the decoder's state there (batch, hidden).

    This is the place for a ban or a penalty. Every greedy decoder chooses its tokens here, but
    `constrained_decode`, and so `rebart order`, does not.
    """
    logits = model.next_token_logits(hidden)  # (batch, vocabulary)
    if no_repeat_ngram_size:
        contexts = (model.decoder_prefix + prefix for prefix in prefixes)
        banned = [repeating_tokens(ids, no_repeat_ngram_size) for ids in contexts]
        rows = [row for row, tokens in enumerate(banned) for _ in tokens]
        logits[rows, list(chain(*banned))] = -torch.inf
    return logits.argmax(dim=1).tolist()


def repeating_tokens(ids: list[int], n: int) -> list[int]:
    """The tokens that would, after `ids`, complete an n-gram that `ids` already holds."""
    context = ids[len(ids) - n + 1 :]
    return [ids[end] for end in range(n - 1, len(ids)) if ids[end - n + 1 : end] == context]


@torch.no_grad()
def constrained_decode(
    model: ReBart, sources: Sequence[Source], encoded: Encoded
) -> list[ScoredOrder]:
    """Greedy decoding over the numbers not yet written, so that every output is a valid order."""
    device = model.device
    sizes = torch.tensor([source.num_sentences for source in sources], device=device)  # (batch,)
    longest = int(sizes.max())
    number_ids = torch.tensor([source.number_ids[:longest] for source in sources], device=device)
    unused = torch.arange(longest, device=device) < sizes[:, None]  # (batch, sentences)
    log_probabilities = torch.zeros(len(sources), device=device)
    ids, cache = torch.tensor([model.decoder_prefix] * len(sources), device=device), None
    places = []
    for step in range(longest - 1):  # the last number is forced, and needs no pass
        hidden, cache = model.decode(ids, encoded, cache)
        logits = model.candidate_logits(hidden[:, -1], number_ids)  # (batch, sentences)
        logits = logits.masked_fill(~unused, torch.finfo(logits.dtype).min)
        log_probability, place = logits.log_softmax(dim=1).max(dim=1)  # (batch,)
        log_probabilities += log_probability * (step < sizes)  # shorter documents idle at the end
        unused.scatter_(1, place[:, None], False)
        places.append(place)
        ids = number_ids.gather(1, place[:, None])
    places.append(unused.int().argmax(dim=1))
    orders = torch.stack(places, dim=1).tolist()
    scores = zip(log_probabilities.exp().tolist(), log_probabilities.tolist(), strict=True)
    return [
        ScoredOrder(order[: source.num_sentences], *its_scores, (source,))
        for source, order, its_scores in zip(sources, orders, scores, strict=True)
    ]
