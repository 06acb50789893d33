"""Norm-based cross-attention (Kobayashi et al. 2020): how much each input token adds to an output.

It is the attention weight times the length of the token's value after the output projection.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from rebart.models.formats import Source
from rebart.models.lora import merged_weight
from rebart.models.network import ReBart


@torch.no_grad()
def attention_norms(model: ReBart, source: Source, order: Sequence[int]) -> Tensor:
    """By layer, head, step and input token, as the model writes `order`."""
    form = model.eval().format
    given = model.pad([form.prompt + form.target(source, order)[:-2]], form.end)
    states, mask = model.encode([source])
    parts = _cross_attentions(model)
    queries: list[Tensor] = []
    hooks = [
        query.register_forward_hook(lambda _module, _inputs, output: queries.append(output))
        for query, *_ in parts
    ]
    try:
        model.decode(given, states, mask)
    finally:
        for hook in hooks:
            hook.remove()

    config = model.backbone.config
    heads = config.decoder_attention_heads if model.is_bart else config.num_heads

    def by_head(rows: Tensor) -> Tensor:
        return torch.unflatten(rows.float(), -1, (heads, -1)).transpose(0, 1)

    layers = []
    for query, (_, key, value, output) in zip(queries, parts, strict=True):
        with model.hardware.autocast():
            keys, values = by_head(key(states)[0]), by_head(value(states)[0])
        scale = keys.shape[-1] ** -0.5 if model.is_bart else 1.0
        scores = by_head(query[0, len(form.prompt) - 1 :]) @ keys.mT * scale
        lengths = (values @ by_head(merged_weight(output)).mT).norm(dim=-1)
        layers.append(scores.softmax(dim=-1) * lengths[:, None])
    return torch.stack(layers)


def _cross_attentions(model: ReBart) -> list[tuple[Any, Any, Any, Any]]:
    """Each decoder layer's projections of queries, keys, values and output."""
    decoder = model.backbone.get_decoder()
    if model.is_bart:
        modules = [layer.encoder_attn for layer in decoder.layers]
        return [(m.q_proj, m.k_proj, m.v_proj, m.out_proj) for m in modules]
    modules = [block.layer[1].EncDecAttention for block in decoder.block]
    return [(m.q, m.k, m.v, m.o) for m in modules]
