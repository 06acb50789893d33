"""Progress bars and messages. They go to standard error; standard output is for results."""

import os
import re
import sys
from typing import Any

from tqdm import tqdm

UNPRINTABLE = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\ud800-\udfff]")  # a tab is harmless


def progress_bar(
    label: str, total: int | None, unit: str, done: int = 0, hidden: bool = False
) -> Any:
    # A log file or a notebook gets a line now and then, not five a second.
    pace = {"mininterval": 0.2 if sys.stderr.isatty() else 20, "smoothing": 0}
    hidden = hidden or _is_follower()
    return tqdm(desc=label, total=total, initial=done, unit=unit, disable=hidden, **pace)


def say(message: str) -> None:
    if not _is_follower():
        tqdm.write("\n".join(map(printable, message.split("\n"))), file=sys.stderr)


def printable(line: str) -> str:
    """The line, with what a terminal would take for commands spelt out as in JSON."""
    return UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", line)


def _is_follower() -> bool:
    """Of several processes on one run, the first speaks for all."""
    return os.environ.get("RANK", "0") != "0"
