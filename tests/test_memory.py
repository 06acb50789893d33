from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from test_training import CORPUS, SHORT

from rebart.models import training
from rebart.models.hardware import GLIBC, choose_hardware, release_freed_memory
from rebart.models.network import ReBart


def resident_megabytes():
    return int(Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0]) / 1024


@pytest.mark.skipif(not GLIBC, reason="only glibc is told to keep memory")
def test_freed_memory_is_kept_until_it_is_released():
    choose_hardware("cpu")
    blocks = [torch.ones(16 * 2**20, dtype=torch.uint8) for _ in range(16)]
    full = resident_megabytes()
    del blocks[::2]  # 128 MB of holes
    assert resident_megabytes() > full - 32
    release_freed_memory()
    assert resident_megabytes() < full - 96


@pytest.mark.parametrize(("available", "releases"), [(20, 2), (4, 20)])
def test_training_releases_it_at_every_step_once_the_machine_is_short(
    tmp_path, monkeypatch, available, releases
):
    calls, memory = [], SimpleNamespace(total=24 * 2**30, available=available * 2**30)
    monkeypatch.setattr("psutil.virtual_memory", lambda: memory)
    monkeypatch.setattr(training, "release_freed_memory", lambda: calls.append(1))
    recipe = replace(SHORT, documents=20, batch_size=1)
    model = ReBart(recipe, choose_hardware("cpu"))
    training.train(model, CORPUS["train"], recipe, tmp_path / "checkpoint")
    assert len(calls) == releases
