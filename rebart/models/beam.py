"""Beam search over orders: the likeliest few, some with sentences held at given places."""

from collections.abc import Mapping, Sequence
from math import exp
from typing import NamedTuple

import torch
from torch import Tensor

from rebart.data.documents import arrange, permutation
from rebart.models.network import ReBart

Held = Mapping[int, int]  # a sentence's index in the input -> its position in the result


class Hypothesis(NamedTuple):
    order: list[int]
    log_probability: float  # among all orders
    probability: float  # among the orders that keep the held sentences in place


@torch.no_grad()
def beam_search(
    model: ReBart, sentences: Sequence[str], shuffles: int, beam: int, held: Held | None = None
) -> list[Hypothesis]:
    """Up to `beam` orders, the likeliest first. Each gives another text.

    Several shuffles of the input vote at each step: a sentence's score is the mean of its
    log-probabilities under them. The first shuffle is the input as given.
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
    same_text = torch.tensor([[a == b for b in sentences] for a in sentences], device=device)
    may_stand = _may_stand(size, held or {}).to(device)  # (position, sentence)

    encoded, each_shuffle = model.eval().encode(sources), torch.arange(shuffles, device=device)
    ids, cache = torch.tensor([model.format.decoder_prefix] * shuffles, device=device), None
    paths = torch.zeros(1, 0, dtype=torch.long, device=device)  # (beam, step)
    used = torch.zeros(1, size, dtype=torch.bool, device=device)  # (beam, sentence)
    totals = torch.zeros(1, device=device)  # (beam,) log-probabilities
    allowed_totals = torch.zeros(1, device=device)  # the same, if only allowed choices existed
    for step in range(size - 1):
        rows = each_shuffle.repeat(len(paths))  # (beam × shuffle,)
        hidden, cache = model.decode(ids, encoded.select(rows), cache)
        logits = model.candidate_logits(hidden[:, -1], number_ids[rows])
        # Averaging logits equals averaging log-probabilities, up to a constant.
        scores = logits.view(-1, shuffles, size).mean(dim=1).masked_fill(used, -torch.inf)
        scores = _choices(scores.log_softmax(dim=1), may_stand[step] & ~used, same_text)
        extended = (totals[:, None] + scores).flatten()  # (beam × sentence,)
        totals, best = extended.topk(min(beam, int(extended.isfinite().sum())))
        allowed_totals = (allowed_totals[:, None] + scores.log_softmax(dim=1)).flatten()[best]
        parents, chosen = best // size, best % size
        paths = torch.cat([paths[parents], chosen[:, None]], dim=1)
        used = used[parents].scatter(1, chosen[:, None], True)
        cache.reorder_cache((parents[:, None] * shuffles + each_shuffle).flatten())
        ids = number_ids[:, chosen].T.reshape(-1, 1)  # (beam × shuffle, 1)
    paths = torch.cat([paths, used.int().argmin(dim=1, keepdim=True)], dim=1)

    # The log-probability that the held sentences are in place, estimated from the beam. It is exact
    # if the beam holds every allowed order, or if only the opening sentences are held.
    log_held = float(totals.logsumexp(dim=0) - allowed_totals.logsumexp(dim=0))
    return [
        Hypothesis(order, total, min(exp(total - log_held), 1.0))
        for order, total in zip(paths.tolist(), totals.tolist(), strict=True)
    ]


def _may_stand(size: int, held: Held) -> Tensor:
    """(position, sentence): whether the sentence may stand at the position."""
    allowed = torch.ones(size, size, dtype=torch.bool)
    for sentence, position in held.items():
        allowed[position] = allowed[:, sentence] = False
        allowed[position, sentence] = True
    return allowed


def _choices(log_probabilities: Tensor, allowed: Tensor, same_text: Tensor) -> Tensor:
    """The log-probability (beam, sentence) of each allowed next sentence, and -inf for the rest.

    Copies of one text are one choice: the first allowed copy gets the probability of them all.
    """
    pooled = log_probabilities[:, None].where(same_text, -torch.inf).logsumexp(dim=2)
    has_earlier_copy = (allowed[:, None] & same_text.tril(-1)).any(dim=2)
    return pooled.masked_fill(~allowed | has_earlier_copy, -torch.inf)
