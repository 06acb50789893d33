"""Progress bars and messages. They go to standard error; standard output is for results."""

import sys
from typing import Any

from tqdm import tqdm


def progress_bar(label: str, total: int, unit: str, done: int = 0) -> Any:
    # A log file or a notebook gets a line now and then, not ten a second.
    interval = 0.2 if sys.stderr.isatty() else 20
    return tqdm(desc=label, total=total, initial=done, unit=unit, mininterval=interval, smoothing=0)


def say(message: str) -> None:
    tqdm.write(message, file=sys.stderr)
