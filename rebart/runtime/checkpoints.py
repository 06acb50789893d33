"""Trained weights, and the state of an unfinished training, as safetensors files."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.optim import Optimizer

from rebart.errors import UserError, summarize
from rebart.files import atomic_file
from rebart.method.formats import Example
from rebart.method.network import ReBart


@dataclass
class History:
    """What training has done so far."""

    losses: list[float] = field(default_factory=list)  # each step's, per target token
    documents: int = 0
    source_tokens: int = 0
    target_tokens: int = 0
    shortened: int = 0  # documents with a truncated sentence
    seconds: float = 0.0

    def add_step(self, examples: list[Example], loss: float, seconds: float) -> None:
        self.losses.append(round(loss, 4))
        self.documents += len(examples)
        self.source_tokens += sum(len(example.source) for example in examples)
        self.target_tokens += sum(len(example.target) for example in examples)
        self.shortened += sum(example.source.truncated for example in examples)
        self.seconds += seconds


def save_checkpoint(path: Path, model: ReBart, optimizer: Optimizer, history: History) -> None:
    tensors = {}
    for name, weight in model.trainable().items():
        tensors[name] = weight.data
        tensors |= {f"{name}/{part}": t for part, t in optimizer.state.get(weight, {}).items()}
    with atomic_file(path) as scratch:
        save_file(tensors, scratch, metadata={"history": json.dumps(asdict(history))})


def load_checkpoint(path: Path, model: ReBart, optimizer: Optimizer) -> History:
    tensors, weights = load_weights(path, model), model.trainable()
    for key, tensor in tensors.items():
        name, _, part = key.partition("/")
        if part:
            optimizer.state[weights[name]][part] = tensor.to(weights[name].device, copy=True)
    with safe_open(path, "pt") as file:
        return History(**json.loads(file.metadata()["history"]))


def save_weights(path: Path, model: ReBart, dtype: torch.dtype = torch.float32) -> None:
    weights = {name: weight.data.to(dtype) for name, weight in model.trainable().items()}
    with atomic_file(path) as scratch:
        save_file(weights, scratch)


def load_weights(
    path: Path, model: ReBart, remedy: str = "delete it, and the run trains afresh"
) -> dict[str, Tensor]:
    """Put the file's weights into `model`. Returns all that the file holds."""
    try:
        tensors = load_file(path)
        for name, weight in model.trainable().items():
            if tensors[name].shape != weight.shape:
                raise KeyError(name)
            if not tensors[name].isfinite().all():
                raise ValueError(f"{name} holds NaN or infinity")
            weight.data.copy_(tensors[name])
    except (SafetensorError, KeyError, ValueError) as error:
        raise UserError(f"{path} is damaged ({summarize(error)}): {remedy}.") from None
    return tensors
