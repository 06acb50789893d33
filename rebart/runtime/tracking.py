"""Sending a run's numbers to TensorBoard or to Weights & Biases, through accelerate's trackers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from rebart.errors import UserError
from rebart.progress import say
from rebart.runtime.hardware import Hardware

Log = Callable[[dict[str, float], int], None]  # takes values by name, and the steps done


def no_log(values: dict[str, float], step: int) -> None:
    pass


@contextmanager
def tracking(hardware: Hardware, folder: Path, name: str) -> Iterator[Log]:
    kind = hardware.options.log_with
    if kind and not find_spec(kind):
        raise UserError(f"--log-with {kind} needs that package: run `pip install {kind}`.")
    if not (kind and hardware.distributed.is_main):
        yield no_log
        return
    from accelerate.tracking import TensorBoardTracker, WandBTracker

    folder.mkdir(parents=True, exist_ok=True)
    if kind == "tensorboard":
        tracker = TensorBoardTracker(name, folder)
    else:
        tracker = WandBTracker("rebart", name=name, dir=folder)
    tracker.start()
    say(f"{name}: logging with {kind}, into {folder}.")
    try:
        yield tracker.log
    finally:
        tracker.finish()
