"""Timing rivals on a CPU (Linux). Each gets a process of its own, and warms up on other documents.

They are timed in turns, so that a machine's slow minute does not fall on one of them.
"""

import re
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from processes import new_process

Work = Callable[[Sequence[Any]], Any]  # what a loaded system does with documents
_loaded: list[Work] = []  # in a rival's process


class Timing(NamedTuple):
    seconds: float  # the median
    gigabytes: float  # the process's peak resident memory
    output: Any


def time_in_turns(
    loaders: Mapping[str, Callable[[], Work]],
    warm_up: Sequence[Any],
    timed: Sequence[Any],
    rounds: int = 1,
    avx2_only: bool = False,
) -> dict[str, Timing]:
    with ExitStack() as stack:
        processes = {name: stack.enter_context(new_process(avx2_only)) for name in loaders}
        for name, process in processes.items():
            process.submit(_load, loaders[name], warm_up).result()
        turns = [
            {name: process.submit(_time, timed).result() for name, process in processes.items()}
            for _ in range(rounds)
        ]
    return {
        name: last._replace(seconds=median(turn[name].seconds for turn in turns))
        for name, last in turns[-1].items()
    }


def _load(loader: Callable[[], Work], warm_up: Sequence[Any]) -> None:
    _loaded.append(loader())
    _time(warm_up)


def _time(documents: Sequence[Any]) -> Timing:
    started = time.perf_counter()
    output = _loaded[0](documents)
    seconds = time.perf_counter() - started
    [kilobytes] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return Timing(seconds, int(kilobytes) * 1024 / 1e9, output)
