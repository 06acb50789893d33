"""The processes that share one run under `torchrun` or `accelerate launch`: usually just one."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

T = TypeVar("T")
TIMEOUT = timedelta(hours=48)  # the main process may be waiting for another run's lock
GRADIENTS_PER_BUCKET = 32  # sent together, since LoRA's are many and small


@dataclass(frozen=True)
class Distributed:
    accelerator: Any = None
    rank: int = 0
    size: int = 1

    @property
    def is_main(self) -> bool:
        """The main process holds the lock, and writes the checkpoints and the record."""
        return self.rank == 0

    def gather(self, value: T) -> list[T]:
        """Every process's value, in order of rank."""
        if not self.accelerator:
            return [value]
        from accelerate.utils import gather_object

        return list(gather_object([value]))

    def broadcast(self, value: T) -> T:
        """The main process's value."""
        return self.gather(value)[0]

    def barrier(self) -> None:
        self.gather(None)

    def sum_gradients(self, weights: Iterable[Any]) -> None:
        """Add up the processes' gradients, in place.

        DistributedDataParallel would do it during the backward pass, and a process that ran out
        of memory there could not try again on its own.
        """
        if not self.accelerator:
            return
        from torch.distributed import all_reduce
        from torch.nn.utils import parameters_to_vector, vector_to_parameters

        gradients = []
        for weight in weights:
            if weight.grad is None:  # the step had no document for this process
                weight.grad = weight.new_zeros(weight.shape)
            gradients.append(weight.grad)
        for start in range(0, len(gradients), GRADIENTS_PER_BUCKET):
            bucket = gradients[start : start + GRADIENTS_PER_BUCKET]
            joined = parameters_to_vector(bucket)
            all_reduce(joined)
            vector_to_parameters(joined, bucket)


def init_distributed(device: str) -> Distributed:
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        return Distributed()
    import torch
    from accelerate import Accelerator, InitProcessGroupKwargs

    on_cpu = device == "cpu" or not torch.cuda.is_available()
    group = InitProcessGroupKwargs(backend="gloo" if on_cpu else "nccl", timeout=TIMEOUT)
    # The model does its own autocasting, in the precision that the record will name.
    accelerator = Accelerator(cpu=on_cpu, mixed_precision="no", kwargs_handlers=[group])
    return Distributed(accelerator, accelerator.process_index, accelerator.num_processes)
