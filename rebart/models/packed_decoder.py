"""BART's decoder for documents that each advance by their own number of tokens.

Their tokens pass the linear layers side by side, with no padding. Attention is taken a document at
a time, which suits a CPU, and in fp32, as a bf16 product is compiled anew for each new shape.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from rebart.models.network import ReBart


@dataclass(frozen=True)
class Span:
    """Tokens for a document, which take the place of whatever it was given from `start` on."""

    row: int
    start: int
    tokens: list[int]

    @property
    def stop(self) -> int:
        return self.start + len(self.tokens)


class PackedDecoder:
    def __init__(self, model: ReBart, states: Tensor, mask: Tensor, room: Sequence[int]) -> None:
        """`room` is the most tokens that each document will hold."""
        self.hardware, self.decoder = model.hardware, model.backbone.get_decoder()
        packed, lengths = states[mask], mask.sum(dim=1).tolist()
        with self.hardware.autocast():
            self.read = [
                _keys_and_values(layer.encoder_attn, packed).split(lengths, dim=-2)
                for layer in self.decoder.layers
            ]
        self.written = [
            [
                one.new_empty(*one.shape[:2], n, one.shape[3])
                for one, n in zip(read, room, strict=True)
            ]
            for read in self.read
        ]

    def __call__(self, spans: Sequence[Span]) -> Tensor:
        """The output at each token of each span, in one sequence."""
        decoder, device = self.decoder, self.hardware.device
        tokens = torch.tensor([token for span in spans for token in span.tokens], device=device)
        positions = [torch.arange(span.start, span.stop, device=device) for span in spans]
        sizes = [len(span.tokens) for span in spans]
        causal = [torch.arange(int(at[-1]) + 1, device=device) <= at[:, None] for at in positions]
        with self.hardware.autocast():
            placed = decoder.embed_positions(tokens, position_ids=torch.cat(positions))[0]
            x: Tensor = decoder.layernorm_embedding(decoder.embed_tokens(tokens) + placed)
            for layer, read, written in zip(decoder.layers, self.read, self.written, strict=True):
                own = [written[span.row][:, :, : span.stop] for span in spans]
                new = _keys_and_values(layer.self_attn, x).split(sizes, dim=-2)
                for span, held, added in zip(spans, own, new, strict=True):
                    held[:, :, span.start :] = added
                x = x + _attend(layer.self_attn, x, sizes, own, causal)
                x = layer.self_attn_layer_norm(x)
                sources = [read[span.row] for span in spans]
                x = x + _attend(layer.encoder_attn, x, sizes, sources, [None] * len(spans))
                x = layer.encoder_attn_layer_norm(x)
                x = layer.final_layer_norm(x + layer.fc2(layer.activation_fn(layer.fc1(x))))
        return x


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
