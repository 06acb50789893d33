"""What several test files share."""

import csv
import io
import re
import subprocess
import sys
import tarfile
import zipfile
from dataclasses import replace
from unittest.mock import patch

import pytest
import torch

from rebart.corpora.splits import documents, load_toy_corpus
from rebart.documents import shuffle
from rebart.experiments.execution import execute
from rebart.experiments.runs import Stage
from rebart.experiments.store import Store
from rebart.method.backbones import load_backbone
from rebart.method.decoding import constrained_decode
from rebart.method.network import collate
from rebart.method.recipe import Recipe
from rebart.resources import project_root
from rebart.runtime.batched_decoding import in_batches
from rebart.runtime.checkpoints import save_weights
from rebart.runtime.hardware import choose_hardware
from rebart.runtime.loading import load_model
from rebart.runtime.model import Model
from rebart.runtime.options import RunOptions

QUICK_PROFILE = """
toy = true
validation_sample = 10

[recipe]
backbone = "tiny-bart"
documents = 20
batch_size = 3
accumulation = 2
learning_rate = 1e-3

[corpora]
rocstories = {}
"""

CORPUS = load_toy_corpus("rocstories")
PUZZLES = [
    shuffle(d) for split in ("validation", "test", "test-402") for d in documents(CORPUS[split])
]
SHORT = Recipe(
    backbone="tiny-bart",
    marker_start="numbers",
    dropout=0,
    documents=64,
    batch_size=16,
    accumulation=1,
    learning_rate=2e-3,
)

DEFAULTS = {
    **{"profile": "cpu", "corpora": None, "seed": 0, "device": "auto"},
    **{"data_dir": None, "results_dir": None, "run_missing": None, "recipe": None},
}


def story(number, size=5):
    return [f"Step {step} of story {number} ends here." for step in range(size)]


def nseg(*numbers):
    return "".join(" <eos> ".join(story(number)) + "\n" for number in numbers)


NEURIPS = {"train.lower": nseg(0, 1, 1, 2, 3), "val.lower": nseg(2), "test.lower": nseg(3, 4)}


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def tarred(files):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for name, text in files.items():
            info, packed = tarfile.TarInfo(name), text if type(text) is bytes else text.encode()
            info.size = len(packed)
            archive.addfile(info, io.BytesIO(packed))
    return content.getvalue()


def error(found, exact):
    return ((found - exact).norm() / exact.norm()).item()


def sheet(rows, delimiter=","):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return file.getvalue()


def papermill(folder, notebook, **parameters):
    flags = [word for name, value in parameters.items() for word in ("-p", name, value)]
    command = [
        sys.executable,
        "-m",
        "papermill",
        project_root() / "notebooks" / notebook,  # an absolute path stays as it is
        "out.ipynb",
        *flags,
    ]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def hardware(device="cpu", precision="fp32", frozen=False, **options):
    return choose_hardware(RunOptions(device=device, precision=precision, **options), frozen)


def new_model(recipe=SHORT, device="cpu", precision="fp32", **options):
    return load_model(recipe, hardware(device, precision, **options))


def plain_model(recipe=SHORT, device="cpu", precision="fp32", **options):
    """With none of the speed-ups."""
    return Model(recipe, hardware(device, precision, **options))


def save_backbone(folder, recipe=SHORT):
    backbone, form = load_backbone(recipe)
    backbone.save_pretrained(folder)
    form.tokenizer.save_pretrained(folder)
    return folder


def constrained(model, sources):
    return in_batches(constrained_decode, model, sources)


def loss_of(model, puzzles):
    return model(collate([model.format.example(puzzle) for puzzle in puzzles], model.device))


def for_inference(model, folder, precision=None):
    """`model` as it is loaded once its training is over."""
    save_weights(folder / "saved.safetensors", model)
    changed = replace(model.hardware, precision=precision or model.hardware.precision)
    return load_model(model.recipe, changed, folder / "saved.safetensors", inference_only=True)


def perturbed(model):
    """Biases and half of LoRA start at zero, which would hide a mistake in their use."""
    for weight in model.trainable().values():
        weight.data += 0.05 * torch.randn_like(weight)
    return model


def with_recipe(run, **changes):
    return replace(run, stages=(Stage(recipe=replace(run.recipe, **changes)),))


def stop_before_the_record(run, store):
    """Leave the cache as a run does that is stopped when all its work is done."""
    with (
        patch.object(Store, "write", side_effect=InterruptedError),
        pytest.raises(InterruptedError),
    ):
        execute(run, store, RunOptions(device="cpu"))


def trainings_begun(capsys):
    """How many progress bars of a training the user has seen start, since the last call."""
    return len(re.findall(r"training: +0%[^\r]* 0/\d+ \[00:00<\?", capsys.readouterr().err))
