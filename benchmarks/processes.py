"""A new process for a piece of work, which can be held to AVX2, as on an older x86 processor."""

import os
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from unittest.mock import patch

import torch

# The libraries read these only once, as a process starts.
AVX2_LIMITS = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "CT2_FORCE_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
}
NEWER = ("avx512", "amx", "avx_vnni", "avx10")


@contextmanager
def new_process(avx2_only: bool = False) -> Iterator[ProcessPoolExecutor]:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        if avx2_only:
            with patch.dict(os.environ, AVX2_LIMITS):
                process.submit(_hide_newer_capabilities).result()
        yield process


def _hide_newer_capabilities() -> None:
    assert torch.backends.cpu.get_cpu_capability() == "AVX2"
    older = {k: v for k, v in torch.cpu.get_capabilities().items() if not k.startswith(NEWER)}
    patch.object(torch.cpu, "get_capabilities", lambda: older).start()
