"""Decoding any number of documents, in batches of similar length."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import TypeVar

import torch

from rebart.models.alignment import align
from rebart.models.batching import TokenBudget
from rebart.models.decoding import ScoredOrder, constrained_decode, greedy_decode
from rebart.models.formats import Source
from rebart.models.network import Encoded, ReBart

T = TypeVar("T")


@dataclass(frozen=True)
class Decoded:
    """A document's predicted orders, as lists of places."""

    free: list[int]  # from `greedy_decode`; it need not be a permutation
    constrained: list[int] | None = None  # this and the next are for a model that writes numbers
    confidence: float | None = None
    verbatim: bool | None = None  # for a model that writes text: whether it only copied sentences


def predict(
    model: ReBart, sources: Sequence[Source], no_repeat_ngram_size: int | None = None
) -> list[Decoded]:
    """All that an evaluation records of each document."""
    decode = _decode_text if model.recipe.output == "text" else _decode_numbers
    return _in_batches(model, sources, partial(decode, no_repeat_ngram_size=no_repeat_ngram_size))


def generate(
    model: ReBart, sources: Sequence[Source], no_repeat_ngram_size: int | None = None
) -> list[str]:
    """The greedy output itself, as text."""
    decode = partial(greedy_decode, no_repeat_ngram_size=no_repeat_ngram_size)
    return [
        model.format.tokenizer.decode(ids).strip() for ids in _in_batches(model, sources, decode)
    ]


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


def _decode_text(
    model: ReBart, sources: Sequence[Source], encoded: Encoded, no_repeat_ngram_size: int | None
) -> list[Decoded]:
    decode = model.runtime.text_decoder or greedy_decode
    texts = zip(sources, decode(model, sources, encoded, no_repeat_ngram_size), strict=True)
    aligned = (align(text, s.sentence_ids, model.format.ends_sentence) for s, text in texts)
    return [Decoded(places, verbatim=verbatim) for places, verbatim in aligned]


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
