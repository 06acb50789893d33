"""A document as a user's file has it, and the options that settle how the file is read."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from rebart.data.documents import arrange
from rebart.data.rows import Kind
from rebart.data.segmentation import Layout, Unit
from rebart.errors import UserError

UnitKind = Literal["sentence", "paragraph"]
DOCUMENT_CHARACTERS = 1_000_000


@dataclass(frozen=True)
class ReadOptions:
    """The flags that `rebart order` and `rebart train` share."""

    unit: UnitKind = "sentence"
    column: str | None = None
    kind: Kind = "auto"
    layout: Layout = "auto"
    encoding: str | None = None


@dataclass(frozen=True)
class Entry:
    id: str
    place: str
    units: list[str]
    labels: list[str] | None = None  # one for each unit, if they came as a list
    gold: list[int] | None = None  # undoes a shuffle that the file declares; empty if not known

    @classmethod
    def of(cls, name: str, place: str, units: list[Unit]) -> "Entry":
        labels = [unit.label for unit in units]
        return cls(name, place, [unit.text for unit in units], labels if any(labels) else None)

    @property
    def in_order(self) -> list[str]:
        if self.gold == []:
            raise UserError(f"{self.place} is shuffled, and needs its true order in orig_sents.")
        return self.units if self.gold is None else arrange(self.units, self.gold)


def bounded(parts: Iterable[str], place: str) -> Iterator[str]:
    """Yield the parts of one document, and refuse it as soon as it is too long."""
    size = 0
    for part in parts:
        size += len(part) or 1
        if size > DOCUMENT_CHARACTERS:
            raise UserError(
                f"{place}: the document has over {DOCUMENT_CHARACTERS:,} characters. Split it; "
                "in a text file, a blank line ends a document."
            )
        yield part
