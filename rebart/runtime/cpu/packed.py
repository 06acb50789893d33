"""BART's decoder without padding, and scoring texts on it without repeating what they share."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import torch
from torch import Tensor, nn

from rebart.documents import chunks
from rebart.method.network import Encoded
from rebart.runtime.model import Model

Tokens = list[int]
SCORED_TOKENS = 1024  # of sources at a time: each takes 200 kB of cached keys and values


@dataclass(frozen=True)
class Span:
    """Decoder input for the document in `row`. It overwrites the cache from position `start` on."""

    row: int
    start: int
    tokens: Tokens

    @property
    def stop(self) -> int:
        return self.start + len(self.tokens)


class PackedDecoder:
    """BART's decoder, for documents that each advance by their own number of tokens.

    Their tokens pass the linear layers concatenated, with no padding. Attention is computed a
    document at a time, and in fp32, since a bf16 product is compiled anew for each new shape.
    """

    def __init__(self, model: Model, encoded: Encoded, max_lengths: Sequence[int]) -> None:
        self.autocast, self.decoder = model.autocast, model.backbone.get_decoder()
        packed, lengths = encoded.states[encoded.mask], encoded.mask.sum(dim=1).tolist()
        # By layer and document, keys and values: (2, head, length, head size).
        with self.autocast():
            self.cross_cache = [
                _keys_and_values(layer.encoder_attn, packed).split(lengths, dim=-2)
                for layer in self.decoder.layers
            ]
        _, heads, _, head_size = self.cross_cache[0][0].shape
        self.self_cache = [
            [torch.empty(2, heads, length, head_size) for length in max_lengths]
            for _ in self.decoder.layers
        ]

    def __call__(self, spans: Sequence[Span]) -> Sequence[Tensor]:
        """The decoder's states for each span: (its tokens, hidden)."""
        decoder, sizes = self.decoder, [len(span.tokens) for span in spans]
        ids = torch.tensor([token for span in spans for token in span.tokens])
        positions = [torch.arange(span.start, span.stop) for span in spans]
        causal = [torch.arange(int(at[-1]) + 1) <= at[:, None] for at in positions]
        layers = zip(decoder.layers, self.self_cache, self.cross_cache, strict=True)
        with self.autocast():
            placed = decoder.embed_positions(ids, position_ids=torch.cat(positions))[0]
            x = decoder.layernorm_embedding(decoder.embed_tokens(ids) + placed)  # (tokens, hidden)
            for layer, self_cache, cross_cache in layers:
                past = [self_cache[span.row][:, :, : span.stop] for span in spans]
                new = _keys_and_values(layer.self_attn, x).split(sizes, dim=-2)
                for span, cached, added in zip(spans, past, new, strict=True):
                    cached[:, :, span.start :] = added
                x = x + _attend(layer.self_attn, x, sizes, past, causal)
                x = layer.self_attn_layer_norm(x)
                sources = [cross_cache[span.row] for span in spans]
                x = x + _attend(layer.encoder_attn, x, sizes, sources, [None] * len(spans))
                x = layer.encoder_attn_layer_norm(x)
                x = layer.final_layer_norm(x + layer.fc2(layer.activation_fn(layer.fc1(x))))
        return list(x.split(sizes))


@torch.no_grad()
def text_losses(model: Model, encoded: Encoded, texts: list[list[Tokens]]) -> list[list[float]]:
    """Each row's texts' losses, less that of the prefix that they all share.

    A row's texts are of one length. They take turns, each from where it parts from the one before.
    """
    prefix, losses = model.text_prefix, [[0.0] * len(own) for own in texts]
    at_once = max(1, SCORED_TOKENS // max(len(own[0]) for own in texts))
    for rows in chunks(range(len(texts)), at_once):
        lengths = [len(prefix) + len(texts[row][0]) for row in rows]
        decoder = PackedDecoder(model, encoded.select(torch.tensor(rows)), lengths)
        by_token = {row: torch.zeros(len(texts[row][0])) for row in rows}
        turns = {row: sorted(texts[row]) for row in rows}  # so that neighbours share the most
        for turn in range(max(map(len, turns.values()))):
            spans, firsts = [], []
            for row in (row for row in rows if turn < len(turns[row])):
                text, alike = turns[row][turn], turns[row][turn - 1 : turn + 1] or turns[row]
                firsts.append(len(common_prefix([each[:-1] for each in alike])))
                start = len(prefix) - 1 + firsts[-1] if turn else 0
                spans.append(Span(rows.index(row), start, (prefix + text[:-1])[start:]))
            for span, first, states in zip(spans, firsts, decoder(spans), strict=True):
                row = rows[span.row]
                text = turns[row][turn]
                logits, labels = (
                    model.logits(states[first - len(text) :]),
                    torch.tensor(text[first:]),
                )
                by_token[row][first:] = nn.functional.cross_entropy(
                    logits, labels, reduction="none"
                )
                for i in (i for i, other in enumerate(texts[row]) if other == text):
                    losses[row][i] = float(by_token[row].sum())
    return losses


def _by_head(module: Any, x: Tensor) -> Tensor:
    return x.view(len(x), module.num_heads, module.head_dim).transpose(0, 1).float()


def _keys_and_values(module: Any, x: Tensor) -> Tensor:
    return torch.stack([_by_head(module, layer(x)) for layer in (module.k_proj, module.v_proj)])


def _attend(
    module: Any,
    x: Tensor,
    sizes: list[int],
    memories: Sequence[Tensor],
    masks: Sequence[Tensor | None],
) -> Tensor:
    queries = _by_head(module, module.q_proj(x))[None].split(sizes, dim=-2)
    with torch.autocast(x.device.type, enabled=False):
        mixed = [
            nn.functional.scaled_dot_product_attention(query, memory[:1], memory[1:], mask)[0]
            for query, memory, mask in zip(queries, memories, masks, strict=True)
        ]
    output: Tensor = module.out_proj(torch.cat(mixed, dim=1).transpose(0, 1).flatten(1))
    return output


def common_prefix(rows: Sequence[Tokens]) -> Tokens:
    columns = takewhile(lambda column: len(set(column)) == 1, zip(*rows, strict=False))
    return [column[0] for column in columns]
