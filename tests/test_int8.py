import platform

import pytest
import torch

from rebart import UserError
from rebart.models.hardware import choose_hardware
from rebart.models.int8 import Int8Linear
from rebart.models.network import ReBart
from rebart.models.settings import Recipe

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="int8 needs x86")


def error(found, exact):
    return ((found - exact).norm() / exact.norm()).item()


@pytest.mark.parametrize("kind", ["normal", "outliers", "saturated", "zero rows"])
def test_products_and_gradients_are_close_to_fp32(kind):
    torch.manual_seed(0)
    layer = torch.nn.Linear(256, 128).requires_grad_(False)
    x, upstream = torch.randn(4, 10, 256), torch.randn(4, 10, 128)
    if kind == "outliers":  # large features that the weights ignore, so they only cost precision
        x[..., :3] *= 200
        layer.weight[:, :3] = 0
    elif kind == "saturated":  # the largest products that AVX2 has to add in 16 bits
        x, layer.weight.data = x.sign(), layer.weight.sign()
    elif kind == "zero rows":
        x[0], upstream[1] = 0, 0
    x.requires_grad_()
    exact, found = layer(x), Int8Linear(layer)(x)
    assert error(found, exact) < 0.02
    assert error(*(torch.autograd.grad(y, x, upstream)[0] for y in (found, exact))) < 0.02


def test_a_whole_models_gradient_points_the_same_way():
    def gradient(precision):
        recipe = Recipe(backbone="tiny-bart", lora_rank=4, dropout=0)
        model = ReBart(recipe, choose_hardware("cpu", precision))
        source = model.format.source(["Ada slept.", "Ada woke."])
        model([source], [model.format.target(source, [1, 0])]).backward()
        return torch.cat([weight.grad.flatten() for weight in model.trainable().values()])

    assert 0 < error(gradient("int8"), gradient("fp32")) < 0.2


def test_it_needs_frozen_weights():
    with pytest.raises(UserError, match="lora_rank"):
        ReBart(Recipe(backbone="tiny-bart"), choose_hardware("cpu", "int8"))
