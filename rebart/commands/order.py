"""`rebart order` and `rebart probability`: from a user's file to standard output."""

import gc
import json
import math
import re
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import tee
from pathlib import Path
from typing import IO, Any, Literal, TypeVar

from rebart.commands.output import refuse_to_overwrite, write_line
from rebart.data.documents import Hold, arrange
from rebart.data.user_files import Entry, ReadOptions, read_documents
from rebart.errors import UserError
from rebart.models.settings import Quality
from rebart.ordering import Candidate, Orderer, Ordering, PartlySeen, checked_document
from rebart.progress import progress_bar, say
from rebart.resources import RELEASED_MODEL

T = TypeVar("T")
Output = Literal["text", "jsonl"]
NOTES_SHOWN = 5
BRIEF_CHARACTERS = 1000  # up to here, preparing the model for speed costs more than it saves


@dataclass
class _Size:
    documents: int = 0
    characters: int = 0
    most_units: int = 0

    def add(self, units: list[str]) -> None:
        self.documents += 1
        self.characters += sum(map(len, units))
        self.most_units = max(self.most_units, len(units))


@dataclass(frozen=True)
class FileJob:
    """A file, the model that is to read it, and the form of the output."""

    path: Path
    read_options: ReadOptions
    model: Path | None
    device: str
    quality: Quality
    output: Output

    def order(self, hold: Hold) -> None:
        """Print each document in its order."""
        with self._documents(hold, one_pass=False) as (entries, size):
            entries, again = tee(entries)
            documents = (entry.units for entry in again)
            orderings: Iterator[Ordering] = (Ordering([0], units, 1.0) for units in documents)
            if size.most_units > 1:
                orderings = self._load(size).order_many(documents, self.quality, hold)
            results = ((e, each, each.note) for e, each in zip(entries, orderings, strict=True))
            for number, entry, ordering, note in _with_progress(results, size.documents):
                confidence = _rounded(ordering.confidence)
                row = _row(entry, ordering, confidence=confidence, note=note)
                self._write(number > 0, row | {"gold": entry.gold or None}, ordering.sentences)

    def top_orders(self, k: int, hold: Hold) -> None:
        """Print each document's `k` likeliest orders, each with its probability."""
        with self._documents(hold, one_pass=True) as (entries, size):
            orderer = self._load(size)
            results = (
                (e, orderer.top_orders(e.units, k, self.quality, hold), orderer.note_on(e.units))
                for e in entries
            )
            for number, entry, candidates, note in _with_progress(results, size.documents):
                for rank, candidate in enumerate(candidates, start=1):
                    probability = _rounded(candidate.probability)
                    row = _row(entry, candidate, rank=rank, probability=probability, note=note)
                    heading = f"[document {number + 1}, order {rank}: probability {probability:g}]"
                    self._write(number > 0 or rank > 1, row, [heading, *candidate.sentences])

    def probabilities(self) -> None:
        """Print the probability of each document's order as it stands."""
        with self._documents({}, one_pass=True) as (entries, size):
            orderer = self._load(size)
            results = (
                (e, orderer.log_probability(e.units, self.quality), orderer.note_on(e.units))
                for e in entries
            )
            for number, entry, logarithm, note in _with_progress(results, size.documents):
                probability = _rounded(math.exp(logarithm))
                row = {"id": entry.id, "probability": probability}
                row |= {"log_probability": round(logarithm, 4), "note": note}
                self._write(False, row, [f"document {number + 1}: probability {probability:g}"])

    @contextmanager
    def _documents(self, hold: Hold, one_pass: bool) -> Iterator[tuple[Iterator[Entry], _Size]]:
        """The documents, and their size.

        All are checked before any is returned, so that bad input prints nothing. They wait in a
        temporary file, since they may not fit in memory.
        """
        refuse_to_overwrite(self.path)
        with tempfile.TemporaryFile("w+", encoding="utf-8") as spool:
            size = _Size()
            for entry in read_documents(self.path, self.read_options):
                checked_document(entry.units, entry.place, hold, one_pass)
                size.add(entry.units)
                print(json.dumps(vars(entry)), file=spool)
            yield _read_back(spool), size

    def _load(self, size: _Size) -> Orderer:
        # Importing torch makes many lasting objects. Searching them for garbage, now and at
        # the exit, would take seconds.
        gc.disable()
        try:
            folder = self.model.expanduser() if self.model else RELEASED_MODEL
            return Orderer(folder, self.device, brief=size.characters <= BRIEF_CHARACTERS)
        finally:
            gc.freeze()
            gc.enable()

    def _write(self, gap_before: bool, row: dict[str, Any], lines: list[str]) -> None:
        if self.output == "jsonl":
            present = {key: value for key, value in row.items() if value is not None}
            write_line(json.dumps(present, ensure_ascii=False))
        else:
            gap = "\n\n" if self.read_options.unit == "paragraph" else "\n"
            write_line((gap if gap_before else "") + gap.join(lines))


def parse_holds(values: list[str] | None) -> dict[int, int]:
    """Read `--hold 2=0`, and `--hold 0`, which is short for `0=0`."""
    hold: dict[int, int] = {}
    for value in values or ():
        if not (match := re.fullmatch(r"(-?\d{1,9})(?: *= *(-?\d{1,9}))?", value.strip())):
            raise UserError(f"--hold takes INDEX or INDEX=POSITION, like 0 or 2=0, not {value!r}.")
        index, position = int(match[1]), int(match[2] or match[1])
        if hold.setdefault(index, position) != position:
            raise UserError(f"--hold gives unit {index} two places: drop one.")
    return hold


def _with_progress(
    results: Iterable[tuple[Entry, T, str | None]], count: int
) -> Iterator[tuple[int, Entry, T, str | None]]:
    """Number the results, under a progress bar, and tell the user of each note's first few."""
    counts = Counter[str]()
    with (
        progress_bar("ordering", count, "doc", hidden=count == 1) as bar,
        warnings.catch_warnings(action="ignore", category=PartlySeen),
    ):
        for number, (entry, result, note) in enumerate(results):
            if note:
                counts[note] += 1
                if counts[note] <= NOTES_SHOWN:
                    say(f"{entry.place}: the document {note}.")
            yield number, entry, result, note
            bar.update()
    for note, total in counts.items():
        if total > NOTES_SHOWN:
            say(f"And {total - NOTES_SHOWN:,} more, each of which {note}.")


def _row(entry: Entry, result: Ordering | Candidate, **fields: object) -> dict[str, Any]:
    labels = entry.labels and arrange(entry.labels, result.order)
    ordered = {"id": entry.id, "order": result.order, "sentences": result.sentences}
    return ordered | fields | {"labels": labels}


def _rounded(probability: float) -> float:
    return float(f"{probability:.4g}")


def _read_back(spool: IO[str]) -> Iterator[Entry]:
    spool.seek(0)
    return (Entry(**json.loads(line)) for line in spool)
