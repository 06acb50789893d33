"""Users' documents, from text, JSON, a table, or a folder of such files."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any, Literal

from rebart.data.archives import files_in
from rebart.data.documents import arrange, parse_order
from rebart.data.rows import (
    Row,
    find_header,
    json_values,
    peek,
    plain,
    plain_keys,
    table_rows,
)
from rebart.data.segmentation import Layout, Segmenter
from rebart.data.streams import Input, Line, open_input, title_of
from rebart.errors import UserError
from rebart.progress import say

Unit = Literal["sentence", "paragraph"]
Kind = Literal["auto", "text", "json", "table"]
KINDS: dict[str, Kind] = {".csv": "table", ".tsv": "table"}
KINDS |= dict.fromkeys((".json", ".jsonl", ".ndjson"), "json")
TEXT_NAMES = ("text", "sentences", "shufsents", "paragraphs", "story", "abstract", "plot")
ID_NAMES = ("id", "storyid", "docid", "documentid")
NUMBERED = re.compile(r"(sentence|paragraph)(\d{1,4})")
OPENS_JSON = re.compile(r'\s*(\{\s*("|$)|\[\s*([\["{]|$))')
DOCUMENT_CHARACTERS = 1_000_000
LONE_UNITS = 3  # so many documents of one unit, and no other, are taken for a misreading
LOOK_AHEAD = 100


@dataclass(frozen=True)
class Reading:
    """The flags that settle how a file is read."""

    unit: Unit = "sentence"
    column: str | None = None
    kind: Kind = "auto"
    layout: Layout = "auto"
    encoding: str | None = None


@dataclass(frozen=True)
class Entry:
    """A document as its file has it. If the file says that it is shuffled, `gold` undoes that."""

    id: str
    place: str
    units: list[str]
    gold: list[int] | None = None

    @property
    def in_order(self) -> list[str]:
        return self.units if self.gold is None else arrange(self.units, self.gold)


def read_documents(path: Path, reading: Reading) -> Iterator[Entry]:
    """One without an id gets its number, after its file's name if `path` is a folder."""
    found = False
    for file in files_in(path):
        prefix = f"{file.relative_to(path).as_posix()}#" if path.is_dir() else ""
        with open_input(file) as source:
            for number, entry in enumerate(entries(source, reading), start=1):
                found = True
                yield replace(entry, id=entry.id or f"{prefix}{number}")
    if not found:
        raise UserError(f"{title_of(path)} holds no document: write some sentences into it.")


def entries(source: Input, reading: Reading) -> Iterator[Entry]:
    found = (entry for entry in _entries(source, reading) if _check(entry))
    head = list(islice(found, LOOK_AHEAD))
    lone = len(head) >= LONE_UNITS and all(len(entry.units) == 1 for entry in head)
    if lone and reading.layout == "auto":
        raise UserError(
            f"{source.name}: each document has one {reading.unit}, so there is nothing to order. "
            "If they are the parts of one, give --unit paragraph for a text, or name a table's "
            "column `sentence`; if not, give --layout lines."
        )
    return chain(head, found)


def _entries(source: Input, reading: Reading) -> Iterator[Entry]:
    kind = KINDS.get(source.suffix, "auto") if reading.kind == "auto" else reading.kind
    head, lines = peek(source, reading.encoding)
    first = next((line for _, line in head if line.strip()), None)
    segmenter = Segmenter(reading.layout)
    if kind == "json" or (kind == "auto" and OPENS_JSON.match(first or "")):
        rows: Iterable[Row] = chain.from_iterable(
            _json_documents(*row, reading) for row in json_values(source, lines)
        )
        return (_entry(*row, reading, segmenter) for row in rows)
    header = find_header(head, lambda name: _holds_text(name, reading))
    # In a text, a line that says "Story" is a title, and not a table's header.
    if header and (kind == "table" or (kind == "auto" and _is_header(head[header[0]][1], reading))):
        return _table(table_rows(source, lines, header), reading, segmenter)
    if first and (kind == "table" or reading.column):
        wanted = repr(reading.column) if reading.column else "`text` or `sentence1`"
        raise UserError(
            f"{source.name} has no column {wanted}; it begins {first[:80]!r}. Name the column "
            "with --column, or give --input-format text."
        )
    return _text(source, lines, reading, segmenter)


def _text(
    source: Input, lines: Iterable[Line], reading: Reading, segmenter: Segmenter
) -> Iterator[Entry]:
    def is_gap(line: Line) -> bool:
        return reading.unit == "sentence" and not line[1].strip()

    for gap, block in groupby(lines, is_gap):
        if not gap:
            number, first = next(block)
            place = source.place(number)
            text = "\n".join(_bounded(chain([first], (line for _, line in block)), place))
            if text.strip():
                yield Entry("", place, _units(text, place, reading, segmenter))


def _table(rows: Iterator[Row], reading: Reading, segmenter: Segmenter) -> Iterator[Entry]:
    first = list(islice(rows, 1))
    rows = chain(first, rows)
    if first and _columns(*first[0], reading) == ["sentence"]:
        return _sentence_a_row(rows)
    return (_entry(place, cells, reading, segmenter) for place, cells in rows)


def _sentence_a_row(rows: Iterable[Row]) -> Iterator[Entry]:
    # A plain `id` may well number the sentences.
    for name, group in groupby(rows, lambda row: _id(row[1], (*ID_NAMES[1:], "story", "document"))):
        place, cells = next(group)
        column = chain([cells["sentence"]], (row["sentence"] for _, row in group))  # noqa: B031
        yield Entry(name, place, list(_bounded(filter(None, column), place)))


def _json_documents(place: str, value: Any, reading: Reading) -> Iterator[Row]:
    """A value is a document, a list of them, or an object around one such list."""
    if isinstance(value, dict) and not any(_holds_text(plain(key), reading) for key in value):
        lists = [field for field in value.values() if field and isinstance(field, list)]
        if len(lists) == 1 and all(isinstance(item, dict | list) for item in lists[0]):
            [value] = lists
    many = isinstance(value, list) and all(isinstance(item, dict | list) for item in value)
    for number, item in enumerate(value if many else [value], start=1):
        where = f"{place}, document {number}" if many else place
        bare = {plain(reading.column or "text"): item}
        yield where, plain_keys(item, where) if isinstance(item, dict) else bare


def _entry(place: str, fields: dict[str, Any], reading: Reading, segmenter: Segmenter) -> Entry:
    names, gold = _columns(place, fields, reading), None
    content = "" if fields[names[0]] is None else fields[names[0]]
    if NUMBERED.fullmatch(names[0]) and names[0] != plain(reading.column or ""):
        content = [fields[name] for name in names if fields[name] not in ("", None)]
    elif isinstance(content, str):
        content = _units(next(_bounded([content], place)), place, reading, segmenter)
    if not (isinstance(content, list) and all(isinstance(unit, str) for unit in content)):
        raise UserError(f"{place}: `{names[0]}` must be a text or a list of texts.")
    if names == ["shufsents"] and fields.get("origsents") is not None:
        gold = parse_order(fields["origsents"])
        if sorted(gold or [-1]) != list(range(len(content))):
            raise UserError(f"{place}: orig_sents must hold each of 0 to {len(content) - 1} once.")
    return Entry(_id(fields, ID_NAMES), place, content, gold)


def _columns(place: str, fields: dict[str, Any], reading: Reading) -> list[str]:
    """The one field that holds the text, or the numbered ones in their order."""
    choices: dict[str, dict[int, str]] = {}
    for name in (name for name in fields if _holds_text(name, reading)):
        numbered = NUMBERED.fullmatch(name)
        stem, number = (numbered[1] + "1..N", int(numbered[2])) if numbered else (name, 0)
        choices.setdefault(stem, {})[number] = name
    if "sentence" in choices:  # beside it, `story` says which story the row is of
        choices.pop("story", None)
    if len(choices) != 1:
        problem = (
            f"both {' and '.join(choices)}" if choices else f"no `text`, but only {list(fields)}"
        )
        raise UserError(f"{place} has {problem[:200]}: say which holds the text with --column.")
    [group] = choices.values()
    return [group[number] for number in sorted(group)]


def _holds_text(name: str, reading: Reading) -> bool:
    numbered = NUMBERED.fullmatch(name)
    if reading.column:
        return plain(reading.column) in (name, numbered and numbered[1])
    return bool(numbered) or name in (*TEXT_NAMES, "sentence")


def _is_header(line: str, reading: Reading) -> bool:
    cells = re.split(r"[,;\t|]", line)
    names_only = all(re.fullmatch(r"[\w #/\"-]{0,30}", cell) for cell in cells)
    return bool(reading.column) or (len(cells) > 1 and names_only)


def _units(text: str, place: str, reading: Reading, segmenter: Segmenter) -> list[str]:
    if reading.unit == "paragraph":
        return segmenter.paragraphs(text)
    return segmenter.sentences(text, place)


def _id(fields: dict[str, Any], names: Iterable[str]) -> str:
    return next((str(fields[name]) for name in names if fields.get(name) not in (None, "")), "")


def _bounded(parts: Iterable[str], place: str) -> Iterator[str]:
    size = 0
    for part in parts:
        size += len(part) or 1
        if size > DOCUMENT_CHARACTERS:
            raise UserError(
                f"{place}: the document has over {DOCUMENT_CHARACTERS:,} characters. Split it; "
                "in a text file, a blank line ends a document."
            )
        yield part


def _check(entry: Entry) -> bool:
    try:
        "".join([entry.id, *_bounded(entry.units, entry.place)]).encode()
    except UnicodeError:
        raise UserError(f"{entry.place} has half of a \\u escape pair: mend it.") from None
    if not entry.units:
        say(f"{entry.place} has no text, and is left out.")
    return bool(entry.units)
