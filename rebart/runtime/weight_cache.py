"""Weights that take seconds to prepare, kept as safetensors files beside the hub's downloads."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import torch
from huggingface_hub import constants
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from rebart.errors import UserError
from rebart.files import atomic_file, digest, exclusive

Tensors = dict[str, Tensor]
MOST_BYTES = 4 * 10**9


def cached_weights(key: str, prepare: Callable[[], Tensors]) -> Tensors:
    """The weights that are stored under `key`. If none are, or they are damaged, `prepare` them."""
    path = Path(constants.HF_ASSETS_CACHE, "rebart", f"{key}.safetensors")
    if stored := _read(path):
        return stored
    prepared = prepare()
    # A cache that is full, read-only or being written by another process only costs time.
    with suppress(OSError, SafetensorError, UserError), exclusive(path.parent):
        _write(path, prepared)
    return _read(path) or prepared


def _read(path: Path) -> Tensors | None:
    with suppress(OSError, SafetensorError), safe_open(path, "pt") as file:
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if file.metadata() == _checksum(path, tensors):
            return tensors
    return None


def _write(path: Path, tensors: Tensors) -> None:
    """The oldest files make room for the new one."""
    size = sum(tensor.nbytes for tensor in tensors.values())
    if size > MOST_BYTES:
        return
    for other in sorted(path.parent.glob("*"), key=lambda file: -file.stat().st_mtime_ns):
        size += other.stat().st_size
        if size > MOST_BYTES:
            other.unlink()
    with atomic_file(path) as scratch:
        save_file(tensors, scratch, metadata=_checksum(path, tensors))


def _checksum(path: Path, tensors: Tensors) -> dict[str, str]:
    contents = {
        name: [str(t.dtype), t.shape, zlib.crc32(t.flatten().view(torch.uint8).numpy().data)]
        for name, t in tensors.items()
    }
    return {"checksum": digest([path.name, contents])}
