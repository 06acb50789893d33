"""The batched, cached decoder against one that does a document at a time with no cache."""

from dataclasses import replace

import pytest
import torch
from test_training import CORPUS, PUZZLES, SHORT

from rebart.models.decoding import decode
from rebart.models.hardware import choose_hardware
from rebart.models.network import ReBart
from rebart.models.training import train


@torch.no_grad()
def plain_decoding(model, source):
    form, encoded = model.format, model.encode([source])

    def logits(tokens):
        return model.decode(torch.tensor([form.prompt + tokens]), *encoded)[0][0, -1]

    free = []
    while form.end not in free and len(free) < 2 * source.sentences:
        free.append(int(logits(free).argmax()))
    order, probability = [], 1.0
    while unused := [i for i in range(source.sentences) if i not in order]:
        shares = logits(form.target(order)[:-1])[form.target(unused)[:-1]].softmax(dim=0)
        order.append(unused[shares.argmax()])
        probability *= shares.max().item()
    return form.places(free), order, probability


@pytest.mark.parametrize("backbone", ["tiny-bart", "tiny-t5"])
@pytest.mark.parametrize("documents", [1, 1600], ids=["untrained", "half-trained"])
def test_both_decodings_are_greedy(backbone, documents, tmp_path):
    recipe = replace(SHORT, backbone=backbone, documents=documents)
    model = ReBart(recipe, choose_hardware("cpu", "fp32"))
    train(model, CORPUS["train"], recipe, tmp_path / "checkpoint")
    stories = [puzzle.sentences for puzzle in PUZZLES[:12]] + [["Ada"], ["Ada", "Jun"]]
    sources = [model.format.source(story) for story in stories]
    results = decode(model, sources)
    for source, decoded in zip(sources, results, strict=True):
        free, order, probability = plain_decoding(model, source)
        assert (decoded.free, decoded.constrained) == (free, order)
        assert decoded.confidence == pytest.approx(probability, rel=1e-3)
    assert any(decoded.free != decoded.constrained for decoded in results)
