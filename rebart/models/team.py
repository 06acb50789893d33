"""The processes that share one run under `torchrun` or `accelerate launch`: usually just one."""

import os
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

T = TypeVar("T")
PATIENCE = timedelta(hours=48)  # the leader may be waiting for another run's lock


@dataclass(frozen=True)
class Team:
    accelerator: Any = None
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """The leader holds the lock, and writes the checkpoints and the record."""
        return self.rank == 0

    def gather(self, value: T) -> list[T]:
        """Every process's value, the leader's first. It returns once all of them have got here."""
        if not self.accelerator:
            return [value]
        from accelerate.utils import gather_object

        return list(gather_object([value]))

    def agree(self, value: T) -> T:
        return self.gather(value)[0]

    def wait(self) -> None:
        self.gather(None)

    def replicate(self, model: Any) -> Any:
        """`model`, wrapped so that its gradients are averaged over the processes."""
        return self.accelerator.prepare_model(model) if self.accelerator else model

    def hold_gradients(self, replica: Any, hold: bool) -> AbstractContextManager[Any]:
        return self.accelerator.no_sync(replica) if self.accelerator and hold else nullcontext()


def join_team(device: str) -> Team:
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        return Team()
    import torch
    from accelerate import Accelerator, InitProcessGroupKwargs

    on_cpu = device == "cpu" or not torch.cuda.is_available()
    group = InitProcessGroupKwargs(backend="gloo" if on_cpu else "nccl", timeout=PATIENCE)
    # The model does its own autocasting, in the precision that the record will name.
    accelerator = Accelerator(cpu=on_cpu, mixed_precision="no", kwargs_handlers=[group])
    return Team(accelerator, accelerator.process_index, accelerator.num_processes)
