"""Decoding any number of documents, in batches of similar length."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import Any, TypeVar

import torch

from rebart.documents import arrange
from rebart.method.decoding import ScoredOrder, constrained_decode, greedy_decode
from rebart.method.formats import Source
from rebart.method.network import Encoded
from rebart.runtime.batching import TokenBudget
from rebart.runtime.model import Model

T = TypeVar("T")


def predict(
    model: Model, sources: Sequence[Source], no_repeat_ngram_size: int | None = None
) -> list[tuple[list[int], ScoredOrder]]:
    """For a model that writes numbers: the places that it writes freely, and under constraint."""

    def both(model: Model, batch: list[Source], encoded: Encoded) -> list[Any]:
        free = map(Source.places, batch, greedy_decode(model, batch, encoded, no_repeat_ngram_size))
        return list(zip(free, constrained_decode(model, batch, encoded), strict=True))

    return in_batches(both, model, sources)


def generate(
    model: Model, sources: Sequence[Source], no_repeat_ngram_size: int | None = None
) -> list[list[int]]:
    """The tokens of the paper's decoder."""
    decode = partial(model.greedy_decode, no_repeat_ngram_size=no_repeat_ngram_size)
    return in_batches(decode, model, sources)


def in_batches(
    decode: Callable[[Model, list[Source], Encoded], list[T]],
    model: Model,
    sources: Sequence[Source],
) -> list[T]:
    """Encode each batch, and apply `decode` to it."""

    def decode_rows(rows: list[int]) -> list[T]:
        batch = arrange(sources, rows)
        return decode(model, batch, encode_in_parts(model, batch))

    return map_batches(model, sources, decode_rows)


def map_batches(
    model: Model,
    sources: Sequence[Source],
    work: Callable[[list[int]], list[T]],
    rows_each: int = 1,
) -> list[T]:
    """Call `work` with the indices of each batch. The results are in the order of `sources`.

    `rows_each` is the number of rows that `work` gives the decoder for each source.
    """
    lanes = model.eval().lanes

    def map_all() -> dict[int, T]:
        batches = [
            rows[lane::lanes]
            for rows in TokenBudget(model.decoding_budget.tokens // rows_each).batches(sources)
            for lane in range(min(lanes, len(rows)))
        ]
        return dict(zip(chain(*batches), chain(*model.map_lanes(work, batches)), strict=True))

    results = model.decoding_budget.fit_in_memory(map_all, sources)
    return [results[row] for row in range(len(sources))]


@torch.no_grad()
def encode_in_parts(model: Model, sources: Sequence[Source]) -> Encoded:
    """`model.encode`, in batches that may be smaller than the decoder's."""
    device, hidden_size = model.device, model.markers.shape[1]
    lengths = torch.tensor([len(source) for source in sources], device=device)
    mask = torch.arange(int(lengths.max()), device=device) < lengths[:, None]
    states = torch.zeros(*mask.shape, hidden_size, dtype=model.dtype, device=device)
    for rows in TokenBudget(model.encoder_tokens or mask.numel()).batches(sources):
        part = model.encode_sources([sources[row] for row in rows]).states
        states[rows, : part.shape[1]] = part.to(states.dtype)
    return Encoded(states, mask)
