"""The error that users see, and turning other errors into it."""

import errno
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import ParamSpec, TypeVar

from pydantic import ValidationError

P = ParamSpec("P")
T = TypeVar("T")
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)  # a full disk, a quota, a limit on file size
# safetensors and torch report these in errors of their own, so only the text tells.
DISK_FULL = tuple(map(os.strerror, NO_ROOM))
MEMORY_FULL = ("out of memory", "allocate memory", "not enough memory", "bad_alloc")


class UserError(Exception):
    """Something that the user can put right: one line with the cause, its location and a remedy."""

    def _render_traceback_(self) -> list[str]:
        """IPython, and so papermill, shows this in place of a traceback."""
        return [f"{type(self).__name__}: {self}"]


def summarize(error: BaseException) -> str:
    """A library's error, cut down to fit inside a one-line message."""
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        unknown = first["type"] == "unexpected_keyword_argument"
        cause = "unknown name" if unknown else first["msg"]
        return f"{key}: {cause}" if key else cause
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")


def explain_os_error(error: OSError) -> str:
    cause = error.strerror or str(error)
    if error.errno in NO_ROOM:
        file = error.filename or "the output or a temporary file"
        return f"Cannot write {file} ({cause}): make room, and run it again."
    return f"{error.filename}: {cause}. Check the path." if error.filename else f"{cause}."


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError) or any(sign in str(error) for sign in MEMORY_FULL)


@contextmanager
def explained_faults(name: str, written_to: str, in_less_memory: str) -> Iterator[None]:
    """Report a full disk, or a lack of memory, during the work called `name` as a `UserError`."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        kept = "Earlier records and the last checkpoint are whole"
        if cause := next((sign for sign in DISK_FULL if sign in str(error)), None):
            raise UserError(
                f"Writing failed during {name} ({cause}). {kept}: make room for {written_to}, "
                "and run it again."
            ) from None
        if is_out_of_memory(error):
            raise UserError(
                f"Memory ran out during {name}. {kept}: run it again with {in_less_memory}."
            ) from None
        raise


def names_arguments(function: Callable[P, T]) -> Callable[P, T]:
    """For Python's callers: where an error names the flag `--count-from 1`, say `count_from=1`."""

    def as_argument(flag: re.Match[str]) -> str:
        return flag[1].replace("-", "_") + (f"={flag[2]}" if flag[2] else "")

    @wraps(function)
    def wrapper(*arguments: P.args, **options: P.kwargs) -> T:
        try:
            return function(*arguments, **options)
        except UserError as error:
            raise UserError(
                re.sub(r"(?<= )--([a-z-]+)(?: (\d))?", as_argument, str(error))
            ) from None

    return wrapper
