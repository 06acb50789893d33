"""A run's folder in the cache, which holds its weights, checkpoints and half-done evaluations."""

import re
import shutil
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

T = TypeVar("T")
REPORT = "training.json"  # beside each file of weights
REDO = "redo"  # where `--redo` works, so that the old record keeps its weights until it is replaced
OWN_FOLDER = re.compile(r"[0-9a-f]{16}|predictions")


def read_cached(path: Path, kind: type[T]) -> T | None:
    """The value in a JSON file. A damaged file counts as missing, so its work is done again."""
    try:
        return TypeAdapter(kind).validate_json(path.read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


def adopt_redo(folder: Path) -> None:
    """Let the work of a finished `--redo` take the place of the old record's."""
    for old in folder.glob("*"):
        if OWN_FOLDER.fullmatch(old.name):
            shutil.rmtree(old)
    if (folder / REDO).exists():
        for new in (folder / REDO).iterdir():
            new.rename(folder / new.name)
        (folder / REDO).rmdir()
