"""Frozen linear layers in 8-bit integers, for x86 processors without bf16.

Activations and gradients are rounded row by row, weights per output. A few features of BART are
far larger than the rest and would use up the 8 bits, so they are multiplied in fp32, as in
LLM.int8() (Dettmers et al. 2022). LoRA's own matrices, the attention and the logits stay in fp32.
"""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

# AVX2 adds two products in 16 bits, where 2 * 255 * 63 is the most that cannot overflow.
WEIGHT_LEVELS = 63
ACTIVATION_LEVELS = 255
TINY = 1e-30
EXACT_ONE_IN = 64


class Int8Product:
    """`x @ weight.T + bias`."""

    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        self.scales = weight.abs().amax(dim=1).clamp_min(TINY) / WEIGHT_LEVELS
        levels = (weight / self.scales[:, None]).round_()
        self.packed = torch.ops.onednn.qlinear_prepack(levels.to(torch.int8).contiguous(), None)
        self.zero_points = torch.zeros(len(weight), dtype=torch.long)
        bias = torch.zeros(len(weight)) if bias is None else bias
        self.offsets = torch.stack([levels.sum(dim=1) * self.scales, bias])
        self.weight = weight.detach()

    def __call__(self, x: Tensor) -> Tensor:
        rows = x.reshape(-1, x.shape[-1])
        peaks = torch.maximum(rows.amax(dim=0), -rows.amin(dim=0))
        outliers = peaks.topk(len(peaks) // EXACT_ONE_IN).indices
        rest = rows.index_fill(1, outliers, 0)
        low = rest.amin(dim=1, keepdim=True)
        step = (rest.amax(dim=1, keepdim=True) - low).clamp_min_(TINY) / ACTIVATION_LEVELS
        # A row is `low + step * levels`; half a step turns the cast's truncation into rounding.
        levels = rest.sub_(low - step / 2).mul_(1 / step).to(torch.int16).to(torch.uint8)
        product: Tensor = torch.ops.onednn.qlinear_pointwise(
            *(levels, 1.0, 0),
            *(self.packed, self.scales, self.zero_points, None),
            *(1.0, 0, torch.float32, "none", [], ""),
        )
        product.mul_(step).addmm_(
            torch.cat([low, torch.ones_like(low), rows.index_select(1, outliers)], dim=1),
            torch.cat([self.offsets, self.weight.index_select(1, outliers).T]),
        )
        return product.view(*x.shape[:-1], -1)


class Int8Linear(nn.Linear):
    """Stands in for a frozen `nn.Linear`, whose fp32 parameters it shares."""

    def __init__(self, frozen: nn.Linear) -> None:
        super().__init__(frozen.in_features, frozen.out_features, device="meta")
        self.weight, self.bias = frozen.weight, frozen.bias
        self.product = Int8Product(self.weight, self.bias)

    @cached_property
    def transposed_product(self) -> Int8Product:
        return Int8Product(self.weight.T)

    def forward(self, input: Tensor) -> Tensor:
        output: Tensor = _StraightThrough.apply(input, self)
        return output


class _StraightThrough(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, layer: Int8Linear) -> Tensor:
        ctx.layer = layer
        return layer.product(x)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.layer.transposed_product(gradient), None
