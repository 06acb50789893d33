"""Two shortcuts in BART's attention. Each computes what transformers does, up to rounding."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.masking_utils import eager_mask

from rebart.models.lora import merged_weight

LEAN = "rebart_lean"


def _lean_attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    scaling: float,
    dropout: float = 0.0,
    **_: Any,
) -> tuple[Tensor, Tensor]:
    """Eager attention, less two copies of the scores. On a CPU the fused one is slow in bf16."""
    scores = (query * scaling) @ key.mT
    if attention_mask is not None:
        scores += attention_mask
    weights = nn.functional.dropout(scores.softmax(dim=-1), dropout, module.training)
    return (weights @ value).transpose(1, 2).contiguous(), weights


AttentionInterface.register(LEAN, _lean_attention)
AttentionMaskInterface.register(LEAN, eager_mask)


@contextmanager
def cross_attention_without_cache(backbone: Any) -> Iterator[None]:
    """For decoding: project the few queries, and not the many keys and values.

    Since q · (W s) = (Wᵀ q) · s, every layer can attend to the encoder's states as they are. That
    saves a seventh of the arithmetic, and a cache 24 times their size, so batches can be larger.
    """
    modules = [layer.encoder_attn for layer in backbone.get_decoder().layers]
    for module in modules:
        shape = (module.num_heads, module.head_dim, -1)
        keys, values = (
            merged_weight(layer).view(shape) for layer in (module.k_proj, module.v_proj)
        )
        module.forward = partial(_attend, module, keys * module.scaling, values.mT.contiguous())
    try:
        yield
    finally:
        for module in modules:
            del module.forward


def _attend(
    module: Any,
    keys: Tensor,
    values: Tensor,
    hidden_states: Tensor,
    key_value_states: Tensor,
    attention_mask: Tensor | None,
    **_: Any,
) -> tuple[Tensor, None]:
    documents, _length, width = hidden_states.shape
    heads = module.num_heads
    queries = module.q_proj(hidden_states).view(-1, heads, module.head_dim).transpose(0, 1)
    probes = (queries @ keys).transpose(0, 1).reshape(documents, -1, width)
    # The keys' bias moves all of a query's scores alike, so the softmax does not see it.
    scores = (key_value_states @ probes.mT).mT
    if attention_mask is not None:
        row = attention_mask[:, 0, :1]
        scores = scores.where(row, -torch.inf) if row.dtype == torch.bool else scores + row
    mixed = (scores.softmax(dim=-1) @ key_value_states).view(-1, heads, width).transpose(0, 1)
    output = (mixed @ values).transpose(0, 1).reshape(hidden_states.shape) + module.v_proj.bias
    return module.out_proj(output), None
