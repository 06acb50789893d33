"""The batched, cached decoder against one that does a document at a time with no cache."""

from dataclasses import replace

import pytest
import torch
from test_training import CORPUS, PUZZLES, SHORT

from rebart.models import decoding
from rebart.models.alignment import align
from rebart.models.decoding import Decoded, constrain, decode
from rebart.models.hardware import choose_hardware
from rebart.models.network import ReBart
from rebart.models.training import train


@torch.no_grad()
def plain_decoding(model, source):
    form, encoded = model.format, model.encode([source])

    def logits(tokens):
        return model.logits(model.decode(torch.tensor([form.prompt + tokens]), *encoded)[0][0, -1])

    free = []
    while (
        len(free) < form.longest_output(source)
        and (token := int(logits(free).argmax())) != form.end
    ):
        free.append(token)
    if form.recipe.output == "text":
        places, verbatim = align(free, source.pieces, form.ends_sentence)
        return Decoded(places, verbatim=verbatim)
    order, probability = [], 1.0
    while unused := [i for i in range(source.sentences) if i not in order]:
        shares = logits([source.numbers[i] for i in order])[
            [source.numbers[i] for i in unused]
        ].softmax(dim=0)
        order.append(unused[shares.argmax()])
        probability *= shares.max().item()
    return Decoded(source.places(free), order, pytest.approx(probability, rel=1e-3))


@pytest.mark.parametrize("backbone", ["tiny-bart", "tiny-t5"])
@pytest.mark.parametrize(
    "settings",
    [
        {"documents": 1},
        {"documents": 1600},
        {"documents": 160, "lora_rank": 4},
        {"documents": 160, "markers": "random"},
        {"documents": 800, "markers": "none", "output": "text"},
    ],
    ids=["untrained", "half-trained", "LoRA", "random markers", "text"],
)
def test_decoding_is_greedy(backbone, settings, tmp_path, monkeypatch):
    monkeypatch.setitem(decoding.ENCODED_TOKENS, "cpu", 150)
    monkeypatch.setitem(decoding.DECODED_TOKENS, "cpu", 500)
    recipe = replace(SHORT, backbone=backbone, **settings)
    model = ReBart(recipe, choose_hardware("cpu", "fp32"))
    train(model, CORPUS["train"], recipe, tmp_path / "checkpoint")
    stories = [puzzle.sentences for puzzle in PUZZLES[:12]] + [["Ada"], ["Ada", "Jun"]]
    sources = [model.format.source(story) for story in stories]
    results = decode(model, sources)
    assert results == [plain_decoding(model, source) for source in sources]
    assert any(decoded.free != decoded.constrained for decoded in results)
    if recipe.output == "numbers":
        alone = [(o.order, pytest.approx(o.confidence)) for o in constrain(model, sources)]
        assert [(decoded.constrained, decoded.confidence) for decoded in results] == alone


@pytest.mark.parametrize("backbone", ["tiny-bart", "tiny-t5"])
def test_the_fused_attention_that_a_gpu_uses_gives_the_same_loss_and_decoding(backbone):
    model = ReBart(replace(SHORT, backbone=backbone), choose_hardware("cpu", "fp32")).eval()
    sources, targets = zip(*map(model.format.example, PUZZLES[:12]), strict=True)
    loss, decoded = model(sources, targets).item(), decode(model, sources)
    model.backbone.set_attn_implementation("sdpa")
    assert model.backbone.get_decoder().config._attn_implementation == "sdpa"
    assert model(sources, targets).item() == pytest.approx(loss, rel=1e-4)
    close = [replace(d, confidence=pytest.approx(d.confidence, rel=1e-3)) for d in decoded]
    assert decode(model, sources) == close
