"""Greedy decoding, free as in the paper and constrained to a permutation.

The two share one pass: while the best token of the whole vocabulary is also the best number still
unused, they are the same decoding. Only documents where they part are decoded again, freely.
`generate` is not used, so a checkpoint's own beams, forced tokens and n-gram bans cannot apply.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from rebart.models.formats import Source
from rebart.models.network import ReBart

# The cross-attention cache of BART-large takes 100 kB a source token in fp32.
BATCH_TOKENS = {"cpu": 4096, "cuda": 32768}


@dataclass(frozen=True)
class Decoded:
    free: list[int]
    constrained: list[int]
    confidence: float  # the probability of `constrained` among the permutations


def decode(model: ReBart, sources: Sequence[Source]) -> list[Decoded]:
    """Decode in batches of like length. The results are in the order of `sources`."""
    model.eval()
    results: dict[int, Decoded] = {}
    for rows in _batches(sources, BATCH_TOKENS[model.hardware.device.type]):
        results.update(zip(rows, _decode_batch(model, [sources[i] for i in rows]), strict=True))
    return [results[row] for row in range(len(sources))]


def _batches(sources: Sequence[Source], tokens: int) -> Iterator[list[int]]:
    rows = sorted(range(len(sources)), key=lambda row: -len(sources[row].tokens))
    while rows:
        size = max(1, tokens // len(sources[rows[0]].tokens))
        yield rows[:size]
        rows = rows[size:]


@torch.no_grad()
def _decode_batch(model: ReBart, sources: Sequence[Source]) -> list[Decoded]:
    states, mask = model.encode(sources)
    sizes = torch.tensor([source.sentences for source in sources], device=states.device)
    orders, confidences, parted = _constrained(model, states, mask, sizes)
    free = dict(enumerate(orders))
    if parted:
        free.update(
            zip(parted, _free(model, states[parted], mask[parted], sizes[parted]), strict=True)
        )
    return [Decoded(free[row], orders[row], confidences[row]) for row in range(len(sources))]


def _constrained(
    model: ReBart, states: Tensor, mask: Tensor, sizes: Tensor
) -> tuple[list[list[int]], list[float], list[int]]:
    """The orders, their probabilities, and the rows where free decoding would go another way."""
    longest, device = int(sizes.max()), states.device
    numbers = torch.tensor(model.format.numbers[:longest], device=device)
    unused = torch.arange(longest, device=device) < sizes[:, None]
    log_probability = torch.zeros(len(sizes), device=device)
    parted = torch.zeros(len(sizes), dtype=torch.bool, device=device)
    tokens, cache = torch.tensor([model.format.prompt] * len(sizes), device=device), None
    places = []
    for step in range(longest + 1):
        logits, cache = model.decode(tokens, states, mask, cache)
        scores = logits[:, -1, numbers].masked_fill(~unused, torch.finfo(logits.dtype).min)
        best, place = scores.log_softmax(dim=1).max(dim=1)
        active = step < sizes
        chosen = numbers[place].where(active, model.format.end)
        parted |= (step <= sizes) & (logits[:, -1].argmax(dim=1) != chosen)
        log_probability += best * active
        unused.scatter_(1, place[:, None], False)
        places.append(place)
        tokens = chosen[:, None]
    rows = zip(torch.stack(places, dim=1).tolist(), sizes.tolist(), strict=True)
    orders = [row[:size] for row, size in rows]
    return orders, log_probability.exp().tolist(), parted.nonzero().flatten().tolist()


def _free(model: ReBart, states: Tensor, mask: Tensor, sizes: Tensor) -> list[list[int]]:
    """An output that has not ended at twice the number of sentences is cut there."""
    tokens, cache = torch.tensor([model.format.prompt] * len(sizes), device=states.device), None
    ended = torch.zeros_like(sizes, dtype=torch.bool)
    written = []
    while not ended.all():
        logits, cache = model.decode(tokens, states, mask, cache)
        chosen = logits[:, -1].argmax(dim=1).masked_fill(ended, model.format.end)
        written.append(chosen)
        ended |= (chosen == model.format.end) | (len(written) >= 2 * sizes)
        tokens = chosen[:, None]
    return [model.format.places(row) for row in torch.stack(written, dim=1).tolist()]
