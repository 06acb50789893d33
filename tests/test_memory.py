from pathlib import Path

import pytest
import torch

from rebart.models.hardware import GLIBC, choose_hardware, release_freed_memory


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
