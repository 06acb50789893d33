"""Choosing the device and the precision, and describing them for a record."""

import ctypes
import platform
from dataclasses import dataclass

import psutil
import torch

from rebart.errors import UserError
from rebart.models.settings import Precision, check_device
from rebart.models.team import Team

MALLOC_OPTIONS = {
    -1: -1,  # M_TRIM_THRESHOLD: never shrink the heap
    -3: 2**30,  # M_MMAP_THRESHOLD: take large blocks from it too
    -8: 1,  # M_ARENA_MAX: in every thread
    1: 0,  # M_MXFAST: let freed blocks join up
}
SCARCE_SHARE = 1 / 3  # of the memory: one step on long documents can take gigabytes more
GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    precision: Precision
    team: Team
    gradient_checkpointing: bool

    @property
    def floats(self) -> torch.dtype:
        """What activations and frozen weights are held in."""
        in_bf16 = self.precision == "bf16" or (self.precision == "int8" and _has_bf16(self.device))
        return torch.bfloat16 if in_bf16 else torch.float32

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self.floats == torch.bfloat16)

    def describe(self) -> dict[str, str | int]:
        on_gpu = self.device.type == "cuda"
        processor = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
        return {
            "device": torch.cuda.get_device_name(self.device) if on_gpu else str(processor),
            "instructions": torch.backends.cpu.get_cpu_capability(),
            "threads": torch.get_num_threads(),
            "processes": self.team.size,
            "precision": self.precision,
            "floats": str(self.floats).removeprefix("torch."),
        }


def choose_hardware(
    device: str = "auto",
    precision: Precision = "auto",
    team: Team | None = None,
    gradient_checkpointing: bool = False,
    frozen: bool = False,
) -> Hardware:
    """CUDA when there is one, bf16 where it is native, and there int8 for a `frozen` backbone."""
    check_device(device)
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
        if frozen and chosen.type == "cpu" and _gains_from_int8():
            precision = "int8"
    on_x86 = chosen.type == "cpu" and platform.machine().lower() in ("x86_64", "amd64")
    if precision == "int8" and not on_x86:
        raise UserError("Precision int8 needs an x86 processor as the device: use precision auto.")
    if chosen.type == "cpu":
        _keep_freed_memory()
    return Hardware(chosen, precision, team, gradient_checkpointing)


def release_freed_memory() -> None:
    """Batches of ever new shapes leave holes in a heap that is kept, gigabytes in an hour."""
    if GLIBC:
        GLIBC.malloc_trim(0)


def memory_is_scarce() -> bool:
    """On the whole machine, since other processes of a run fill it too."""
    memory = psutil.virtual_memory()
    return bool(memory.available < SCARCE_SHARE * memory.total)


def _has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(flag) for flag in ("avx512_bf16", "amx_bf16"))


def _gains_from_int8() -> bool:
    """AMX is left out: its bf16 is so fast that the rounding may cost more than it saves."""
    has = torch.cpu.get_capabilities().get
    return bool(has("avx512_bf16") and has("avx512_vnni") and not has("amx_bf16"))


def _keep_freed_memory() -> None:
    """glibc hands large blocks back to the kernel, and each step then faults them in again."""
    if GLIBC:
        for option, value in MALLOC_OPTIONS.items():
            GLIBC.mallopt(option, value)
