"""Users' documents, from text, JSON, a table, or a folder of such files."""

import ast
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

from rebart.documents import arrange
from rebart.errors import UserError
from rebart.progress import say
from rebart.readers.answers import gold_of, order_column
from rebart.readers.archives import files_in
from rebart.readers.labels import Unit, split_labels
from rebart.readers.rows import Kind, Name, Row, RowReader, items, peek, plain, text_of
from rebart.readers.segmentation import Block, Layout, Segmenter
from rebart.readers.streams import Input, bounded, open_input, title_of
from rebart.readers.unit_rows import ID_NAMES, gathered, group_column, name_in

UnitKind = Literal["sentence", "paragraph"]
EOS_BETWEEN_SENTENCES = re.compile(r"""[.!?]["')]*\s*<eos>\s*\S""")
LIST_NAMES = ("sentences", "shufsents", "paragraphs")
TEXT_NAMES = ("text", "story", "abstract", "plot", "sentence", *LIST_NAMES)
NUMBERED = re.compile(r"(sentence|paragraph)(\d{1,4})")
STRING = re.compile(r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\"""")
PRINTED_LIST = re.compile(rf"\[\s*(?:(?:{STRING.pattern})[\s,]*+)++\]")
OUR_OUTPUT = ("gold", "shuffled", "labels", "note")  # of `rebart order`; stale when it is read
LOOK_AHEAD = 1000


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
    """A document as the user's file has it."""

    id: str
    location: str  # its file and line, for messages
    units: list[str]
    labels: list[str] | None = None  # one for each unit, if they came as a list
    gold: list[int] | None = None  # undoes a shuffle that the file declares; empty if not known
    doubt: str = ""  # why the units may not be in their true order, and what to do about it
    split: str = ""  # as a column of that name has it
    others: dict[str, Any] | None = None  # the fields of its row that are not its text

    @classmethod
    def of(cls, name: str, location: str, units: list[Unit]) -> "Entry":
        labels = [unit.label for unit in units]
        return cls(name, location, [unit.text for unit in units], labels if any(labels) else None)

    @property
    def in_order(self) -> list[str]:
        if self.gold:
            return arrange(self.units, self.gold)
        if self.gold == []:
            raise UserError(
                f"{self.location} is shuffled, and needs its true order in `gold`, or beside "
                "shuf_sents in orig_sents."
            )
        if self.doubt:
            raise UserError(f"{self.location} seems shuffled, as {self.doubt}.")
        return self.units


def read_documents(
    path: Path, options: ReadOptions, files: list[Path] | None = None
) -> Iterator[Entry]:
    """Read a file, or a folder's `files`: by default, all.

    A document with no id gets its number, after its file's name.
    """
    found = False
    for file in files or files_in(path):
        prefix = f"{file.relative_to(path).as_posix()}#" if path.is_dir() else ""
        with open_input(file) as source:
            for number, entry in enumerate(read_entries(source, options), start=1):
                found = True
                yield replace(entry, id=entry.id or f"{prefix}{number}")
    if not found:
        raise UserError(f"{title_of(path)} holds no document: write some sentences into it.")


def read_entries(source: Input, options: ReadOptions) -> Iterator[Entry]:
    file = RowReader(
        source, partial(holds_text, column=options.column), options.kind, options.encoding
    )
    if file.kind == "text" or (file.kind == "auto" and not options.column and not file.is_table()):
        entries = _text_entries(file, options)
    else:
        wanted = repr(options.column) if options.column else "`text` or `sentence1`"
        lack = f"no column {wanted}: name one with --column, or give --input-format text"
        entries = row_entries(file.rows(lack), options)
    head, entries = peek(filter(_check, entries), 100)
    several = sum(len(entry.units) > 1 for entry in head)
    if options.layout == "auto" and head[1:] and 3 * several < len(head):
        raise UserError(
            f"{source.name}: most documents have one {options.unit}, and so nothing to order. "
            "If they are the parts of one, give --unit paragraph for a text, or --column with the "
            "key of their JSON list, or name a table's column `sentence`. If not, give --layout "
            "lines or --layout prose."
        )
    return entries


def _text_entries(file: RowReader, options: ReadOptions) -> Iterator[Entry]:
    segmenter, source = Segmenter(options.layout), file.source
    head = [line.strip() for _, line in file.head]
    tabbed = options.layout == "auto" and source.suffix == ".tsv" and all("\t" in x for x in head)
    if options.unit == "paragraph":
        location = source.location(1)
        text = "\n".join(bounded((line for _, line in file.lines), location))
        if text.strip():
            yield Entry.of("", location, segmenter.paragraphs(text, location))
    elif separator := "\t" if tabbed else _separator(source.name, head, options.layout):
        for number, line in file.lines:
            if line.strip():
                yield Entry.of("", source.location(number), split_labels(_cut(line, separator)))
    else:
        for location, lines in segmenter.join_spaced_lists(_blocks(file)):
            yield Entry.of("", location, segmenter.block_sentences(lines, location))


def _separator(location: str, lines: list[str], layout: Layout) -> str | None:
    """What stands between the sentences, if each of a file's lines or cells is a document."""
    if layout in ("auto", "list") and 2 * sum(" | " in line for line in lines) > len(lines):
        if layout == "auto":
            raise UserError(
                f"{location}: give --layout list if | stands between the sentences, or --layout "
                "lines or --layout prose if it belongs to the text."
            )
        return "|"
    marked = sum(bool(EOS_BETWEEN_SENTENCES.search(line)) for line in lines)
    return "<eos>" if layout == "auto" and 2 * marked > len(lines) else None


def _cut(text: str, separator: str) -> list[str]:
    return list(filter(None, map(str.strip, text.split(separator))))


def _blocks(file: RowReader) -> Iterator[Block]:
    for filled, run in groupby(file.lines, lambda line: bool(line[1].strip())):
        if filled:
            [(number, _)], lines = peek(run, 1)
            location = file.source.location(number)
            yield location, list(bounded((line.strip() for _, line in lines), location))


def _check(entry: Entry) -> bool:
    try:
        "".join([entry.id, *bounded(entry.units, entry.location)]).encode()
    except UnicodeError:
        raise UserError(f"{entry.location} has half of a \\u escape pair: mend it.") from None
    if not entry.units:
        say(f"{entry.location} has no text, and is left out.")
    return bool(entry.units)


def holds_text(name: str, column: str | None) -> bool:
    """Whether a column of that plain name holds text, under `--column` if that is given."""
    numbered = NUMBERED.fullmatch(name)
    if column:
        return plain(column) in (name, numbered and numbered[1])
    return bool(numbered) or name in TEXT_NAMES


def row_entries(values: Iterable[Row], options: ReadOptions) -> Iterator[Entry]:
    head, rows = peek((r for value in values for r in _rows(*value, options.column)), LOOK_AHEAD)
    if not head:
        return
    column = _text_columns(*head[0], options.column)[0]
    stem = numbered[1] if (numbered := NUMBERED.fullmatch(column)) else column
    cells = [row[column] for _, row in head if _is_running_text(row.get(column))]
    group = separator = None
    if cells and not numbered:
        group = group_column(head, column, options.unit, options.layout)
        separator = _separator(head[0][0], cells, options.layout) if group is None else None
    remedy = "name it `gold` if it lists their places from 0 in the true order"
    if group is not None:
        head, rows = peek(gathered(rows, column, group), LOOK_AHEAD)
        remedy = "sort each document's rows by it"
    if doubt := order_column((row for _, row in head), stem):
        doubt = f"`{doubt}` holds an order of the {options.unit}s: {remedy}, or else remove it"
    segmenter = Segmenter(options.layout)
    for location, row in rows:
        name, content = _content(location, row, options.column, separator)
        if isinstance(content, str):
            cut = segmenter.paragraphs if options.unit == "paragraph" else segmenter.sentences
            units = cut(content, location)
            content = [unit.text for unit in units]
        else:
            units = list(map(Unit, content)) if options.layout == "prose" else split_labels(content)
        entry = Entry.of(name_in(row, ID_NAMES), location, units)
        gold = gold_of(location, row, name, content) if group is None else None
        spent = {"", "id", *_text_columns(location, row, options.column)}
        spent |= {*OUR_OUTPUT} if "order" in row else set()
        others = {key.spelt: row[key] for key in row if isinstance(key, Name) and key not in spent}
        yield replace(entry, gold=gold, doubt=doubt, split=name_in(row, ["split"]), others=others)


def _rows(location: str, value: Any, column: str | None) -> Iterator[Row]:
    """A value is a row, a list of rows, an object around such a list, or an object of columns."""
    if isinstance(value, dict):
        names = {plain(key) for key in value if holds_text(plain(key), column)}
        lists = [field for field in value.values() if field and isinstance(field, list)]
        parallel = len(lists) == len(value) > 1 and len(set(map(len, lists))) == 1
        # Beside `sentences`, another list of its length is more likely to describe them.
        describes = (column or names & {*LIST_NAMES}) and not {*map(plain, value)} & {*ID_NAMES}
        if not names and len(lists) == 1 and all(isinstance(i, dict | list) for i in lists[0]):
            [value] = lists
        elif parallel and not describes:
            value = [dict(zip(value, row, strict=True)) for row in zip(*lists, strict=True)]
    for where, row in items(location, value):
        yield where, row if isinstance(row, dict) else {plain(column or "text"): row}


def _content(
    location: str, row: dict[str, Any], column: str | None, separator: str | None
) -> tuple[str, str | list[str]]:
    """The column that holds a row's document, and its running text or its list of units."""
    names = _text_columns(location, row, column)
    content = "" if row[names[0]] is None else row[names[0]]
    if NUMBERED.fullmatch(names[0]) and names[0] != plain(column or ""):
        content = [row[name] for name in names if row[name] not in ("", None)]
    elif isinstance(content, str):
        listed = _printed_list(next(bounded([content], location)))
        return names[0], listed or (_cut(content, separator) if separator else content)
    texts = content if isinstance(content, list) else [None]
    return names[0], [text_of(text, location, names[0]) for text in texts]


def _is_running_text(cell: object) -> bool:
    return isinstance(cell, str) and not PRINTED_LIST.fullmatch(cell)


def _printed_list(cell: str) -> list[str] | None:
    """The strings of a list that JSON, Python or NumPy has printed into a cell."""
    if PRINTED_LIST.fullmatch(cell):
        with suppress(ValueError):
            return list(json.loads(cell))
        with suppress(ValueError, SyntaxError):
            return [ast.literal_eval(string) for string in STRING.findall(cell)]
    return None


def _text_columns(location: str, row: dict[str, Any], column: str | None) -> list[str]:
    """The one column that holds the text, or the numbered ones in their order."""
    choices: dict[str, dict[int, str]] = {}
    for name in (name for name in row if holds_text(name, column)):
        numbered = NUMBERED.fullmatch(name)
        stem, number = (numbered[1] + "1..N", int(numbered[2])) if numbered else (name, 0)
        choices.setdefault(stem, {})[number] = name
    if "sentence" in choices:  # beside it, `story` says which story the row is of
        choices.pop("story", None)
    if len(choices) != 1:
        problem = f"both {' and '.join(choices)}" if choices else f"no `text`, but only {list(row)}"
        raise UserError(f"{location} has {problem[:200]}: say which holds the text with --column.")
    [group] = choices.values()
    return [group[number] for number in sorted(group)]
