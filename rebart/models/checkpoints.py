"""A run's state between two steps, in one safetensors file: nothing in it can execute."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch.optim import Optimizer

from rebart.files import atomic_file
from rebart.models.network import ReBart


@dataclass
class History:
    """What training has done so far."""

    losses: list[float] = field(default_factory=list)  # a step each, per target token
    documents: int = 0
    source_tokens: int = 0
    target_tokens: int = 0
    shortened: int = 0
    seconds: float = 0.0


def save_checkpoint(path: Path, model: ReBart, optimizer: Optimizer, history: History) -> None:
    tensors = {}
    for name, weight in model.trainable().items():
        tensors[name] = weight.data
        tensors |= {f"{name}/{part}": t for part, t in optimizer.state.get(weight, {}).items()}
    with atomic_file(path) as scratch:
        save_file(tensors, scratch, metadata={"history": json.dumps(asdict(history))})


def load_checkpoint(path: Path, model: ReBart, optimizer: Optimizer) -> History:
    tensors, weights = load_file(path), model.trainable()
    model.load_trainable(tensors)
    for key, tensor in tensors.items():
        name, _, part = key.partition("/")
        if part:
            optimizer.state[weights[name]][part] = tensor.to(weights[name].device, copy=True)
    with safe_open(path, "pt") as file:
        return History(**json.loads(file.metadata()["history"]))


def save_weights(path: Path, model: ReBart) -> None:
    with atomic_file(path) as scratch:
        save_file({name: weight.data for name, weight in model.trainable().items()}, scratch)


def load_weights(path: Path, model: ReBart) -> None:
    model.load_trainable(load_file(path))
