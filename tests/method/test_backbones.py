"""A backbone loads as it was saved, or is refused in one line."""

import json
import os
import shutil
import threading
from dataclasses import replace

import pytest
import torch
from helpers import SHORT, save_backbone
from safetensors.torch import load_file, save_file
from transformers import AutoModelForSequenceClassification, modeling_utils

from rebart import UserError
from rebart.method.backbones import load_backbone

STORIES = "".join(f"Up {i}.\nOn {i}.\n\n" for i in range(20))


def saved(folder, backbone="tiny-bart"):
    return save_backbone(folder, replace(SHORT, backbone=backbone))


def load(folder, **settings):
    return load_backbone(replace(SHORT, backbone=str(folder), **settings), torch.float32)[0]


def rewrite_weights(folder, change):
    weights = {name: t.clone() for name, t in load_file(folder / "model.safetensors").items()}
    save_file(change(weights), folder / "model.safetensors")


def as_bin(folder, **options):
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin", **options)
    (folder / "model.safetensors").unlink()
    return folder / "pytorch_model.bin"


def without_decoder(folder):
    rewrite_weights(folder, lambda old: {k: t for k, t in old.items() if "decoder" not in k})


def with_other_names(folder):
    rewrite_weights(folder, lambda old: {f"module.net.{k}": t for k, t in old.items()})


def with_other_shapes(folder):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"d_model": 128}))


def without_tokenizer(folder):
    for file in folder.glob("tokenizer*"):
        file.unlink()


DAMAGES = {
    "no decoder": without_decoder,
    "other names": with_other_names,
    "other shapes": with_other_shapes,
    "no tokenizer": without_tokenizer,
    "another tokenizer.json": lambda folder: (folder / "tokenizer.json").write_text("{}"),
    "cut safetensors": lambda folder: os.truncate(folder / "model.safetensors", 99_999),
    "cut bin": lambda folder: os.truncate(as_bin(folder), 99_999),
    "cut old bin": lambda f: os.truncate(as_bin(f, _use_new_zipfile_serialization=False), 99_999),
    "empty bin": lambda folder: os.truncate(as_bin(folder), 0),
}


@pytest.mark.parametrize("backbone", ["tiny-bart", "tiny-t5"])
@pytest.mark.parametrize("damage", DAMAGES)
def test_a_backbone_that_is_not_whole_is_refused(tmp_path, backbone, damage):
    load(saved(tmp_path, backbone))
    DAMAGES[damage](tmp_path)
    with pytest.raises(UserError, match=r"^Cannot load the backbone .*\.$"):
        load(tmp_path)


@pytest.mark.parametrize("head", ["none", "classifier"])
def test_a_backbone_needs_no_output_layer_of_its_own(tmp_path, head):
    """bart-base and bart-large are saved with no head, and bart-large-mnli with a classifier."""
    classifier = AutoModelForSequenceClassification.from_pretrained(saved(tmp_path / "first"))
    folder = shutil.copytree(tmp_path / "first", tmp_path / "second")
    (classifier if head == "classifier" else classifier.model).save_pretrained(folder)
    torch.testing.assert_close(load(folder).state_dict(), load(tmp_path / "first").state_dict())


def test_a_model_is_refused_once_its_backbone_has_changed(cli, tmp_path):
    text, model, backbone = tmp_path / "a.txt", tmp_path / "model", saved(tmp_path / "backbone")
    text.write_text(STORIES)
    cli("train", text, "--out", model, "--backbone", backbone, "--documents", 8)
    assert cli("order", text, "--model", model).status == 0
    rewrite_weights(backbone, lambda old: {name: -weight for name, weight in old.items()})
    for command in (
        ["order", text],
        ["train", text, "--out", tmp_path / "next"],
        ["export", "--format", "transformers", "--out", tmp_path / "stock"],
    ):
        done = cli(*command, "--model", model)
        assert (done.status, done.out, "has changed" in done.err) == (2, "", True)


def test_a_bin_from_the_hub_is_not_sent_for_conversion(tmp_path, monkeypatch):
    commit, asked = "0" * 40, threading.Event()
    as_bin(saved(tmp_path / "models--some--bart" / "snapshots" / commit))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr(modeling_utils, "is_offline_mode", lambda: False)
    monkeypatch.setattr(modeling_utils, "auto_conversion", lambda *_, **__: asked.set())
    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION", raising=False)
    load("some/bart", revision=commit)
    assert not asked.wait(0.2)
    AutoModelForSequenceClassification.from_pretrained("some/bart", revision=commit)
    assert asked.wait(60)  # the caller's own loading is as it was
