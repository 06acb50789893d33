"""From bytes to numbered lines: packed or not, in any usual encoding, and within limits."""

import io
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import charset_normalizer
from xopen import xopen

from rebart.errors import UserError, summarize
from rebart.progress import say

LINE_CHARACTERS = DOCUMENT_CHARACTERS = 1_000_000
# Text packs to about a quarter. Only a file that is made to fill a disk packs a hundredfold.
UNPACKED_BYTES, UNPACKED_RATIO = 64_000_000, 100
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]  # the first that fits is taken
SAMPLE_BYTES = 2**24  # from which the encoding is told
NOT_TEXT = re.compile("[\0\udc80-\udcff]")  # a NUL, or a byte that could not be decoded
Line = tuple[int, str]


@dataclass(frozen=True)
class Input:
    """An open file, or one inside an archive."""

    name: str
    stream: IO[bytes]
    size: int

    @property
    def suffix(self) -> str:
        return Path(re.sub(r"\.(gz|bz2|xz|zst)$", "", self.name.lower())).suffix

    def location(self, line: int) -> str:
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


class _Nameless(io.BufferedReader):
    """xopen goes by a stream's name if it has one, and a member of a .tar.gz has its archive's."""

    name = None


@contextmanager
def unpacked(source: Input) -> Iterator[IO[bytes]]:
    """The input's bytes. Packed ones are all unpacked first, so that too many are soon refused."""
    try:
        as_stored = _Nameless(source.stream)  # type: ignore[arg-type]
        stream = xopen(as_stored, "rb", threads=0)
        if stream is as_stored:
            yield stream
            return
        with tempfile.TemporaryFile() as copy:
            while copy.write(stream.read(2**20)):
                check_unpacked(source.name, copy.tell(), source.size)
            copy.seek(0)
            yield copy
    except Exception as error:  # each format of packing has errors of its own
        if isinstance(error, UserError) or getattr(error, "errno", None):
            raise
        raise UserError(f"Cannot read {source.name} ({summarize(error)}): copy it again.") from None


def read_lines(
    source: Input, encoding: str | None = None, limit: int = LINE_CHARACTERS
) -> Iterator[Line]:
    """Yield each line's number, and its text without the line end."""
    with unpacked(source) as content:
        stream = io.BufferedReader(content, SAMPLE_BYTES)  # type: ignore[type-var]
        encoding, number = encoding or _encoding(stream.peek(), source.name), 1
        try:
            text = io.TextIOWrapper(stream, encoding, errors="surrogateescape")
            while line := text.readline(limit + 1):
                if len(line := line.removesuffix("\n")) > limit:
                    location = source.location(number)
                    raise UserError(f"{location} has over {limit:,} characters: split it.")
                if NOT_TEXT.search(line):
                    raise UnicodeError
                yield number, line.lstrip("\ufeff")  # files that were joined have several marks
                number += 1
        except LookupError:
            raise UserError(f"There is no encoding {encoding!r}: try utf-8 or cp1252.") from None
        except UnicodeError:
            raise _not_text(source.location(number)) from None


def bounded(parts: Iterable[str], location: str) -> Iterator[str]:
    """Yield the parts of one document, and refuse it as soon as it is too long."""
    size = 0
    for part in parts:
        size += len(part) or 1
        if size > DOCUMENT_CHARACTERS:
            raise UserError(
                f"{location}: the document has over {DOCUMENT_CHARACTERS:,} characters. Split it; "
                "in a text file, a blank line ends a document."
            )
        yield part


def _encoding(sample: bytes, name: str) -> str:
    if len(sample) == SAMPLE_BYTES:  # so it may end in the middle of a character
        sample = sample[: next((i for i in range(len(sample), 0, -2) if sample[i - 1] < 128), 0)]
    # Its scores of how natural a text looks are not used, as they can put cp1252 above UTF-8.
    fitting = charset_normalizer.from_bytes(sample, cp_isolation=ENCODINGS, threshold=1e9)
    names = {name for match in fitting for name in match.could_be_from_charset}
    encoding = min(names, key=ENCODINGS.index, default="utf_8")
    if encoding == "cp1252":
        if b"\0" in sample or not sample.decode(errors="ignore").isascii():
            return "utf_8"  # it is binary, or UTF-8 in part, and its first bad line will be named
        say(f"{name} is read as Windows-1252; --encoding names another.")
    return encoding


def _not_text(location: str) -> UserError:
    return UserError(
        f"{location} is binary, holds a NUL character, or is not in the encoding of the rest: save "
        "the file as UTF-8 text, CSV or JSON, or give its --encoding."
    )
