"""Two ways to take `x @ weight.T + bias` for a frozen weight, plus terms of low rank.

x86 processors multiply 8-bit integers twice as fast as bf16. Activations and gradients are rounded
row by row, weights per output. A few features of BART are far larger than the rest and would use up
the 8 bits, so they are multiplied as floats, as in LLM.int8() (Dettmers et al. 2022).
"""

from collections.abc import Sequence

import torch
from torch import Tensor

LEVELS = 127
# Without VNNI two products are added in 16 bits, where 2 * 255 * 63 is the most that fits.
NARROW_LEVELS = 63
ZERO = 128
TINY = 1e-30
EXACT_ONE_IN = 64
Term = tuple[Tensor, Tensor]  # two thin matrices, whose product is added


class FloatProduct:
    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        self.weight, self.bias = weight, bias
        # oneDNN would otherwise rearrange the matrix at each call, which few rows do not repay.
        in_bf16 = weight.is_cpu and weight.dtype == torch.bfloat16
        packs = in_bf16 and torch.cpu.get_capabilities().get("avx512_bf16")
        self.packed = torch.ops.mkldnn._reorder_linear_weight(weight) if packs else None

    def __call__(self, x: Tensor, *terms: Term) -> Tensor:
        if self.packed is None:
            product = torch.nn.functional.linear(x, self.weight, self.bias)
        else:
            product = torch.ops.mkldnn._linear_pointwise(x, self.packed, self.bias, "none", [], "")
        return _add(product, terms)


class Int8Product:
    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        levels = LEVELS if _has_vnni() else NARROW_LEVELS
        self.weight = weight.detach()
        self.bias = weight.new_zeros(len(weight)) if bias is None else bias.detach()
        self.scales = self.weight.abs().amax(dim=1).float().clamp_min(TINY) / levels
        rounded = (self.weight / self.scales[:, None]).round_().to(torch.int8)
        self.packed = torch.ops.onednn.qlinear_prepack(rounded.contiguous(), None)
        self.zero_points = torch.zeros(len(weight), dtype=torch.long)

    def __call__(self, x: Tensor, *terms: Term) -> Tensor:
        rest = x.abs()
        outliers = _peaks(rest, dim=0).topk(x.shape[1] // EXACT_ONE_IN, sorted=False).indices
        step = _peaks(rest.index_fill_(1, outliers, 0), dim=1)[:, None].clamp_min(TINY)
        step /= LEVELS - 1  # a level to spare, as `step` and the quotients are themselves rounded
        torch.div(x, step, out=rest).index_fill_(1, outliers, 0).round_()
        levels = rest.to(torch.int8).view(torch.uint8).bitwise_xor_(ZERO)
        product: Tensor = torch.ops.onednn.qlinear_pointwise(
            *(levels, 1.0, ZERO),
            *(self.packed, self.scales, self.zero_points, None),
            *(1.0, 0, x.dtype, "none", [], ""),
        )
        torch.addcmul(self.bias, product, step, out=product)
        return _add(product, [*terms, (_columns(x, outliers), _columns(self.weight, outliers).T)])


def _add(product: Tensor, terms: Sequence[Term]) -> Tensor:
    """All the terms in one pass over `product`."""
    if len(terms) > 1:
        lefts, rights = zip(*terms, strict=True)
        terms = [(torch.cat(lefts, dim=1), torch.cat(rights))]
    return product.addmm_(*terms[0]) if terms else product


def _columns(matrix: Tensor, chosen: Tensor) -> Tensor:
    return matrix.gather(1, chosen.expand(len(matrix), -1))


def _peaks(magnitudes: Tensor, dim: int) -> Tensor:
    """Positive floats sort as their bits do, and torch compares integers five times as fast."""
    bits = torch.int16 if magnitudes.element_size() == 2 else torch.int32
    return magnitudes.view(bits).amax(dim).view(magnitudes.dtype)


def _has_vnni() -> bool:
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(flag) for flag in ("avx512_vnni", "avx_vnni"))
