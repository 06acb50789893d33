"""Two lanes of work on a CPU, each with half of torch's threads and documents of its own.

Threads that share each small operation keep passing its data between their caches. Lanes do not.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import torch

T = TypeVar("T")
R = TypeVar("R")
LANES = 2  # more would wait for Python's lock


def count_lanes(device: torch.device) -> int:
    return LANES if device.type == "cpu" and torch.get_num_threads() % LANES == 0 else 1


def in_lanes(work: Callable[[T], R], items: Sequence[T], lanes: int) -> list[R]:
    if lanes == 1 or len(items) == 1:
        return [work(item) for item in items]
    threads = torch.get_num_threads()
    try:
        return list(_pool(threads // lanes).map(work, items))
    finally:
        torch.set_num_threads(threads)  # a lane's setting is also the default of later threads


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    def start() -> None:
        torch.get_num_threads()  # a thread's first call would otherwise undo the next line
        torch.set_num_threads(threads)

    return ThreadPoolExecutor(LANES, initializer=start)
