"""Writing users' text to standard output."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from rebart.data.archives import files_in
from rebart.errors import UserError
from rebart.terminal import printable


def write_line(text: str) -> None:
    """In UTF-8, as the terminal's encoding may lack the user's characters."""
    if sys.stdout.isatty():  # a file or a pipe gets the text as it is
        text = "\n".join(map(printable, text.split("\n")))
    sys.stdout.buffer.write(f"{text}\n".encode())
    sys.stdout.buffer.flush()


def refuse_to_overwrite(path: Path) -> None:
    with suppress(OSError):  # standard output need not be a file
        target = os.fstat(sys.stdout.fileno())
        for file in files_in(path):
            if file.is_file() and file.stat().st_size and os.path.samestat(target, file.stat()):
                raise UserError(f"{file} is both the input and the output: write to another file.")
