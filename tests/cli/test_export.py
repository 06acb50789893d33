"""`rebart export --format transformers`, checked by running the code on its model card."""

import errno
import os
import re
from dataclasses import replace

import pytest
import torch
from helpers import PUZZLES, SHORT, new_model, perturbed
from tokenizers import processors
from transformers import AutoConfig, AutoModelForSeq2SeqLM, AutoTokenizer, PreTrainedTokenizerBase

from rebart.documents import arrange
from rebart.method.backbones import TINY
from rebart.method.formats import with_markers
from rebart.ordering.folders import WEIGHTS, Card, load_folder, read_card, write_card
from rebart.ordering.queries import Query
from rebart.ordering.search import Search, canonical_order
from rebart.resources import RELEASED_MODEL
from rebart.runtime.batched_decoding import generate
from rebart.runtime.checkpoints import save_weights


def tiny_backbone(backbone):
    """The network, and a tokenizer that adds `<s>` and `</s>`, as real ones do."""
    stock = new_model(replace(SHORT, backbone=backbone))
    tokenizer = stock.format.tokenizer
    tokenizer.backend_tokenizer.post_processor = processors.TemplateProcessing(
        single="<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 2)]
    )
    return stock.backbone, tokenizer


def model_folder(tmp_path, network, tokenizer, lora_rank):
    for part in (network, tokenizer):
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
    expected = [found.order for found in Search(ours, "fast")([Query(s, {}) for s in inputs])]
    assert len({tuple(order) for order in expected}) > 1
    assert [card["order"](sentences) for sentences in inputs] == expected
    return ours, card


@pytest.mark.parametrize(
    ("backbone", "rank"), [("tiny-bart", 4), ("tiny-bart", None), ("tiny-t5", 4)]
)
def test_stock_generate_gives_our_orders(cli, tmp_path, monkeypatch, backbone, rank):
    folder, out = model_folder(tmp_path, *tiny_backbone(backbone), rank), tmp_path / "out"
    assert cli("export", "--format", "transformers", "--model", folder, "--out", out).status == 0
    documents = [puzzle.sentences for puzzle in PUZZLES[:12]]
    ours, card = check_the_card(folder, out, documents, monkeypatch)

    sources = [ours.format.source(sentences) for sentences in documents]
    for source, free in zip(sources, generate(ours, sources), strict=True):
        limit = 1 + source.max_output_length
        [ids] = card["model"].generate(torch.tensor([source.input_ids]), max_new_tokens=limit)
        assert card["tokenizer"].decode(ids[2:]).removesuffix(
            "</s>"
        ).strip() == ours.format.tokenizer.decode(free)
    assert str(tmp_path) not in (out / "README.md").read_text()
    assert len({file.stat().st_mode for file in out.iterdir()}) == 1


@pytest.mark.skipif("REBART_SHARED" not in os.environ, reason="downloads BART's tokenizer")
def test_barts_own_tokenizer_gives_our_input(cli, tmp_path, monkeypatch):
    released, out = read_card(RELEASED_MODEL).recipe, tmp_path / "out"
    tokenizer = AutoTokenizer.from_pretrained(released.backbone, revision=released.revision)
    config = AutoConfig.for_model(**TINY["tiny-bart"], vocab_size=len(tokenizer))
    folder = model_folder(tmp_path, AutoModelForSeq2SeqLM.from_config(config), tokenizer, 4)
    assert cli("export", "--format", "transformers", "--model", folder, "--out", out).status == 0
    documents = [puzzle.sentences for puzzle in PUZZLES[:12]]
    ours, card = check_the_card(folder, out, documents, monkeypatch)
    marked = " ".join(with_markers(documents[0]))
    assert card["tokenizer"](marked).input_ids == ours.format.source(documents[0]).input_ids


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [([], "--format transformers"), (["released", "--model", "m"], "not both")],
)
def test_an_unclear_export_is_refused(refused, tmp_path, arguments, cause):
    assert cause in refused("export", *arguments, "--out", tmp_path)


def test_an_export_is_whole_or_absent_and_has_one_writer(cli, tmp_path, monkeypatch):
    folder, out = model_folder(tmp_path, *tiny_backbone("tiny-bart"), 4), tmp_path / "new" / "out"
    command, meanwhile = ("export", "--format", "transformers", "--model", folder, "--out", out), []

    def fill_the_disk(*_, **__):  # the weights have been written by now
        meanwhile.extend([out.exists(), cli(*command).err])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as failing:
        failing.setattr(PreTrainedTokenizerBase, "save_pretrained", fill_the_disk)
        assert "make room" in cli(*command).err
    assert meanwhile[0] is False
    assert "Another command is writing" in meanwhile[1]
    assert not list(out.parent.rglob("*.safetensors"))
    assert cli(*command).status == 0
    assert AutoTokenizer.from_pretrained(out).tokenize("<S7>") == ["<S7>"]


def test_an_export_follows_a_link_and_keeps_the_working_folder(cli, refused, tmp_path, monkeypatch):
    folder, empty = model_folder(tmp_path, *tiny_backbone("tiny-bart"), 4), tmp_path / "empty"
    command = ("export", "--format", "transformers", "--model", folder, "--out")
    empty.mkdir()
    monkeypatch.chdir(empty)
    assert "inside it" in refused(*command, ".")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "link").symlink_to(empty)
    assert cli(*command, "link").status == 0
    assert (empty / "config.json").is_file()


def test_an_export_overwrites_nothing(refused, tmp_path):
    (tmp_path / "README.md").write_text("Mine.")
    assert "another --out" in refused("export", "--format", "transformers", "--out", tmp_path)
