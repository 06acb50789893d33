"""Tables with a sentence or a paragraph a row, whose rows are gathered into documents."""

from collections.abc import Iterable, Iterator
from itertools import groupby, tee
from typing import Any

from rebart.errors import UserError
from rebart.readers.rows import Row, peek, text_of
from rebart.readers.segmentation import Layout, split_sentences
from rebart.readers.streams import bounded

ID_NAMES = ("id", "storyid", "docid", "documentid")
GROUP_NAMES = (*ID_NAMES[1:], "story", "document")  # these name a row's document
SAMPLE_CHARACTERS = 2000  # of a cell, to tell whether it holds several units


def name_in(row: dict[str, Any], columns: Iterable[str]) -> str:
    return next((str(row[name]) for name in columns if row.get(name) not in (None, "")), "")


def group_column(head: list[Row], column: str, unit: str, layout: Layout) -> str | None:
    """The column that names each row's document, or "" if all rows are one document.

    None if each row is a document.
    """
    if column == "sentence":
        return _beside_sentences(head, layout)
    names = [name for name in (*GROUP_NAMES, "id") if name != column]
    ids = {name: {name_in(row, [name]) for _, row in head} - {""} for name in names}
    group = next((name for name in names if 0 < 2 * len(ids[name]) <= len(head)), None)
    if not group or layout in ("prose", "list"):
        return None
    cells = (name_in(row, [column])[:SAMPLE_CHARACTERS] for _, row in head)
    cut = str.splitlines if unit == "paragraph" else split_sentences
    if 2 * sum(len(cut(cell)) > 1 for cell in cells) <= len(head):
        return group
    if group != "id" and layout == "auto":
        raise UserError(
            f"{head[0][0]}: give --layout lines if the rows with one `{group}` are the {unit}s of "
            "a document, or --layout prose if each row is a document."
        )
    return None if group == "id" else group


def gathered(rows: Iterable[Row], column: str, group: str) -> Iterator[Row]:
    """A row for each document, whose cells are lists."""
    name, seen = "", set()

    def document(row: Row) -> str:
        nonlocal name
        name = name_in(row[1], [group]) or name  # a name may stand on the first row alone
        return name

    for key, run in groupby(rows, document):
        [(location, first)], own_rows = peek(run, 1)
        if key in seen:
            raise UserError(
                f"{location}: `{group}` is {key!r} again, after other rows. Put each "
                "document's rows together, under a name of its own in a column `story`."
            )
        seen.add(key)
        own_rows, again = tee(own_rows)
        cells = (text_of(row.get(column), where, column) for where, row in own_rows)
        texts = list(bounded(filter(None, cells), location))
        fields = [row for _, row in again if row.get(column)]
        lists = {name: [row.get(name) for row in fields] for name in first if name not in ID_NAMES}
        yield location, lists | {"id": key, "split": first.get("split"), column: texts}


def _beside_sentences(head: list[Row], layout: Layout) -> str:
    location, first = head[0]
    if named := [name for name in GROUP_NAMES if any(name_in(row, [name]) for _, row in head)]:
        return named[0]
    # A column that numbers the rows, or never changes, does not part documents.
    counts = {name: len({name_in(row, [name]) for _, row in head}) for name in first}
    parting = [name for name in first if name != "sentence" and 1 < counts[name] < len(head)]
    if "id" in parting:
        return "id"
    if parting and layout == "auto":
        raise UserError(
            f"{location}: if the column `{parting[0]}` tells documents apart, name it `story`. If "
            "all rows are one document, give --layout lines."
        )
    return ""
