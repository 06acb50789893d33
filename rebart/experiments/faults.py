"""Turning the ways in which a machine gives out into messages."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from rebart.errors import NO_ROOM, UserError

# safetensors and torch report these in errors of their own, so only the text tells.
DISK_FULL = tuple(map(os.strerror, NO_ROOM))
MEMORY_FULL = ("out of memory", "allocate memory", "not enough memory", "bad_alloc")


@contextmanager
def explained_faults(name: str, written_to: str, in_less_memory: str) -> Iterator[None]:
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
        if isinstance(error, MemoryError) or any(sign in str(error) for sign in MEMORY_FULL):
            raise UserError(
                f"Memory ran out during {name}. {kept}: run it again with {in_less_memory}."
            ) from None
        raise
