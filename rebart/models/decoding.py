"""Greedy decoding, free as in the paper and constrained to a permutation.

The two share one pass: while the best token of the whole vocabulary is also the best number still
unused, they are the same decoding. Only documents where they part are decoded again, freely.
Text-to-text has the free decoding alone.

`generate` is not used, so a checkpoint's own beams, forced tokens and n-gram bans cannot apply.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import TypeVar

import torch
from torch import Tensor

from rebart.models.alignment import align
from rebart.models.attention import cross_attention_without_cache
from rebart.models.drafting import write_with_drafts
from rebart.models.formats import Source
from rebart.models.lanes import count_lanes, in_lanes
from rebart.models.network import ReBart

# A CPU encodes fastest what fits its cache, and decodes fastest with many documents at once.
ENCODED_TOKENS = {"cpu": 1024, "cuda": 32768}
DECODED_TOKENS = {"cpu": 16384, "cuda": 131072}
CACHED_SHARE = 4  # a text's keys and values, or T5's, take 100 to 200 kB a token in fp32
T = TypeVar("T")


@dataclass(frozen=True)
class Ordered:
    order: list[int]
    confidence: float  # the probability of `order` among the permutations
    parted: bool  # whether free decoding, if it was watched, went another way


@dataclass(frozen=True)
class Decoded:
    free: list[int]
    constrained: list[int] | None = None
    confidence: float | None = None
    verbatim: bool | None = None  # whether a text is the input's sentences, unchanged


def decode(model: ReBart, sources: Sequence[Source]) -> list[Decoded]:
    """Both decodings of each source."""
    return _in_batches(model, sources, _decode_batch)


def constrain(model: ReBart, sources: Sequence[Source]) -> list[Ordered]:
    """The constrained decoding alone, which needs no forced steps and no other token's logit."""
    return _in_batches(model, sources, partial(_constrained, watch_free=False))


def ready(model: ReBart) -> AbstractContextManager[None]:
    """The state in which a model decodes."""
    model.eval()
    return cross_attention_without_cache(model.backbone) if model.is_bart else nullcontext()


def _in_batches(
    model: ReBart,
    sources: Sequence[Source],
    work: Callable[[ReBart, Sequence[Source], Tensor, Tensor], list[T]],
) -> list[T]:
    """The results are in the order of `sources`."""
    lanes = count_lanes(model.hardware.device)
    tokens = DECODED_TOKENS[model.hardware.device.type]
    if model.format.recipe.output == "text" or not model.is_bart:
        tokens //= CACHED_SHARE
    shares = (rows[lane::lanes] for rows in _batches(sources, tokens) for lane in range(lanes))
    batches = [rows for rows in shares if rows]

    @torch.no_grad()
    def one(rows: list[int]) -> list[T]:
        batch = [sources[row] for row in rows]
        return work(model, batch, *_encode(model, batch))

    with ready(model):
        results = dict(zip(chain(*batches), chain(*in_lanes(one, batches, lanes)), strict=True))
    return [results[row] for row in range(len(sources))]


def _batches(sources: Sequence[Source], tokens: int) -> Iterator[list[int]]:
    """Rows, the longest first, so many at a time that they fill `tokens` with their padding."""
    rows = sorted(range(len(sources)), key=lambda row: -len(sources[row].tokens))
    while rows:
        size = max(1, tokens // len(sources[rows[0]].tokens))
        yield rows[:size]
        rows = rows[size:]


def _encode(model: ReBart, sources: Sequence[Source]) -> tuple[Tensor, Tensor]:
    device = model.hardware.device
    lengths = torch.tensor([len(source.tokens) for source in sources], device=device)
    mask = torch.arange(int(lengths.max()), device=device) < lengths[:, None]
    width = model.markers.shape[1]
    states = torch.zeros(*mask.shape, width, dtype=model.hardware.floats, device=device)
    for rows in _batches(sources, ENCODED_TOKENS[device.type]):
        part, _ = model.encode([sources[row] for row in rows])
        states[rows, : part.shape[1]] = part.to(states.dtype)
    return states, mask


def _decode_batch(
    model: ReBart, sources: Sequence[Source], states: Tensor, mask: Tensor
) -> list[Decoded]:
    if model.format.recipe.output == "text":
        write = write_with_drafts if model.is_bart and states.is_cpu else write_stepwise
        texts = zip(sources, write(model, sources, states, mask), strict=True)
        aligned = (align(text, source.pieces, model.format.ends_sentence) for source, text in texts)
        return [Decoded(places, verbatim=verbatim) for places, verbatim in aligned]
    found = _constrained(model, sources, states, mask, watch_free=True)
    free = [ordered.order for ordered in found]
    parted = [row for row, ordered in enumerate(found) if ordered.parted]
    again = write_stepwise(model, [sources[row] for row in parted], states[parted], mask[parted])
    for row, written in zip(parted, again, strict=True):
        free[row] = sources[row].places(written)
    return [Decoded(f, o.order, o.confidence) for f, o in zip(free, found, strict=True)]


def _constrained(
    model: ReBart, sources: Sequence[Source], states: Tensor, mask: Tensor, watch_free: bool
) -> list[Ordered]:
    device = states.device
    sizes = torch.tensor([source.sentences for source in sources], device=device)
    longest = int(sizes.max())
    numbers = torch.tensor([source.numbers[:longest] for source in sources], device=device)
    unused = torch.arange(longest, device=device) < sizes[:, None]
    log_probability = torch.zeros(len(sizes), device=device)
    parted = torch.zeros(len(sizes), dtype=torch.bool, device=device)
    tokens, cache = torch.tensor([model.format.prompt] * len(sizes), device=device), None
    places = []
    # Only free decoding can go wrong at the last number and at the end token.
    for step in range(longest + 1 if watch_free else longest - 1):
        outputs, cache = model.decode(tokens, states, mask, cache)
        logits = model.logits_of(numbers, outputs[:, -1])
        scores = logits.masked_fill(~unused, torch.finfo(logits.dtype).min)
        best, place = scores.log_softmax(dim=1).max(dim=1)
        active = step < sizes
        chosen = numbers.gather(1, place[:, None])[:, 0].where(active, model.format.end)
        if watch_free:
            parted |= (step <= sizes) & (model.likeliest(outputs[:, -1]) != chosen)
        log_probability += best * active
        unused.scatter_(1, place[:, None], False)
        places.append(place)
        tokens = chosen[:, None]
    places.append(unused.int().argmax(dim=1))
    columns = (torch.stack(places, dim=1), sizes, log_probability.exp(), parted)
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return [Ordered(order[:size], confidence, parts) for order, size, confidence, parts in rows]


def write_stepwise(
    model: ReBart, sources: Sequence[Source], states: Tensor, mask: Tensor
) -> list[list[int]]:
    """The tokens before each end token. A document leaves the batch as soon as it is done."""
    form = model.format
    written: list[list[int]] = [[] for _ in sources]
    limits = [form.longest_output(source) for source in sources]
    rows, given, cache = list(range(len(sources))), [form.prompt] * len(sources), None
    while rows:
        tokens = torch.tensor(given, device=states.device)
        outputs, cache = model.decode(tokens, states, mask, cache)
        going_on = []
        for i, token in enumerate(model.likeliest(outputs[:, -1]).tolist()):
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
