import errno
import os
import resource
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest
import torch
import workers
from helpers import plain_model, save_backbone, stop_before_the_record, with_recipe
from torch.optim.optimizer import register_optimizer_step_post_hook

from rebart import UserError
from rebart.experiments.execution import execute, require
from rebart.experiments.runs import Evaluation
from rebart.method.network import ReBart
from rebart.runtime import checkpoints
from rebart.runtime.options import RunOptions

CPU = RunOptions(device="cpu")


@pytest.fixture(autouse=True)
def _save_often(monkeypatch):
    for setting in workers.OFTEN:
        monkeypatch.setattr(*setting)


def essence(record):
    return record.training.losses, {name: e.checksum for name, e in record.evaluations.items()}


def watched(run):
    return replace(
        run, evaluations=(Evaluation(run.corpus, "validation", 10, 50), *run.evaluations)
    )


def test_an_evaluation_midway_sees_the_weights_of_its_step_and_changes_nothing(run, store):
    losses, plain = essence(require(run, store, CPU))
    execute(watched(run), store, CPU, redo=True)
    same, checksums = essence(require(watched(run), store, CPU))
    assert same == losses
    assert checksums.pop("rocstories.validation.at50") != checksums["rocstories.validation"]
    assert checksums == plain

    shutil.rmtree(store.root)
    stop_before_the_record(watched(run), store)
    shutil.rmtree(next(store.cache.rglob("rocstories.validation.at50-*")))
    with pytest.raises(UserError, match="lost predictions made midway"):
        require(watched(run), store, CPU)


def test_a_run_killed_at_any_save_ends_as_one_left_alone(run, store, tmp_path, capsys):
    run = watched(run)
    expected = essence(require(run, store, CPU))
    said = ""
    for fatal in count(1):
        copy = replace(store, results_dir=tmp_path / f"killed-{fatal}")
        shutil.copytree(store.folder, copy.folder)
        status = workers.finish(workers.start(workers.redo_until_killed, run, copy, fatal))
        if status == 0:
            break
        assert status == -signal.SIGKILL
        assert essence(copy.matching(run)) == expected  # the earlier record is never lost
        capsys.readouterr()
        execute(run, copy, CPU, redo=True)
        said += capsys.readouterr().err
        assert essence(copy.matching(run)) == expected
    assert all(f"Resuming training after step {step} of 4" in said for step in (1, 2, 3, 4))
    assert "Resuming rocstories after 40 of 60 documents" in said


def fail_from_call(monkeypatch, owner, name, fatal, failure):
    original, calls = getattr(owner, name), count(1)

    def patched(*arguments, **options):
        return (failure if next(calls) >= fatal else original)(*arguments, **options)

    monkeypatch.setattr(owner, name, patched)


def full_disk(path, content):
    path.touch()
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def full_disk_in_safetensors(*_, **__):
    raise checkpoints.SafetensorError("I/O error: No space left on device (os error 28)")


def full_gpu(*_):
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")


@pytest.mark.parametrize(
    ("owner", "name", "fatal", "failure", "message", "steps_left"),
    [
        (checkpoints, "save_file", 3, full_disk_in_safetensors, "No space left", 2),
        (Path, "write_bytes", 4, full_disk, "No space left", 0),
        (Path, "write_bytes", 8, full_disk, "No space left", 0),
        (
            ReBart,
            "forward",
            3,
            lambda *_: torch.empty(2**60, dtype=torch.uint8),
            "Memory ran out",
            2,
        ),
        (ReBart, "forward", 3, full_gpu, "Memory ran out", 2),
        (
            ReBart,
            "forward",
            3,
            lambda m, *_: m.markers.sum() * torch.nan,
            "not finite at step 3",
            2,
        ),
    ],
    ids=["checkpoint", "predictions", "record", "memory", "GPU memory", "loss"],
)
def test_a_fault_is_explained_and_loses_nothing(
    run, store, owner, name, fatal, failure, message, steps_left
):
    before = require(run, store, CPU)
    with pytest.MonkeyPatch.context() as patch:
        fail_from_call(patch, owner, name, fatal, failure)
        with pytest.raises(UserError, match=message):
            execute(run, store, CPU, redo=True)
    assert store.matching(run) == before
    assert not list(store.root.rglob("*.new"))
    steps = []
    with register_optimizer_step_post_hook(lambda *_: steps.append(1)):
        execute(run, store, CPU, redo=True)
    assert len(steps) == steps_left
    assert essence(store.matching(run)) == essence(before)


def test_a_backbone_that_cannot_be_downloaded(run, store, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    before = require(run, store, CPU)
    lost = with_recipe(run, backbone="nobody/nothing")
    with pytest.raises(UserError, match="Cannot load the backbone 'nobody/nothing'") as raised:
        execute(lost, store, CPU, redo=True)
    assert "\n" not in str(raised.value)
    assert store.matching(run) == before


@pytest.mark.parametrize("command", ["run", "train"])
def test_a_limit_on_file_size_is_explained(cli, run, store, tmp_path, command):
    (tmp_path / "a.txt").write_text("".join(f"Up {i}.\nOn {i}.\n\n" for i in range(20)))
    options = {
        "run": [run.name, "--profile", store.profile.source, "--results", store.root],
        "train": [tmp_path / "a.txt", "--out", tmp_path / "out", "--backbone", "tiny-bart"],
    }
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        done = cli(command, *options[command])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert done.status == 2
    assert "File too large" in done.err.splitlines()[-1]


def test_a_full_disk_under_the_output_is_named():
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(
            [sys.executable, "-m", "rebart", "score", "-", "--json"],
            input='{"gold": [0], "predicted": [0]}',
            stdout=full,
            stderr=subprocess.PIPE,
            text=True,
        )
    [message] = done.stderr.splitlines()
    assert (done.returncode, "make room" in message) == (2, True)


class Trap:
    """Unpickling this makes a folder."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_no_pickle_is_executed(run, tmp_path):
    folder, sprung = save_backbone(tmp_path / "model"), tmp_path / "sprung"
    model = plain_model(local := replace(run.recipe, backbone=str(folder)))

    (folder / "model.safetensors").unlink()
    trap = folder / "pytorch_model.bin"
    torch.save({"model.shared.weight": Trap(sprung)}, trap)
    with pytest.raises(UserError, match="Cannot load the backbone"):
        plain_model(local)
    with pytest.raises(UserError, match="damaged"):
        checkpoints.load_checkpoint(trap, model, None)
    assert not sprung.exists()
    torch.load(trap, weights_only=False)
    assert sprung.exists()  # the trap does work
