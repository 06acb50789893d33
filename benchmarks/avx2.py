"""Running a function as on an x86 processor that has AVX2, but no AVX-512, bf16 or VNNI."""

import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import TypeVar
from unittest.mock import patch

import torch

T = TypeVar("T")
LIMITS = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
}
NEWER = ("avx512", "amx", "avx_vnni", "avx10")


def call_with_avx2_only(function: Callable[[], T]) -> T:
    """It is called in a new process, since the libraries read their limits only once."""
    with patch.dict(os.environ, LIMITS), ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(_call_without_newer_capabilities, function).result()


def _call_without_newer_capabilities(function: Callable[[], T]) -> T:
    assert torch.backends.cpu.get_cpu_capability() == "AVX2"
    older = {k: v for k, v in torch.cpu.get_capabilities().items() if not k.startswith(NEWER)}
    with patch.object(torch.cpu, "get_capabilities", lambda: older):
        return function()
