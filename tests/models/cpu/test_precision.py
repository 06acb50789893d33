import platform

import pytest
import torch
from helpers import error, for_inference, new_model, perturbed

from rebart import UserError
from rebart.data.toy import toy_words
from rebart.models.cpu.int8 import Int8Product
from rebart.models.hardware import choose_hardware
from rebart.models.inference import predict_orders
from rebart.models.network import ReBart
from rebart.models.settings import Recipe

x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="int8 needs x86")


@pytest.mark.parametrize(("precision", "within"), [("fp32", 1e-4), ("bf16", 0.1)])
@pytest.mark.parametrize("backbone", ["tiny-bart", "tiny-t5"])
def test_the_loss_and_the_gradients_are_the_stock_models(backbone, precision, within):
    def loss_and_gradient(model):
        torch.manual_seed(0)
        source = perturbed(model).format.source(["Ada slept.", "Ada woke."])
        loss = model([source], [model.format.target(source, [1, 0])])
        loss.backward()
        return loss, torch.cat([weight.grad.flatten() for weight in model.trainable().values()])

    recipe = Recipe(backbone=backbone, lora_rank=4, dropout=0)
    ours = loss_and_gradient(new_model(recipe, precision=precision))
    stock = loss_and_gradient(ReBart(recipe, choose_hardware("cpu", "fp32")))
    assert max(map(error, ours, stock)) < within


@pytest.mark.parametrize(
    ("precision", "within"), [("fp32", 1e-3), pytest.param("int8", 0.5, marks=x86_only)]
)
@pytest.mark.parametrize("backbone", ["tiny-bart", "tiny-t5"])
def test_a_model_for_inference_predicts_as_before(backbone, precision, within, tmp_path):
    model = ReBart(Recipe(backbone=backbone, lora_rank=4), choose_hardware("cpu", "fp32"))
    sources = [model.format.source(["Ada slept.", w, "Ada woke."]) for w in toy_words().split()]

    def probabilities(model):
        return torch.tensor([probability for _, probability in predict_orders(model, sources)])

    untrained, before = probabilities(model), probabilities(perturbed(model))
    after = probabilities(for_inference(model, tmp_path, precision))
    assert error(after, before) < within * error(untrained, before)


@x86_only
def test_merging_after_an_int8_pass_keeps_what_the_adapters_learnt():
    model = new_model(Recipe(backbone="tiny-bart", lora_rank=4), precision="int8").eval()
    sources = [model.format.source(["Ada slept.", "Ada woke."])]
    untrained, before = model.encode(sources).states, perturbed(model).encode(sources).states
    model.merge_lora()
    assert error(model.encode(sources).states, before) < 0.2 * error(untrained, before)


@x86_only
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("kind", ["normal", "outliers", "saturated", "zero rows", "uneven rows"])
def test_an_int8_product_is_close_to_the_exact_one(kind, dtype):
    torch.manual_seed(0)
    x, weight, bias = torch.randn(40, 256), torch.randn(128, 256), torch.randn(128)
    if kind == "outliers":  # large features that the weights ignore, so they only cost precision
        x[:, :3] *= 200
        weight[:, :3] = 0
    elif kind == "saturated":  # the largest products that AVX2 has to add in 16 bits
        x, weight = x.sign(), weight.sign()
    elif kind == "zero rows":
        x[0], weight[1] = 0, 0
    elif kind == "uneven rows":  # as gradients are
        x, bias = x * torch.logspace(-9, 2, 40)[:, None], bias * 0
    exact = x @ weight.T + bias
    product = Int8Product(weight.to(dtype), bias.to(dtype))
    found = product(x.to(dtype))
    assert max(map(error, found, exact)) < 0.03


@x86_only
@pytest.mark.parametrize(("backbone", "rounds_forward"), [("tiny-bart", True), ("tiny-t5", False)])
def test_int8_keeps_a_models_gradient_and_rounds_no_forward_pass_of_t5(backbone, rounds_forward):
    def logits_and_gradient(precision):
        recipe = Recipe(backbone=backbone, lora_rank=4, dropout=0)
        model = new_model(recipe, precision=precision)
        source = model.format.source(["Ada slept.", "Ada woke."])
        model([source], [model.format.target(source, [1, 0])]).backward()
        outputs, _ = model.decode(
            torch.tensor([model.format.decoder_prefix]), model.encode([source])
        )
        gradients = [weight.grad.flatten() for weight in model.trainable().values()]
        return model.logits(outputs), torch.cat(gradients)

    logits, gradient = logits_and_gradient("int8")
    in_bf16 = choose_hardware("cpu", "int8").dtype == torch.bfloat16
    unrounded, _ = logits_and_gradient("bf16" if in_bf16 else "fp32")
    assert torch.equal(logits, unrounded) != rounds_forward
    assert 0 < error(gradient, logits_and_gradient("fp32")[1]) < 0.2


@x86_only
def test_int8_needs_frozen_weights():
    with pytest.raises(UserError, match="lora_rank"):
        new_model(precision="int8")


@pytest.mark.parametrize(
    ("flags", "frozen", "wanted"),
    [
        ([], True, "fp32"),
        (["avx2"], False, "fp32"),
        pytest.param(["avx2"], True, "int8", marks=x86_only),
        (["avx2", "avx512_vnni", "avx512_bf16"], False, "bf16"),
        pytest.param(["avx2", "avx512_vnni", "avx512_bf16"], True, "int8", marks=x86_only),
        (["avx2", "avx512_vnni", "avx512_bf16", "amx_bf16"], True, "bf16"),
    ],
)
def test_the_precision_follows_the_processor(flags, frozen, wanted, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: dict.fromkeys(flags, True))
    assert choose_hardware("cpu", frozen=frozen).precision == wanted


def test_apples_gpu_is_used_if_it_is_asked_for_and_there(monkeypatch):
    monkeypatch.setattr(torch.mps, "device_count", lambda: 0)
    with pytest.raises(UserError, match="finds no device 'mps'"):
        choose_hardware("mps")
    monkeypatch.setattr(torch.mps, "device_count", lambda: 1)
    chosen = choose_hardware("mps", frozen=True)
    assert (chosen.device.type, chosen.precision) == ("mps", "fp32")
    assert choose_hardware("auto").device.type != "mps"
