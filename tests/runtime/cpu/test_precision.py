import platform

import pytest
import torch
from helpers import constrained, error, for_inference, hardware, new_model, perturbed, plain_model

from rebart import UserError
from rebart.corpora.built_in import toy_words
from rebart.method.formats import Example
from rebart.method.network import collate
from rebart.method.recipe import Recipe
from rebart.runtime.cpu.int8 import Int8Product, round_weight
from rebart.runtime.cpu.rounded import round_frozen_layers

x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="int8 needs x86")


@pytest.mark.parametrize(("precision", "within"), [("fp32", 1e-4), ("bf16", 0.1)])
@pytest.mark.parametrize("backbone", ["tiny-bart", "tiny-t5"])
def test_the_loss_and_the_gradients_are_the_stock_models(backbone, precision, within):
    def loss_and_gradient(model):
        torch.manual_seed(0)
        source = perturbed(model).format.source(["Ada slept.", "Ada woke."])
        loss = model(collate([Example(source, model.format.target(source, [1, 0]))], model.device))
        loss.backward()
        return loss, torch.cat([weight.grad.flatten() for weight in model.trainable().values()])

    recipe = Recipe(backbone=backbone, lora_rank=4, dropout=0)
    ours = loss_and_gradient(new_model(recipe, precision=precision))
    stock = loss_and_gradient(plain_model(recipe))
    assert max(map(error, ours, stock)) < within


@pytest.mark.parametrize(
    ("precision", "within"), [("fp32", 1e-3), pytest.param("int8", 0.5, marks=x86_only)]
)
@pytest.mark.parametrize("backbone", ["tiny-bart", "tiny-t5"])
def test_a_model_for_inference_predicts_as_before(backbone, precision, within, tmp_path):
    model = plain_model(Recipe(backbone=backbone, lora_rank=4))
    sources = [model.format.source(["Ada slept.", w, "Ada woke."]) for w in toy_words().split()]

    def probabilities(model):
        return torch.tensor([found.probability for found in constrained(model, sources)])

    untrained, before = probabilities(model), probabilities(perturbed(model))
    after = probabilities(for_inference(model, tmp_path, precision))
    assert error(after, before) < within * error(untrained, before)


@x86_only
def test_at_inference_a_row_is_rounded_alike_whatever_its_neighbours_and_its_past(tmp_path):
    model = for_inference(new_model(Recipe(backbone="tiny-bart", lora_rank=4)), tmp_path, "int8")
    layer, rows = model.backbone.get_encoder().layers[0].fc2, torch.randn(8, 128)
    first = layer(rows)[0]
    for _ in range(50):  # meanwhile, the weights are packed
        rows[1:] = torch.randn(7, 128) * 100
        assert torch.equal(layer(rows)[0], first)


@x86_only
def test_at_inference_a_models_large_features_do_not_use_up_the_levels():
    model = new_model(Recipe(backbone="tiny-bart", lora_rank=4), precision="fp32").eval()
    model.merge_lora()
    encoder = model.backbone.get_encoder()
    encoder.layernorm_embedding.bias[5] = 1000
    exact = encoder.layers[0].self_attn.q_proj
    exact.weight[:, 5] = 0
    round_frozen_layers(model)
    rows = encoder.layernorm_embedding(torch.randn(8, 64))
    assert 0 < error(encoder.layers[0].self_attn.q_proj(rows), exact(rows)) < 0.03


@x86_only
def test_merging_after_an_int8_pass_keeps_what_the_adapters_learnt():
    model = new_model(Recipe(backbone="tiny-bart", lora_rank=4), precision="int8").eval()
    sources = [model.format.source(["Ada slept.", "Ada woke."])]
    untrained, before = (
        model.encode_sources(sources).states,
        perturbed(model).encode_sources(sources).states,
    )
    model.merge_lora()
    assert error(model.encode_sources(sources).states, before) < 0.2 * error(untrained, before)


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
@pytest.mark.parametrize("rows", [1, 7, 300])
def test_the_product_without_vnni_is_the_same(rows, monkeypatch):
    x, weight, bias = torch.randn(rows, 192), torch.randn(72, 192), torch.randn(72)
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)
    product = Int8Product(weight, bias)
    as_convolution = product(x)
    product.packed = torch.ops.onednn.qlinear_prepack(round_weight(weight)[0], None)
    torch.testing.assert_close(product(x), as_convolution)


@x86_only
@pytest.mark.parametrize(("backbone", "rounds_forward"), [("tiny-bart", True), ("tiny-t5", False)])
def test_int8_keeps_a_models_gradient_and_rounds_no_forward_pass_of_t5(backbone, rounds_forward):
    def logits_and_gradient(precision):
        recipe = Recipe(backbone=backbone, lora_rank=4, dropout=0)
        model = new_model(recipe, precision=precision)
        source = model.format.source(["Ada slept.", "Ada woke."])
        model(
            collate([Example(source, model.format.target(source, [1, 0]))], model.device)
        ).backward()
        outputs, _ = model.decode(
            torch.tensor([model.format.decoder_prefix]), model.encode_sources([source])
        )
        gradients = [weight.grad.flatten() for weight in model.trainable().values()]
        return model.logits(outputs), torch.cat(gradients)

    logits, gradient = logits_and_gradient("int8")
    in_bf16 = hardware("cpu", "int8").dtype == torch.bfloat16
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
    assert hardware("cpu", "auto", frozen=frozen).precision == wanted


def test_apples_gpu_is_used_if_it_is_asked_for_and_there(monkeypatch):
    monkeypatch.setattr(torch.mps, "device_count", lambda: 0)
    with pytest.raises(UserError, match="finds no device 'mps'"):
        hardware("mps")
    monkeypatch.setattr(torch.mps, "device_count", lambda: 1)
    chosen = hardware("mps", "auto", frozen=True)
    assert (chosen.device.type, chosen.precision) == ("mps", "fp32")
    assert hardware("auto").device.type != "mps"
