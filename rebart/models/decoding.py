"""Greedy decoding, free as in the paper and constrained to a permutation.

The two share one pass: while the best token of the whole vocabulary is also the best number still
unused, they are the same decoding. Only documents where they part are decoded again, freely.
Text-to-text has the free decoding alone.

`generate` is not used, so a checkpoint's own beams, forced tokens and n-gram bans cannot apply.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from rebart.models.alignment import align
from rebart.models.formats import Source
from rebart.models.network import ReBart

# The cross-attention cache of BART-large takes 100 kB a source token in fp32.
BATCH_TOKENS = {"cpu": 4096, "cuda": 32768}


@dataclass(frozen=True)
class Decoded:
    free: list[int]
    constrained: list[int] | None = None
    confidence: float | None = None  # the probability of `constrained` among the permutations
    verbatim: bool | None = None  # whether a text is the input's sentences, unchanged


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
    if model.format.recipe.output == "text":
        texts = zip(sources, _generate(model, sources, states, mask), strict=True)
        aligned = (align(text, source.pieces, model.format.ends_sentence) for source, text in texts)
        return [Decoded(places, verbatim=verbatim) for places, verbatim in aligned]
    orders, confidences, parted = _constrained(model, sources, states, mask)
    free = list(orders)
    again = _generate(model, [sources[row] for row in parted], states[parted], mask[parted])
    for row, written in zip(parted, again, strict=True):
        free[row] = sources[row].places(written)
    return [Decoded(*fields) for fields in zip(free, orders, confidences, strict=True)]


def _constrained(
    model: ReBart, sources: Sequence[Source], states: Tensor, mask: Tensor
) -> tuple[list[list[int]], list[float], list[int]]:
    """The orders, their probabilities, and the rows where free decoding would go another way."""
    device = states.device
    sizes = torch.tensor([source.sentences for source in sources], device=device)
    longest = int(sizes.max())
    numbers = torch.tensor([source.numbers[:longest] for source in sources], device=device)
    unused = torch.arange(longest, device=device) < sizes[:, None]
    log_probability = torch.zeros(len(sizes), device=device)
    parted = torch.zeros(len(sizes), dtype=torch.bool, device=device)
    tokens, cache = torch.tensor([model.format.prompt] * len(sizes), device=device), None
    places = []
    for step in range(longest + 1):
        logits, cache = model.decode(tokens, states, mask, cache)
        scores = (
            logits[:, -1].gather(1, numbers).masked_fill(~unused, torch.finfo(logits.dtype).min)
        )
        best, place = scores.log_softmax(dim=1).max(dim=1)
        active = step < sizes
        chosen = numbers.gather(1, place[:, None])[:, 0].where(active, model.format.end)
        parted |= (step <= sizes) & (logits[:, -1].argmax(dim=1) != chosen)
        log_probability += best * active
        unused.scatter_(1, place[:, None], False)
        places.append(place)
        tokens = chosen[:, None]
    rows = zip(torch.stack(places, dim=1).tolist(), sizes.tolist(), strict=True)
    orders = [row[:size] for row, size in rows]
    return orders, log_probability.exp().tolist(), parted.nonzero().flatten().tolist()


def _generate(
    model: ReBart, sources: Sequence[Source], states: Tensor, mask: Tensor
) -> list[list[int]]:
    """The tokens before each end token. A document leaves the batch as soon as it is done."""
    form = model.format
    written: list[list[int]] = [[] for _ in sources]
    limits = [form.longest_output(source) for source in sources]
    rows, given, cache = list(range(len(sources))), [form.prompt] * len(sources), None
    while rows:
        logits, cache = model.decode(torch.tensor(given, device=states.device), states, mask, cache)
        going_on = []
        for i, token in enumerate(logits[:, -1].argmax(dim=1).tolist()):
            if token != form.end:
                written[rows[i]].append(token)
                if len(written[rows[i]]) < limits[rows[i]]:
                    going_on.append(i)
        if 0 < len(going_on) < len(rows):
            kept = torch.tensor(going_on, device=states.device)
            states, mask = states[kept], mask[kept]
            cache.reorder_cache(kept)
        rows = [rows[i] for i in going_on]
        given = [written[row][-1:] for row in rows]
    return written
