"""`rebart export --format transformers`, checked by running the code on its model card."""

import os
import re
from dataclasses import replace

import pytest
import torch
from helpers import PUZZLES, SHORT, new_model, perturbed
from tokenizers import processors

from rebart.data.documents import arrange
from rebart.models.cards import WEIGHTS, Card, write_card
from rebart.models.checkpoints import save_weights
from rebart.models.inference import generate
from rebart.models.loading import load_folder
from rebart.models.search import Search, canonical_order
from rebart.resources import RELEASED_MODEL


def model_folder(tmp_path, backbone, lora_rank):
    """A model on a backbone whose tokenizer adds `<s>` and `</s>`, as real ones do."""
    stock = new_model(replace(SHORT, backbone=backbone))
    tokenizer = stock.format.tokenizer
    tokenizer.backend_tokenizer.post_processor = processors.TemplateProcessing(
        single="<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 2)]
    )
    for part in (stock.backbone, tokenizer):
        part.save_pretrained(tmp_path / "backbone")
    recipe = replace(SHORT, backbone=str(tmp_path / "backbone"), lora_rank=lora_rank)
    save_weights(tmp_path / "model" / WEIGHTS, perturbed(new_model(recipe)))
    write_card(tmp_path / "model", Card(recipe=recipe))
    return tmp_path / "model"


def check_the_card(folder, out, documents, monkeypatch):
    monkeypatch.chdir(out)
    card = {}
    exec(re.search(r"```python\n(.*?)```", (out / "README.md").read_text(), re.S)[1], card)
    ours = load_folder(folder, "cpu", "fp32")
    inputs = [arrange(sentences, canonical_order(sentences)) for sentences in documents]
    expected = [result.order for result in Search(ours, "fast")(inputs)]
    assert len({tuple(order) for order in expected}) > 1
    assert [card["order"](sentences) for sentences in inputs] == expected
    return ours, card


@pytest.mark.parametrize(
    ("backbone", "rank"), [("tiny-bart", 4), ("tiny-bart", None), ("tiny-t5", 4)]
)
def test_stock_generate_gives_our_orders(cli, tmp_path, monkeypatch, backbone, rank):
    folder, out = model_folder(tmp_path, backbone, rank), tmp_path / "out"
    assert cli("export", "--format", "transformers", "--model", folder, "--out", out).status == 0
    documents = [puzzle.sentences for puzzle in PUZZLES[:12]]
    ours, card = check_the_card(folder, out, documents, monkeypatch)

    sources = [ours.format.source(sentences) for sentences in documents]
    for source, free in zip(sources, generate(ours, sources), strict=True):
        limit = 1 + ours.format.max_output_length(source)
        [ids] = card["model"].generate(torch.tensor([source.input_ids]), max_new_tokens=limit)
        assert card["tokenizer"].decode(ids[2:]).removesuffix("</s>").strip() == free
    assert str(tmp_path) not in (out / "README.md").read_text()
    assert len({file.stat().st_mode for file in out.iterdir()}) == 1


@pytest.mark.skipif("REBART_SHARED" not in os.environ, reason="downloads the backbone")
def test_the_released_model_is_exported(cli, tmp_path, monkeypatch):
    assert cli("export", "--format", "transformers", "--out", tmp_path).status == 0
    documents = [puzzle.sentences for puzzle in PUZZLES[:3]]
    check_the_card(RELEASED_MODEL, tmp_path, documents, monkeypatch)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [([], "--format transformers"), (["released", "--model", "m"], "not both")],
)
def test_an_unclear_export_is_refused(refused, tmp_path, arguments, cause):
    assert cause in refused("export", *arguments, "--out", tmp_path)


def test_an_export_overwrites_nothing(refused, tmp_path):
    (tmp_path / "README.md").write_text("Mine.")
    assert "another --out" in refused("export", "--format", "transformers", "--out", tmp_path)
