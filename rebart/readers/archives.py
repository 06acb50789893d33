"""The files in a folder or an archive, one at a time.

Nothing is ever extracted under its own name, so no archive can choose where anything is written.
"""

import re
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from rebart.errors import NO_ROOM, UserError, summarize
from rebart.readers.streams import Input, check_unpacked, open_input

ARCHIVE = re.compile(r"\.(zip|tar|tgz|tar\.(gz|bz2|xz))$", re.IGNORECASE)
CLUTTER = re.compile(r"(^|/)(\.[^./]|~\$|__MACOSX/|thumbs\.db$|desktop\.ini$)", re.IGNORECASE)
DEPTH = 2  # the NSF download is a zip of zips
# zipfile reports a password and an unknown method as RuntimeError.
UNPACKING_FAULTS = (
    OSError,
    EOFError,
    RuntimeError,
    zlib.error,
    zipfile.BadZipFile,
    tarfile.TarError,
)


def files_in(path: Path) -> list[Path]:
    """`path` itself, or what a folder holds, with 2 before 10."""
    if not path.is_dir():
        return [path]
    names = (file.relative_to(path).as_posix() for file in path.rglob("*") if file.is_file())
    return [path / name for name in sorted(names, key=_natural) if not CLUTTER.search(name)]


def members(path: Path) -> Iterator[Input]:
    """Yields the files, those in archives too. Read each one before taking the next."""
    for file in files_in(path):
        with open_input(file) as source:
            yield from _opened(source, source.size, DEPTH)


def _opened(source: Input, packed_size: int, depth: int) -> Iterator[Input]:
    if not ARCHIVE.search(source.name):
        yield source
        return
    if not depth:
        raise UserError(f"{source.name} lies too deep in other archives: unpack them first.")
    total = 0
    try:
        for name, inner in _zipped(source) if source.suffix == ".zip" else _tarred(source):
            total += inner.size
            check_unpacked(source.name, total, min(source.size, packed_size))
            if not CLUTTER.search(name):
                yield from _opened(inner, packed_size, depth - 1)
    except UNPACKING_FAULTS as error:
        if getattr(error, "errno", None) in NO_ROOM:
            raise
        cause = summarize(error)
        raise UserError(f"Cannot unpack {source.name} ({cause}): download it again.") from None


def _zipped(source: Input) -> Iterator[tuple[str, Input]]:
    with tempfile.TemporaryFile() as copy:
        stream = source.stream
        if isinstance(stream, zipfile.ZipExtFile | tarfile.ExFileObject):  # these seek badly
            shutil.copyfileobj(stream, copy)
            stream = copy
        with zipfile.ZipFile(stream) as archive:
            for info in sorted(archive.infolist(), key=lambda info: _natural(info.filename)):
                if not info.is_dir():
                    with archive.open(info) as inner:
                        yield (
                            info.filename,
                            Input(_in(source, info.filename), inner, info.file_size),
                        )


def _tarred(source: Input) -> Iterator[tuple[str, Input]]:
    with tarfile.open(fileobj=source.stream, mode="r:*") as archive:
        for info in archive:
            if info.isfile() and (inner := archive.extractfile(info)):
                yield info.name, Input(_in(source, info.name), inner, info.size)


def _in(archive: Input, name: str) -> str:
    return f"{archive.name}/{PurePosixPath(name)}"


def _natural(name: str) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
