"""Writing files and folders so that a crash leaves the old one or the new one, never a part."""

import hashlib
import json
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from rebart.errors import UserError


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
def atomic_folder(path: Path, outdated: Collection[str] = ()) -> Iterator[Path]:
    """Yield a scratch folder that takes the place of `path`. Read it through `current_folder`.

    What `path` holds is kept, but for files that the block writes anew and those in `outdated`.
    """
    scratch, old = path.with_name(f".{path.name}.new"), _set_aside(path)
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(parents=True)
    try:
        yield scratch
        if current_folder(path).exists():
            _carry_over(current_folder(path), scratch, outdated)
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


@contextmanager
def exclusive(target: Path, lock: Path | None = None) -> Iterator[None]:
    """Be the only command that writes `target`. By default, the lock is a file beside it."""
    try:
        held = FileLock(lock or target.with_name(f".{target.name}.lock")).acquire(blocking=False)
    except Timeout:
        raise UserError(f"Another command is writing {target}: wait until it ends.") from None
    with held:
        yield


def _carry_over(old: Path, new: Path, outdated: Collection[str]) -> None:
    def left_behind(folder: str, names: list[str]) -> list[str]:
        paths = (Path(folder, name).relative_to(old) for name in names)
        return [p.name for p in paths if p.as_posix() in outdated or (new / p).is_file()]

    shutil.copytree(old, new, symlinks=True, ignore=left_behind, dirs_exist_ok=True)


def _set_aside(path: Path) -> Path:
    return path.with_name(f".{path.name}.old")


def digest(value: object) -> str:
    """A short, stable name for bytes or for anything that JSON can hold."""
    content = value if isinstance(value, bytes) else json.dumps(value, sort_keys=True).encode()
    return hashlib.sha256(content).hexdigest()[:16]


def file_digest(path: Path) -> str:
    """The SHA-256 of a file. Its start is the `digest` of the file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
