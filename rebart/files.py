"""Writing files and folders so that a crash leaves the old one or the new one, never a part."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.new")
    try:
        scratch.unlink(missing_ok=True)
        scratch.touch()
        usual = scratch.stat().st_mode
        yield scratch
        scratch.chmod(usual)  # safetensors makes its files private
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    with atomic_file(path) as scratch:
        scratch.write_bytes(content)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield a scratch folder that takes the place of `path`. Read it through `current_folder`."""
    scratch, old = path.with_name(f".{path.name}.new"), _set_aside(path)
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(parents=True)
    try:
        yield scratch
        if path.exists():
            shutil.rmtree(old, ignore_errors=True)
            path.rename(old)
        scratch.rename(path)
        shutil.rmtree(old, ignore_errors=True)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def current_folder(path: Path) -> Path:
    """`path`, or its predecessor if a writer died between the two renames of `atomic_folder`."""
    old = _set_aside(path)
    return old if old.exists() and not path.exists() else path


def _set_aside(path: Path) -> Path:
    return path.with_name(f".{path.name}.old")


def digest(value: object) -> str:
    """A short, stable name for bytes or for anything that JSON can hold."""
    content = value if isinstance(value, bytes) else json.dumps(value, sort_keys=True).encode()
    return hashlib.sha256(content).hexdigest()[:16]
