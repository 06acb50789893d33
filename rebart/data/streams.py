"""From bytes to numbered lines: packed or not, in any usual encoding, and within limits."""

import bz2
import codecs
import gzip
import io
import json
import re
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from rebart.errors import UserError, summarize
from rebart.progress import say

LINE_CHARACTERS = 1_000_000
# Text packs to about a quarter. Only a file that is made to fill a disk packs a hundredfold.
UNPACKED_BYTES, UNPACKED_RATIO = 64_000_000, 100
HEAD_BYTES = 4096
UNPACKING_FAULTS = (OSError, EOFError, zlib.error, zipfile.BadZipFile, tarfile.TarError)
BINARY_SIGNS = (b"\x89PNG", b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"%PDF", b"{\\rtf")
CONTROL = re.compile("[\x00-\x08\x0e-\x1f]")
UNDECODED = re.compile("[\udc80-\udcff]")
Line = tuple[int, str]


@dataclass(frozen=True)
class Input:
    """An open file, or one inside an archive."""

    name: str
    stream: IO[bytes]
    size: int

    @property
    def suffix(self) -> str:
        return Path(re.sub(r"\.(gz|bz2)$", "", self.name.lower())).suffix

    def place(self, line: int) -> str:
        return f"{self.name}, line {line}"


@contextmanager
def open_input(path: Path) -> Iterator[Input]:
    """The path `-` is standard input."""
    if str(path) == "-":
        yield Input("standard input", sys.stdin.buffer, 0)
        return
    with path.open("rb") as stream:
        yield Input(str(path), stream, path.stat().st_size)


def title_of(path: Path) -> str:
    """How a message that opens with an input names it."""
    return "Standard input" if str(path) == "-" else str(path)


def check_unpacked(name: str, unpacked_size: int, packed_size: int) -> None:
    limit = UNPACKED_BYTES + UNPACKED_RATIO * packed_size
    if unpacked_size > limit:
        raise UserError(
            f"{name} unpacks to over {limit // 10**6:,} MB, the limit for its size: "
            "if you trust it, unpack it yourself."
        )


def unpacked(source: Input) -> "io.BufferedReader[Any]":
    """Its bytes, less any gzip or bzip2."""
    stream = _unpacking(source)
    if type(source.stream) is io.BufferedReader and source.size and stream.raw.packed:
        # Reading lines is a hundred times slower, so a file on disk is first unpacked for a trial.
        while stream.read(2**20):
            pass
        source.stream.seek(0)
        return _unpacking(source)
    return stream


def _unpacking(source: Input) -> "io.BufferedReader[Any]":
    plain = io.BufferedReader(_Guarded(source.stream, source, packed=False), HEAD_BYTES)
    head = plain.peek(HEAD_BYTES)
    if head.startswith(b"\x1f\x8b"):
        return io.BufferedReader(_Guarded(gzip.open(plain), source, packed=True), HEAD_BYTES)
    if re.match(rb"BZh\d1AY&SY", head):
        return io.BufferedReader(_Guarded(bz2.open(plain), source, packed=True), HEAD_BYTES)
    return plain


def read_lines(
    source: Input, encoding: str | None = None, limit: int = LINE_CHARACTERS
) -> Iterator[Line]:
    """Without their ends. With no `encoding`, the first line that is not ASCII decides it."""
    stream = unpacked(source)
    codec = _codec(stream.peek(HEAD_BYTES), encoding, source.name)
    text = io.TextIOWrapper(stream, codec, errors="surrogateescape")
    undecided, windows, number = codec == "utf-8" and not encoding, False, 1
    try:
        while line := text.readline(limit + 1):
            line = line.removesuffix("\n")
            if len(line) > limit:
                raise UserError(f"{source.place(number)} has over {limit:,} characters: split it.")
            if undecided and not line.isascii():
                undecided, windows = False, bool(UNDECODED.search(line))
                if windows:
                    say(f"{source.name} is read as Windows-1252; --encoding names another.")
            if windows:
                line = line.encode(errors="surrogateescape").decode("cp1252")
            if "\0" in line:
                raise UserError(
                    f"{source.place(number)} holds a NUL, as binary files do: remove it."
                )
            if UNDECODED.search(line):
                raise UnicodeError
            yield number, line.lstrip("\ufeff")  # files that were joined have several marks
            number += 1
    except UnicodeError:
        raise UserError(
            f"{source.place(number)} is not {'cp1252' if windows else codec} text: "
            "save the file as UTF-8, or give its --encoding."
        ) from None


def _codec(head: bytes, encoding: str | None, name: str) -> str:
    try:
        codec = encoding or _unicode_form(head)
        "".encode(codec)  # refuses codecs that are not for text
        sample = codecs.getincrementaldecoder(codec)(errors="replace").decode(head)
    except (LookupError, UnicodeError):
        raise UserError(f"{name} has no encoding {encoding!r}: try utf-8 or cp1252.") from None
    if head.startswith(BINARY_SIGNS) or len(CONTROL.findall(sample)) > 1 + len(sample) / 50:
        raise UserError(f"{name} is a binary file: save it as text, CSV or JSON.")
    return codec


def _unicode_form(head: bytes) -> str:
    """Without a byte-order mark, UTF-16 shows by where its zeros are."""
    codec, even, odd = json.detect_encoding(head), head[::2].count(0), head[1::2].count(0)
    if codec == "utf-8" and abs(even - odd) > len(head) / 4:
        return "utf-16-be" if even > odd else "utf-16-le"
    return codec


class _Guarded(io.RawIOBase):
    """A stream whose faults are messages, and which cannot unpack without end."""

    def __init__(self, stream: Any, source: Input, packed: bool) -> None:
        self.stream, self.source, self.packed, self.count = stream, source, packed, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            content = self.stream.read(len(buffer))
        except UNPACKING_FAULTS as error:
            cause = summarize(error)
            raise UserError(f"Cannot read {self.source.name} ({cause}): copy it again.") from None
        self.count += len(content)
        if self.packed:
            check_unpacked(self.source.name, self.count, self.source.size)
        buffer[: len(content)] = content
        return len(content)
