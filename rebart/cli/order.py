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
from itertools import tee
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from rebart.cli.shared import (
    DeviceOption,
    ModelOption,
    reads_documents,
    refuse_to_overwrite,
    write_line,
)
from rebart.documents import arrange
from rebart.errors import UserError
from rebart.ordering.interface import (
    MOST_CANDIDATES,
    Candidate,
    Orderer,
    Ordering,
    PartlySeen,
    collector_paused,
    load,
)
from rebart.ordering.queries import Hold, Quality, checked_query
from rebart.progress import progress_bar, say
from rebart.readers.user_files import Entry, ReadOptions, read_documents

Result = tuple[Entry, list[dict[str, Any]]]  # a document, and its rows of output
NOTES_SHOWN = 5
TOP_HEADING = "[document {0}, order {rank}: probability {probability:g}]"
FileArgument = Annotated[Path, Argument(help="Text, JSON, CSV or TSV; a folder of them; or -.")]
FormatOption = Annotated[Literal["text", "jsonl"], Option("--format", help="The output's format.")]
QualityOption = Annotated[Quality, Option(help="The search; best takes several times as long.")]
HOLD = "Keep a unit where it is, or put it at POSITION: 0 is first, -1 last. It may be repeated."


@reads_documents
def order(
    file: FileArgument,
    model: ModelOption = None,
    output: FormatOption = "text",
    quality: QualityOption = "fast",
    hold: Annotated[list[str] | None, Option(metavar="INDEX[=POSITION]", help=HOLD)] = None,
    top: Annotated[
        int | None, Option(min=1, max=MOST_CANDIDATES, help="Give so many of the likeliest orders.")
    ] = None,
    device: DeviceOption = "auto",
    *,
    reading: ReadOptions,
) -> None:
    """Put the sentences of each document in order."""
    held = _parse_holds(hold)

    def orders(entries: Iterator[Entry], orderer: Orderer | None) -> Iterator[Result]:
        entries, again = tee(entries)
        documents = (entry.units for entry in again)
        orderings: Iterator[Ordering] = (Ordering([0], units, 1.0) for units in documents)
        if orderer:
            orderings = orderer.order_many(documents, quality, held)
        for entry, found in zip(entries, orderings, strict=True):
            row = _row(entry, found, confidence=_rounded(found.confidence), note=found.note)
            yield (
                entry,
                [row | ({"gold": entry.gold, "shuffled": entry.units} if entry.gold else {})],
            )

    def top_orders(entries: Iterator[Entry], orderer: Orderer, k: int) -> Iterator[Result]:
        for entry in entries:
            ranked = enumerate(orderer.top_orders(entry.units, k, quality, held), start=1)
            note = orderer.note_on(entry.units)
            yield (
                entry,
                [
                    _row(entry, each, rank=rank, probability=_rounded(each.probability), note=note)
                    for rank, each in ranked
                ],
            )

    gap = "\n\n" if reading.unit == "paragraph" else "\n"
    with _checked(file, reading, held, one_pass=bool(top)) as (entries, sizes):
        orderer = _load(model, device) if top or max(sizes) > 1 else None
        results = top_orders(entries, orderer, top) if orderer and top else orders(entries, orderer)
        for printed, (number, row) in enumerate(_with_progress(results, sizes.total())):
            lines = [TOP_HEADING.format(number, **row)] if top else []
            _write(output, row, gap * (printed > 0) + gap.join(lines + row["sentences"]))


@reads_documents
def probability(
    file: FileArgument,
    model: ModelOption = None,
    output: FormatOption = "text",
    quality: QualityOption = "fast",
    device: DeviceOption = "auto",
    *,
    reading: ReadOptions,
) -> None:
    """Say how probable each document's order is."""

    def probabilities(entries: Iterator[Entry], orderer: Orderer) -> Iterator[Result]:
        entries, again = tee(entries)
        logarithms = orderer.log_probabilities((entry.units for entry in again), quality)
        for entry, logarithm in zip(entries, logarithms, strict=True):
            note = orderer.note_on(entry.units)
            row = {"id": entry.id, "probability": _rounded(math.exp(logarithm))}
            yield entry, [row | {"log_probability": round(logarithm, 4), "note": note}]

    with _checked(file, reading, {}, one_pass=True) as (entries, sizes):
        results = probabilities(entries, _load(model, device))
        for number, row in _with_progress(results, sizes.total()):
            _write(output, row, f"document {number}: probability {row['probability']:g}")


@contextmanager
def _checked(
    file: Path, reading: ReadOptions, hold: Hold, one_pass: bool
) -> Iterator[tuple[Iterator[Entry], Counter[int]]]:
    """The documents, and how many there are of each length.

    All are checked before any is returned, so that bad input prints nothing. They wait in a
    temporary file, since they may not fit in memory.
    """
    refuse_to_overwrite(file)
    with tempfile.TemporaryFile("w+", encoding="utf-8") as spool:
        sizes = Counter[int]()
        for entry in read_documents(file, reading):
            checked_query(entry.units, entry.location, hold, one_pass, " with --unit paragraph")
            sizes[len(entry.units)] += 1
            print(json.dumps(vars(entry)), file=spool)
        spool.seek(0)
        yield (Entry(**json.loads(line)) for line in spool), sizes


def _load(model: Path | None, device: str) -> Orderer:
    with collector_paused():
        orderer = load(model, device, hide_labels=False)  # the reader has decided
        gc.freeze()  # so that the exit is spared that search too
    return orderer


def _write(output: str, row: dict[str, Any], text: str) -> None:
    write_line(json.dumps(row, ensure_ascii=False) if output == "jsonl" else text)


def _parse_holds(values: list[str] | None) -> dict[int, int]:
    """Read `--hold 2=0`, and `--hold 0`, which is short for `0=0`."""
    hold: dict[int, int] = {}
    for value in values or ():
        if not (match := re.fullmatch(r"(-?\d{1,9})(?: *= *(-?\d{1,9}))?", value.strip())):
            raise UserError(f"--hold takes INDEX or INDEX=POSITION, like 0 or 2=0, not {value!r}.")
        index, position = int(match[1]), int(match[2] or match[1])
        if hold.setdefault(index, position) != position:
            raise UserError(f"--hold gives unit {index} two places: drop one.")
    return hold


def _with_progress(results: Iterable[Result], count: int) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each row, with the input's other fields, and its document's number. Notes are told too."""
    counts = Counter[str]()
    with (
        progress_bar("ordering", count, "doc", hidden=count == 1) as bar,
        warnings.catch_warnings(action="ignore", category=PartlySeen),
    ):
        for number, (entry, rows) in enumerate(results, start=1):
            if note := rows[0]["note"]:
                counts[note] += 1
                if counts[note] <= NOTES_SHOWN:
                    say(f"{entry.location}: the document {note}.")
            for row in rows:
                ours = {key: value for key, value in row.items() if value is not None}
                yield (
                    number,
                    ours | {k: v for k, v in (entry.others or {}).items() if k not in ours},
                )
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
