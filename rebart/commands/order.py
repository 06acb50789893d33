"""`rebart order`: from a user's file to standard output."""

import json
import tempfile
from collections.abc import Iterator
from itertools import tee
from pathlib import Path
from typing import IO, Literal

from rebart.commands.output import refuse_to_overwrite, write_line
from rebart.data.documents import arrange
from rebart.data.user_files import Entry, ReadOptions, read_documents
from rebart.models.settings import Quality
from rebart.ordering import Ordering, checked_units, load
from rebart.progress import progress_bar, say

Output = Literal["text", "jsonl"]
NOTES_SHOWN = 5


def order_file(
    path: Path,
    read_options: ReadOptions,
    model: Path | None,
    quality: Quality,
    output: Output,
    device: str,
) -> None:
    """Order and print each document in `path`, after validating the whole input."""
    refuse_to_overwrite(path)
    with tempfile.TemporaryFile("w+", encoding="utf-8") as spool:
        count, longest = 0, 0
        for entry in read_documents(path, read_options):
            count, longest = count + 1, max(longest, len(checked_units(entry.units, entry.place)))
            print(json.dumps(vars(entry)), file=spool)
        entries, again = tee(_read_back(spool))
        orderings: Iterator[Ordering] = (Ordering([0], entry.units, 1.0) for entry in again)
        if longest > 1:
            orderings = load(model, device).order_many((entry.units for entry in again), quality)
        gap, notes = "\n\n" if read_options.unit == "paragraph" else "\n", 0
        with progress_bar("ordering", count, "doc", hidden=count == 1) as bar:
            for number, (entry, ordering) in enumerate(zip(entries, orderings, strict=True)):
                notes += bool(ordering.note)
                if ordering.note and notes <= NOTES_SHOWN:
                    say(f"{entry.place}: the document {ordering.note}.")
                if output == "jsonl":
                    write_line(_as_json(entry, ordering))
                else:
                    write_line((gap if number else "") + gap.join(ordering.sentences))
                bar.update()
        if notes > NOTES_SHOWN:
            say(f"{notes - NOTES_SHOWN:,} more documents were not seen whole.")


def _as_json(entry: Entry, ordering: Ordering) -> str:
    labels = entry.labels and arrange(entry.labels, ordering.order)
    fields = {"id": entry.id, **vars(ordering), "labels": labels, "gold": entry.gold or None}
    fields["confidence"] = float(f"{ordering.confidence:.4g}")
    return json.dumps({k: v for k, v in fields.items() if v is not None}, ensure_ascii=False)


def _read_back(spool: IO[str]) -> Iterator[Entry]:
    spool.seek(0)
    return (Entry(**json.loads(line)) for line in spool)
