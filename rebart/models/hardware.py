"""Choosing the device and the precision, and describing them for a record."""

import ctypes
import platform
from dataclasses import dataclass

import torch

from rebart.errors import UserError
from rebart.models.settings import Precision
from rebart.models.team import Team


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    precision: Precision
    team: Team
    gradient_checkpointing: bool

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision == "bf16")

    def describe(self) -> dict[str, str | int]:
        on_gpu = self.device.type == "cuda"
        processor = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
        return {
            "device": torch.cuda.get_device_name(self.device) if on_gpu else str(processor),
            "instructions": torch.backends.cpu.get_cpu_capability(),
            "threads": torch.get_num_threads(),
            "processes": self.team.size,
            "precision": self.precision,
        }


def choose_hardware(
    device: str = "auto",
    precision: Precision = "auto",
    team: Team | None = None,
    gradient_checkpointing: bool = False,
) -> Hardware:
    """CUDA when there is one, and bf16 where the device computes in it natively."""
    team = team or Team()
    if team.accelerator:
        device = team.accelerator.device.type  # the launcher has given each process its own GPU
    elif device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    chosen = torch.device(device)
    if chosen.type == "cuda" and (chosen.index or 0) >= torch.cuda.device_count():
        raise UserError(f"torch finds no device {device!r}: use device cpu, or auto.")
    if precision == "auto":
        precision = "bf16" if _has_bf16(chosen) else "fp32"
    on_x86 = chosen.type == "cpu" and platform.machine().lower() in ("x86_64", "amd64")
    if precision == "int8" and not on_x86:
        raise UserError("Precision int8 needs an x86 processor as the device: use precision auto.")
    if chosen.type == "cpu":
        _keep_freed_memory()
    return Hardware(chosen, precision, team, gradient_checkpointing)


def _has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(flag) for flag in ("avx512_bf16", "amx_bf16"))


def _keep_freed_memory() -> None:
    """glibc hands large blocks back to the kernel, and each step then faults them in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        for option in (trim_threshold, mmap_threshold):
            ctypes.CDLL(None).mallopt(option, 2**30)
