"""Decoding any number of documents, in batches of similar length."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import TypeVar

import torch

from rebart.models.batching import TokenBudget
from rebart.models.decoding import ScoredOrder, constrained_decode, greedy_decode
from rebart.models.formats import Source
from rebart.models.network import Encoded, ReBart

T = TypeVar("T")


@dataclass(frozen=True)
class Decoded:
    """The orders that a model that writes numbers predicts, as lists of places."""

    free: list[int]  # from `greedy_decode`; it need not be a permutation
    constrained: list[int]
    confidence: float


def predict(
    model: ReBart, sources: Sequence[Source], no_repeat_ngram_size: int | None = None
) -> list[Decoded]:
    """Both decodings, from one pass of the encoder."""
    decode = partial(_decode_numbers, no_repeat_ngram_size=no_repeat_ngram_size)
    return _in_batches(model, sources, decode)


def generate(
    model: ReBart, sources: Sequence[Source], no_repeat_ngram_size: int | None = None
) -> list[str]:
    """The greedy output itself, as text."""
    outputs = generate_tokens(model, sources, no_repeat_ngram_size)
    return [model.format.tokenizer.decode(tokens).strip() for tokens in outputs]


def generate_tokens(
    model: ReBart, sources: Sequence[Source], no_repeat_ngram_size: int | None = None
) -> list[list[int]]:
    decode = model.runtime.text_decoder or greedy_decode
    return _in_batches(model, sources, partial(decode, no_repeat_ngram_size=no_repeat_ngram_size))


def predict_orders(model: ReBart, sources: Sequence[Source]) -> list[ScoredOrder]:
    """The constrained decoding alone."""
    return _in_batches(model, sources, constrained_decode)


def _decode_numbers(
    model: ReBart, sources: Sequence[Source], encoded: Encoded, no_repeat_ngram_size: int | None
) -> list[Decoded]:
    outputs = greedy_decode(model, sources, encoded, no_repeat_ngram_size)
    orders = constrained_decode(model, sources, encoded)
    return [
        Decoded(source.places(output), *order)
        for source, output, order in zip(sources, outputs, orders, strict=True)
    ]


def _in_batches(
    model: ReBart,
    sources: Sequence[Source],
    decode: Callable[[ReBart, Sequence[Source], Encoded], list[T]],
) -> list[T]:
    """Encode each batch, and apply `decode` to it."""

    def decode_rows(rows: list[int]) -> list[T]:
        batch = [sources[row] for row in rows]
        return decode(model, batch, encode_in_parts(model, batch))

    return map_batches(model, sources, decode_rows)


def map_batches(
    model: ReBart,
    sources: Sequence[Source],
    work: Callable[[list[int]], list[T]],
    rows_each: int = 1,
) -> list[T]:
    """Call `work` with the indices of each batch. The results are in the order of `sources`.

    `rows_each` is the number of rows that `work` gives the decoder for each source.
    """
    runtime = model.eval().runtime

    def map_all() -> dict[int, T]:
        batches = [
            rows[lane :: runtime.lanes]
            for rows in TokenBudget(runtime.decoding.tokens // rows_each).batches(sources)
            for lane in range(min(runtime.lanes, len(rows)))
        ]
        return dict(zip(chain(*batches), chain(*runtime.map(work, batches)), strict=True))

    results = runtime.decoding.fit_in_memory(map_all, sources)
    return [results[row] for row in range(len(sources))]


@torch.no_grad()
def encode_in_parts(model: ReBart, sources: Sequence[Source]) -> Encoded:
    """`model.encode`, in batches that may be smaller than the decoder's."""
    device, hidden_size = model.hardware.device, model.markers.shape[1]
    lengths = torch.tensor([len(source.input_ids) for source in sources], device=device)
    mask = torch.arange(int(lengths.max()), device=device) < lengths[:, None]
    states = torch.zeros(*mask.shape, hidden_size, dtype=model.hardware.dtype, device=device)
    for rows in TokenBudget(model.runtime.encoder_tokens or mask.numel()).batches(sources):
        part = model.encode([sources[row] for row in rows]).states
        states[rows, : part.shape[1]] = part.to(states.dtype)
    return Encoded(states, mask)
