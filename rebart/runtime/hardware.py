"""The device and the precision that a run's options come to on this machine."""

import platform
from dataclasses import dataclass

import torch

from rebart.errors import UserError
from rebart.runtime.distributed import Distributed
from rebart.runtime.options import Precision, RunOptions


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    precision: Precision
    distributed: Distributed
    options: RunOptions

    @property
    def dtype(self) -> torch.dtype:
        """The type of activations and of frozen weights."""
        in_bf16 = self.precision == "bf16" or (self.precision == "int8" and _has_bf16(self.device))
        return torch.bfloat16 if in_bf16 else torch.float32

    def __str__(self) -> str:
        processes = self.distributed.size
        where = f"{self.device} ({self.describe()['device']}), in {self.precision}"
        return where if processes == 1 else f"{where}, with {processes} processes"

    def describe(self) -> dict[str, str | int]:
        """What a record stores about the machine."""
        on_gpu = self.device.type == "cuda"
        processor = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
        return {
            "device": torch.cuda.get_device_name(self.device) if on_gpu else str(processor),
            "instructions": torch.backends.cpu.get_cpu_capability(),
            "threads": torch.get_num_threads(),
            "processes": self.distributed.size,
            "precision": self.precision,
            "floats": str(self.dtype).removeprefix("torch."),
        }


def choose_hardware(
    options: RunOptions, frozen: bool = False, distributed: Distributed | None = None
) -> Hardware:
    """Resolve "auto": CUDA if there is one, bf16 if it is native, int8 for a `frozen` backbone."""
    device, precision, distributed = options.device, options.precision, distributed or Distributed()
    if distributed.accelerator:
        device = distributed.accelerator.device.type  # the launcher gave each process its own GPU
    elif device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    chosen = torch.device(device)
    if (chosen.index or 0) >= torch.get_device_module(chosen).device_count():
        raise UserError(f"torch finds no device {device!r}: use device cpu, or auto.")
    if precision == "auto":
        precision = "bf16" if _has_bf16(chosen) else "fp32"
        if frozen and chosen.type == "cpu" and _gains_from_int8():
            precision = "int8"
    on_x86 = chosen.type == "cpu" and platform.machine().lower() in ("x86_64", "amd64")
    if precision == "int8" and not on_x86:
        raise UserError("Precision int8 needs an x86 processor as the device: use precision auto.")
    graphs_work = chosen.type == "cuda" and distributed.size == 1
    if options.cuda_graphs and (options.gradient_checkpointing or not graphs_work):
        raise UserError("--cuda-graphs needs one process on a GPU, and no gradient checkpointing.")
    return Hardware(chosen, precision, distributed, options)


def _has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    capabilities = torch.cpu.get_capabilities()
    return device.type == "cpu" and any(map(capabilities.get, ("avx512_bf16", "amx_bf16")))


def _gains_from_int8() -> bool:
    """AMX is left out: its bf16 is so fast that the rounding may cost more than it saves."""
    has = torch.cpu.get_capabilities().get
    return bool(has("avx2") and not has("amx_bf16"))
