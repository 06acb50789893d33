"""Looking inside a model: its cross-attention, its sentence vectors, and its loss on plain text."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import accumulate, chain
from typing import Any

import torch
from torch import Tensor

from rebart.method.formats import Example, Source
from rebart.method.network import collate, pad
from rebart.runtime.model import Model


@torch.no_grad()
def attention_norms(model: Model, source: Source, order: Sequence[int]) -> Tensor:
    """Norm-based cross-attention (Kobayashi et al. 2020) as the model writes `order`.

    It is an attention weight times the length of that token's value after the output projection.
    The shape is (layer, head, step, source token). Any LoRA adapters must have been merged.
    """
    form, config = model.eval().format, model.backbone.config
    ids = pad([form.decoder_prefix + form.target(source, order)[:-2]], model.device)
    encoded, projections = model.encode_sources([source]), _cross_attention_projections(model)
    queries: list[Tensor] = []
    with ExitStack() as hooks:
        for query, *_ in projections:
            hooks.enter_context(query.register_forward_hook(lambda *call: queries.append(call[-1])))
        model.decode(ids, encoded)

    def by_head(rows: Tensor) -> Tensor:  # (length, hidden) to (head, length, head size)
        heads = config.decoder_attention_heads if model.is_bart else config.num_heads
        return torch.unflatten(rows.float(), -1, (heads, -1)).transpose(0, 1)

    layers = []
    for query, (_, key, value, output) in zip(queries, projections, strict=True):
        with model.autocast():
            keys, values = by_head(key(encoded.states)[0]), by_head(value(encoded.states)[0])
        scale = keys.shape[-1] ** -0.5 if model.is_bart else 1.0
        scores = by_head(query[0, len(form.decoder_prefix) - 1 :]) @ keys.mT * scale
        lengths = (values @ by_head(output.weight).mT).norm(dim=-1)  # (head, source token)
        layers.append(scores.softmax(dim=-1) * lengths[:, None])
    return torch.stack(layers)


@torch.no_grad()
def sentence_vectors(model: Model, sources: Sequence[Source]) -> Tensor:
    """The mean of the encoder's last layer over each sentence's tokens: (sentence, hidden)."""
    encoded = model.eval().encode_sources(sources)
    first = len(model.format.bos) + 2  # past [shuffled] and a marker
    vectors = []
    for states, source in zip(encoded.states.float().cpu(), sources, strict=True):
        starts = accumulate((len(ids) + 1 for ids in source.sentence_ids), initial=first)
        spans = zip(starts, source.sentence_ids, strict=False)
        vectors += [states[start : start + len(ids)].mean(dim=0) for start, ids in spans]
    return torch.stack(vectors)


@torch.no_grad()
def text_loss(model: Model, source: Source, order: Sequence[int]) -> float:
    """The loss of writing the sentences in `order` from an unmarked input, as in pre-training."""
    form = model.eval().format
    unmarked = [*form.bos, *chain(*source.sentence_ids), form.eos_id]
    example = Example(replace(source, input_ids=unmarked), form.text(source, order))
    return float(model(collate([example], model.device)))


def _cross_attention_projections(model: Model) -> list[tuple[Any, Any, Any, Any]]:
    """Each decoder layer's projections of queries, keys, values and output."""
    decoder = model.backbone.get_decoder()
    if model.is_bart:
        modules = [layer.encoder_attn for layer in decoder.layers]
        return [(m.q_proj, m.k_proj, m.v_proj, m.out_proj) for m in modules]
    modules = [block.layer[1].EncDecAttention for block in decoder.block]
    return [(m.q, m.k, m.v, m.o) for m in modules]
