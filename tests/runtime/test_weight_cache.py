"""A model from the cache is the one that would have been prepared afresh."""

import os
import platform
import shutil
from dataclasses import replace

import pytest
from helpers import PUZZLES, SHORT, hardware, new_model, perturbed, save_backbone

from rebart.files import exclusive
from rebart.method.decoding import constrained_decode
from rebart.method.network import ReBart
from rebart.ordering.folders import WEIGHTS, Card, load_folder, read_card, write_card
from rebart.runtime import weight_cache
from rebart.runtime.batched_decoding import in_batches
from rebart.runtime.checkpoints import save_weights
from rebart.runtime.loading import load_model

PRECISIONS = ["fp32", "bf16", *["int8"] * (platform.machine() == "x86_64")]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path / "assets"))
    return tmp_path / "assets" / "rebart"


def write_model(folder, **settings):
    recipe = replace(SHORT, lora_rank=4, **settings)
    save_weights(folder / WEIGHTS, perturbed(new_model(recipe)))
    write_card(folder, Card(recipe=recipe))
    return folder


@pytest.fixture
def folder(tmp_path):
    return write_model(tmp_path / "model")


def check(folder, precision="auto"):
    """`load_folder` predicts as a model does that never went through the cache."""

    def predictions(model):
        found = in_batches(
            constrained_decode, model, [model.format.source(p.sentences) for p in PUZZLES[:4]]
        )
        return [each.probability for each in found]

    chosen = hardware("cpu", precision, frozen=True)
    fresh = load_model(read_card(folder).recipe, chosen, folder / WEIGHTS, inference_only=True)
    found = predictions(load_folder(folder, "cpu", precision))
    assert found == pytest.approx(predictions(fresh), rel=1e-5)


@pytest.mark.parametrize("backbone", ["tiny-bart", "tiny-t5"])
def test_each_precision_is_prepared_once(tmp_path, monkeypatch, backbone):
    folder = write_model(tmp_path / "model", backbone=backbone)
    for precision in PRECISIONS * 2:
        check(folder, precision)
    monkeypatch.delattr(ReBart, "merge_lora")
    for precision in PRECISIONS:
        load_folder(folder, "cpu", precision)


def test_other_weights_settings_or_backbones_are_not_served_from_it(tmp_path):
    folder = tmp_path / "model"
    check(write_model(folder))
    check(write_model(folder))
    write_card(folder, Card(recipe=replace(read_card(folder).recipe, seed=1)))
    check(folder)
    save_backbone(tmp_path / "backbone")
    check(write_model(folder, backbone=str(tmp_path / "backbone")), "fp32")
    save_backbone(tmp_path / "backbone")
    check(folder, "fp32")


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    "damage",
    [
        flip_a_bit,
        lambda path: os.truncate(path, 0),
        lambda path: os.truncate(path, path.stat().st_size - 1),
        lambda path: path.write_bytes(path.read_bytes().replace(b'"markers"', b'"markerz"')),
    ],
    ids=["a bit", "empty", "cut", "a name"],
)
def test_a_damaged_file_is_made_again(folder, cache, damage):
    check(folder)
    [path] = cache.iterdir()
    whole = path.read_bytes()
    damage(path)
    check(folder)
    assert path.read_bytes() == whole


def test_the_oldest_files_make_room(tmp_path, folder, cache, monkeypatch):
    check(folder)
    [oldest] = cache.iterdir()
    limit = oldest.stat().st_size * 5 // 2
    os.utime(oldest, (0, 0))
    monkeypatch.setattr(weight_cache, "MOST_BYTES", limit)
    for name in "ab":
        check(write_model(tmp_path / name))
    assert (len(list(cache.iterdir())), oldest.exists()) == (2, False)
    shutil.rmtree(cache)
    monkeypatch.setattr(weight_cache, "MOST_BYTES", limit // 5)
    check(folder)
    assert not list(cache.glob("*"))


def test_a_model_loads_where_the_cache_cannot_be_written(folder, cache):
    with exclusive(cache):
        check(folder)
    assert not cache.exists()
    cache.write_text("A file is in the way.")
    check(folder)
