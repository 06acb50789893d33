"""What a user can say about where and how a run is computed. None of it is part of a recipe."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from rebart.errors import UserError

Precision = Literal["auto", "fp32", "bf16", "int8"]
Tracker = Literal["tensorboard", "wandb"]
UNFINISHED = ".unfinished"  # beside the weights to be: the folder of their checkpoint
DEVICES = r"auto|cpu|mps|cuda(:(0|[1-9]\d?))?"


@dataclass(frozen=True)
class RunOptions:
    data_dir: Path | None = None
    device: str = "auto"
    precision: Precision = "auto"
    gradient_checkpointing: bool = False
    batch_tokens: int | None = None  # replaces the device's token budgets
    cuda_graphs: bool = False
    log_with: Tracker | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.device, str) and re.fullmatch(DEVICES, self.device)):
            raise UserError(f"Unknown device {self.device!r}: use auto, cpu, cuda, cuda:N or mps.")
