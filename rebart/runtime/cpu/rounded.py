"""int8 for inference, where a BART's weights are rounded and its outliers are chosen only once.

Training takes the largest features of each batch as its outliers. Here, that would let a document's
result depend on its neighbours.
"""

from collections.abc import Mapping
from contextlib import ExitStack
from itertools import count
from typing import Any

import torch
from torch import Tensor, nn

from rebart.runtime.cpu.int8 import (
    frozen_layers,
    int8_product,
    largest_features,
    pack_levels,
    round_weight,
)
from rebart.runtime.model import Model

# Packing a weight pays for itself after about 5 to 30 products, by processor. It changes no result.
PRODUCTS_BEFORE_PACKING = 16
SAMPLE = (  # model-written, in several genres
    "By noon the ferry had still not come, so Mara walked home along the shore.",
    "we took so many pictures at the wedding, and everyone had a great time!",
    "We propose a method that estimates both parameters from 1,200 noisy samples (p < 0.05).",
    '"Who left the gate open?" asks Captain Reyes, before he is arrested in 1943.',
    "Finally, our experiments show that it outperforms the previous approaches.",
    "Tom wanted a new bike.",
)


class RoundedLinear(nn.Module):
    """A linear layer whose buffers hold all that it needs, so that they can be saved."""

    levels: Tensor  # (inputs, outputs), in int8
    scales: Tensor  # (outputs,)
    bias: Tensor  # (outputs,)
    outliers: Tensor  # the indices of the inputs that are multiplied as floats
    outlier_weights: Tensor  # (outputs, outliers)

    def __init__(self, buffers: Mapping[str, Tensor]) -> None:
        super().__init__()
        for name, tensor in buffers.items():
            self.register_buffer(name, tensor)
        self.operand, self.products = self.levels.to_mkldnn(), count()

    def forward(self, x: Tensor) -> Tensor:
        if next(self.products) == PRODUCTS_BEFORE_PACKING:
            self.operand = pack_levels(self.levels.T)
        rows = x.detach().to(self.bias.dtype).reshape(-1, x.shape[-1])
        weights = (self.operand, self.scales, self.bias, self.outlier_weights)
        return int8_product(rows, rows.abs(), self.outliers, *weights).view(*x.shape[:-1], -1)


@torch.no_grad()
def round_frozen_layers(model: Model) -> None:
    """Replace the frozen linear layers of a BART whose adapters have been merged."""
    layers = frozen_layers(model)
    outliers = _outliers(model, list(layers.values())) if layers else {}
    for name, layer in layers.items():
        weight, chosen = layer.weight.detach(), outliers[layer]
        levels, scales = round_weight(weight)
        buffers = {"levels": levels.T.contiguous(), "scales": scales, "bias": layer.bias.detach()}
        buffers |= {"outliers": chosen, "outlier_weights": weight[:, chosen]}
        if "encoder_attn" in name:  # `UncachedCrossAttention` and attention maps read these
            buffers["weight"] = weight
        model.backbone.set_submodule(name, RoundedLinear(buffers))


def restore_rounded_layers(model: Model, tensors: Mapping[str, Tensor]) -> None:
    """Put in the rounded layers whose buffers are in `tensors`, under their names in the model."""
    by_layer: dict[str, dict[str, Tensor]] = {}
    for key, tensor in tensors.items():
        layer, _, name = key.rpartition(".")
        by_layer.setdefault(layer, {})[name] = tensor
    for layer, buffers in by_layer.items():
        if "levels" in buffers:
            model.set_submodule(layer, RoundedLinear(buffers))


def _outliers(model: Model, layers: list[nn.Linear]) -> dict[nn.Module, Tensor]:
    """Each layer's largest inputs, as the model reads `SAMPLE` and writes its numbers and text."""
    peaks: dict[nn.Module, list[Tensor]] = {layer: [] for layer in layers}

    def record(layer: nn.Module, inputs: Any) -> None:
        peaks[layer].append(inputs[0].abs().amax(dim=(0, 1)).float())

    form, order = model.format, range(len(SAMPLE))
    source = form.source(SAMPLE)
    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_pre_hook(record))
        encoded = model.encode_sources([source])
        for output in (source.number_ids[: len(SAMPLE)], form.text(source, order)):
            model.decode(torch.tensor([form.decoder_prefix + output]), encoded)
    return {layer: largest_features(torch.stack(rows)) for layer, rows in peaks.items()}
