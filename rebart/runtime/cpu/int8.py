"""Frozen linear layers in 8-bit integers, which x86 processors multiply twice as fast as bf16.

Activations and gradients are rounded row by row, and weights per output. A few of BART's features
are far larger than the rest and would use up the 8 bits, so they are multiplied as floats, as in
LLM.int8() (Dettmers et al. 2022).
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor, nn

from rebart.runtime.model import Model

LEVELS = 127
LEVELS_WITHOUT_VNNI = 63  # two products are then added in 16 bits, where 2 * 255 * 63 just fits
ZERO_POINT = 128
EPSILON = 1e-30
FEATURES_PER_OUTLIER = 64
POINTWISE = ([1, 1], [0, 0], [1, 1], 1)  # a convolution's stride, padding, dilation and groups


def frozen_layers(model: Model) -> dict[str, nn.Linear]:
    """The backbone's frozen linear layers, but for its output layer."""
    head = model.backbone.get_output_embeddings()
    return {
        name: layer
        for name, layer in model.backbone.named_modules()
        if type(layer) is nn.Linear and layer is not head and not layer.weight.requires_grad
    }


def pack_frozen_layers(model: Model) -> None:
    int8 = model.hardware.precision == "int8"
    for name, layer in frozen_layers(model).items():
        # Rounding BART's fc2 adds more error than all other layers together, which predictions
        # can bear, but training is spared. In T5, an int8 forward pass distorts the gradient.
        int8_forward = int8 and model.is_bart and "fc2" not in name
        model.backbone.set_submodule(name, PackedLinear(layer, int8_forward, int8))


class PackedLinear(nn.Module):
    """A frozen `nn.Linear`. Its weight is packed for each pass at first use, in int8 or floats."""

    def __init__(self, linear: nn.Linear, int8_forward: bool, int8_backward: bool) -> None:
        super().__init__()
        self.weight, self.bias = linear.weight, linear.bias
        self.int8_forward, self.int8_backward = int8_forward, int8_backward

    def forward(self, x: Tensor) -> Tensor:
        rows = x.to(self.weight.dtype).reshape(-1, x.shape[-1])
        output: Tensor = _FrozenLinear.apply(rows, self)
        return output.view(*x.shape[:-1], -1)

    @cached_property
    def forward_product(self) -> Callable[[Tensor], Tensor]:
        return (Int8Product if self.int8_forward else float_product)(self.weight, self.bias)

    @cached_property
    def backward_product(self) -> Callable[[Tensor], Tensor]:
        return (Int8Product if self.int8_backward else float_product)(self.weight.T, None)


class _FrozenLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, layer: PackedLinear) -> Tensor:
        ctx.layer = layer
        return layer.forward_product(x)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.layer.backward_product(gradient.contiguous()), None


class Int8Product:
    """Called with x (rows, inputs), it returns about `x @ weight.T + bias` (rows, outputs)."""

    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        self.weight = weight.detach()
        self.bias = weight.new_zeros(len(weight)) if bias is None else bias.detach()
        levels, self.scales = round_weight(self.weight)
        self.packed = pack_levels(levels)

    def __call__(self, x: Tensor) -> Tensor:
        magnitudes = x.abs()
        outliers = largest_features(magnitudes)
        weights = (self.packed, self.scales, self.bias, _columns(self.weight, outliers))
        return int8_product(x, magnitudes, outliers, *weights)


def round_weight(weight: Tensor) -> tuple[Tensor, Tensor]:
    """Its levels (outputs, inputs) in int8, and each output's scale."""
    most = LEVELS if _has_vnni() else LEVELS_WITHOUT_VNNI
    scales = weight.abs().amax(dim=1).float().clamp_min(EPSILON) / most
    return (weight / scales[:, None]).round_().to(torch.int8), scales


def pack_levels(levels: Tensor) -> Any:
    """A weight's levels (outputs, inputs), in the layout that oneDNN multiplies fastest."""
    if _has_vnni():
        return torch.ops.onednn.qlinear_prepack(levels.contiguous(), None)
    # Without VNNI, its linear layer repacks the weight at each call. A 1×1 convolution does not.
    kernel, scales = levels.contiguous()[..., None, None], torch.ones(len(levels))
    return torch.ops.onednn.qconv_prepack(kernel, scales, 1.0, ZERO_POINT, *POINTWISE, None)


def largest_features(magnitudes: Tensor) -> Tensor:
    """The indices of the outliers among the columns of `magnitudes` (rows, inputs)."""
    count = magnitudes.shape[1] // FEATURES_PER_OUTLIER
    return _amax(magnitudes, dim=0).topk(count, sorted=False).indices


def int8_product(
    x: Tensor,  # (rows, inputs)
    magnitudes: Tensor,  # `x.abs()`, which is overwritten
    outliers: Tensor,
    weight: Tensor,  # the levels, as a tensor of oneDNN's
    scales: Tensor,
    bias: Tensor,
    outlier_weights: Tensor,  # (outputs, outliers)
) -> Tensor:
    step = _amax(magnitudes.index_fill_(1, outliers, 0), dim=1)[:, None].clamp_min(EPSILON)
    step /= LEVELS - 1  # a level to spare, as `step` and the quotients are themselves rounded
    rounded = torch.div(x, step, out=magnitudes).index_fill_(1, outliers, 0).round_()
    levels = rounded.to(torch.int8).view(torch.uint8).bitwise_xor_(ZERO_POINT)
    product: Tensor = _multiply_levels(levels, weight, scales, x.dtype)
    torch.addcmul(bias, product, step, out=product)
    return product.addmm_(_columns(x, outliers), outlier_weights.T)


def float_product(weight: Tensor, bias: Tensor | None) -> Callable[[Tensor], Tensor]:
    """The same product, unrounded."""
    if weight.dtype == torch.bfloat16 and torch.cpu.get_capabilities().get("avx512_bf16"):
        # Pack the weight once: repacking it at every call dominates the time of small batches.
        packed = torch.ops.mkldnn._reorder_linear_weight(weight)
        return lambda x: torch.ops.mkldnn._linear_pointwise(x, packed, bias, "none", [], "")
    return partial(nn.functional.linear, weight=weight, bias=bias)


def _multiply_levels(levels: Tensor, weight: Tensor, scales: Tensor, dtype: torch.dtype) -> Any:
    operands = (1.0, ZERO_POINT, weight, scales, torch.zeros_like(scales, dtype=torch.long), None)
    output: Any = (1.0, 0, dtype, "none", [], "")  # neither rounded nor activated
    if weight.ndim == 2:
        return torch.ops.onednn.qlinear_pointwise(levels, *operands, *output)
    image = levels[None, None].permute(0, 3, 1, 2)  # (1, inputs, 1, rows), with channels last
    return torch.ops.onednn.qconv_pointwise(image, *operands, *POINTWISE, *output)[0, :, 0].T


def _has_vnni() -> bool:
    return any(map(torch.cpu.get_capabilities().get, ("avx512_vnni", "avx_vnni")))


def _columns(matrix: Tensor, chosen: Tensor) -> Tensor:
    return matrix.gather(1, chosen.expand(len(matrix), -1))


def _amax(magnitudes: Tensor, dim: int) -> Tensor:
    """Positive floats sort as their bits do, and torch compares integers five times as fast."""
    bits = torch.int16 if magnitudes.element_size() == 2 else torch.int32
    return magnitudes.view(bits).amax(dim).view(magnitudes.dtype)
