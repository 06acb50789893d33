"""LoRA on every linear layer: peft's adapters, with a forward and a backward pass of our own.

peft scales and adds the adapter's output in two further passes over the activations. Here it is
accumulated into the frozen product, which may be taken in 8 bits.
"""

from functools import cached_property
from typing import Any

import torch
from peft import LoraConfig, inject_adapter_in_model
from peft.tuners.lora import Linear
from torch import Tensor, nn

from rebart.models.products import FloatProduct, Int8Product

# A feed-forward block's second layer reads sparse features that 8 bits cannot resolve. In BART it
# would add more error than all the other layers together.
KEPT_IN_FLOATS = ".fc2"


class AdaptedLinear(Linear):
    int8_forward = int8_backward = False

    @cached_property
    def product(self) -> FloatProduct | Int8Product:
        return (Int8Product if self.int8_forward else FloatProduct)(self.weight, self.bias)

    @cached_property
    def transposed_product(self) -> FloatProduct | Int8Product:
        return (Int8Product if self.int8_backward else FloatProduct)(self.weight.T)

    def forward(self, x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        rows = x.to(self.weight.dtype).reshape(-1, x.shape[-1])
        if self.merged:
            output = self.product(rows)
        else:
            [name] = self.active_adapters
            down = self.lora_A[name].weight.to(rows.dtype)
            up = (self.lora_B[name].weight * self.scaling[name]).to(rows.dtype)
            output = _Adapted.apply(rows, down, up, self)
        return output.view(*x.shape[:-1], -1)

    def merge(self, *args: Any, **kwargs: Any) -> None:
        super().merge(*args, **kwargs)
        for stale in ("product", "transposed_product"):
            vars(self).pop(stale, None)


class _Adapted(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, down: Tensor, up: Tensor, layer: AdaptedLinear) -> Tensor:
        thin = x @ down.T
        ctx.layer = layer
        ctx.save_for_backward(x, thin, down, up)
        return layer.product(x, (thin, up.T))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, Tensor, None]:
        x, thin, down, up = ctx.saved_tensors
        gradient = gradient.contiguous()
        of_thin = gradient @ up
        wanted = ctx.needs_input_grad[0]
        of_x = ctx.layer.transposed_product(gradient, (of_thin, down)) if wanted else None
        return of_x, of_thin.T @ x, gradient.T @ thin, None


def add_lora(backbone: Any, rank: int, int8: bool) -> None:
    head = backbone.get_output_embeddings()
    layers = [n for n, m in backbone.named_modules() if type(m) is nn.Linear and m is not head]
    backbone.requires_grad_(False)
    config = LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=layers)
    config._register_custom_module({nn.Linear: AdaptedLinear})
    inject_adapter_in_model(config, backbone)
    # Rounding T5's forward pass leaves its loss as it is, but turns its gradient.
    rounds_forward = int8 and backbone.config.model_type == "bart"
    for name in layers:
        layer = backbone.get_submodule(name)
        layer.int8_forward = rounds_forward and not name.endswith(KEPT_IN_FLOATS)
        layer.int8_backward = int8
        # Small updates vanish in bf16, so the adapters are kept in fp32.
        layer.lora_A.float()
        layer.lora_B.float()


@torch.no_grad()
def merged_weight(layer: Any) -> Tensor:
    """The matrix of a linear layer, with its adapter if it has one."""
    weight: Tensor = layer.weight
    if getattr(layer, "merged", True):
        return weight
    [adapter] = layer.active_adapters
    return weight.add(layer.get_delta_weight(adapter)).to(weight.dtype)
