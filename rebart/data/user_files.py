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

from rebart.data.archives import files_in
from rebart.data.documents import NO_PLACE, arrange, parse_order
from rebart.data.labels import Unit
from rebart.data.rows import Kind, Row, RowReader, items, peek, plain
from rebart.data.segmentation import Block, Layout, Segmenter
from rebart.data.streams import Input, open_input, title_of
from rebart.errors import UserError
from rebart.progress import say

UnitKind = Literal["sentence", "paragraph"]
DOCUMENT_CHARACTERS = 1_000_000
EOS_BETWEEN_SENTENCES = re.compile(r"""[.!?]["')]*\s*<eos>\s*\S""")
LIST_NAMES = ("sentences", "shufsents", "paragraphs")
TEXT_NAMES = ("text", "story", "abstract", "plot", "sentence", *LIST_NAMES)
ID_NAMES = ("id", "storyid", "docid", "documentid")
GROUP_NAMES = (*ID_NAMES[1:], "story", "document")  # with a sentence a row, these name its document
NUMBERED = re.compile(r"(sentence|paragraph)(\d{1,4})")
STRING = re.compile(r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\"""")
PRINTED_LIST = re.compile(rf"\[\s*(?:(?:{STRING.pattern})[\s,]*+)++\]")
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
    place: str  # its file and line, for messages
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
    if options.layout == "auto" and head[1:] and all(len(entry.units) == 1 for entry in head):
        raise UserError(
            f"{source.name}: each document has one {options.unit}, so there is nothing to order. "
            "If they are the parts of one, give --unit paragraph for a text, or --column with the "
            "key of their JSON list, or name a table's column `sentence`. If not, give --layout "
            "lines."
        )
    return entries


def _text_entries(file: RowReader, options: ReadOptions) -> Iterator[Entry]:
    segmenter, source = Segmenter(options.layout), file.source
    if options.unit == "paragraph":
        place = source.place(1)
        text = "\n".join(bounded((line for _, line in file.lines), place))
        if text.strip():
            yield Entry.of("", place, segmenter.paragraphs(text, place))
    elif options.layout == "auto" and (separator := _separator(file)):
        for number, line in file.lines:
            if sentences := list(filter(None, map(str.strip, line.split(separator)))):
                yield Entry("", source.place(number), sentences)
    else:
        for place, lines in segmenter.join_spaced_lists(_blocks(file)):
            yield Entry.of("", place, segmenter.block_sentences(lines, place))


def _separator(file: RowReader) -> str | None:
    """What stands between the sentences, if the file has a document a line."""
    lines = [line.strip() for _, line in file.head]
    if 2 * sum(bool(EOS_BETWEEN_SENTENCES.search(line)) for line in lines) > len(lines):
        return "<eos>"
    return "\t" if file.source.suffix == ".tsv" and all("\t" in line for line in lines) else None


def _blocks(file: RowReader) -> Iterator[Block]:
    for filled, run in groupby(file.lines, lambda line: bool(line[1].strip())):
        if filled:
            [(number, _)], lines = peek(run, 1)
            place = file.source.place(number)
            yield place, list(bounded((line.strip() for _, line in lines), place))


def _check(entry: Entry) -> bool:
    try:
        "".join([entry.id, *bounded(entry.units, entry.place)]).encode()
    except UnicodeError:
        raise UserError(f"{entry.place} has half of a \\u escape pair: mend it.") from None
    if not entry.units:
        say(f"{entry.place} has no text, and is left out.")
    return bool(entry.units)


def holds_text(name: str, column: str | None) -> bool:
    """Whether a column of that plain name holds text, under `--column` if that is given."""
    numbered = NUMBERED.fullmatch(name)
    if column:
        return plain(column) in (name, numbered and numbered[1])
    return bool(numbered) or name in TEXT_NAMES


def row_entries(values: Iterable[Row], options: ReadOptions) -> Iterator[Entry]:
    head, rows = peek((r for value in values for r in _rows(*value, options.column)), LOOK_AHEAD)
    names = _text_columns(*head[0], options.column) if head else []
    if names == ["sentence"] and isinstance(head[0][1]["sentence"], str):
        return _sentence_a_row(rows, _group_column(head, options))
    segmenter = Segmenter(options.layout)
    return (_entry(*row, options, segmenter) for row in rows)


def _rows(place: str, value: Any, column: str | None) -> Iterator[Row]:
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
    for where, row in items(place, value):
        yield where, row if isinstance(row, dict) else {plain(column or "text"): row}


def _entry(place: str, row: dict[str, Any], options: ReadOptions, segmenter: Segmenter) -> Entry:
    names = _text_columns(place, row, options.column)
    content = "" if row[names[0]] is None else row[names[0]]
    if NUMBERED.fullmatch(names[0]) and names[0] != plain(options.column or ""):
        content = [row[name] for name in names if row[name] not in ("", None)]
    elif isinstance(content, str):
        content = _printed_list(next(bounded([content], place))) or content
    if isinstance(content, str):
        cut = segmenter.paragraphs if options.unit == "paragraph" else segmenter.sentences
        units = cut(content, place)
    else:
        texts = content if isinstance(content, list) else [None]
        units = [Unit(_text(text, place, names[0])) for text in texts]
    entry = Entry.of(_name(row, ID_NAMES), place, units)
    return replace(entry, gold=_gold(place, row, names[0], len(units)))


def _gold(place: str, row: dict[str, Any], column: str, size: int) -> list[int] | None:
    """The true order of a row that says it is shuffled: the authors', or `rebart shuffle`'s."""
    if column == "shufsents":
        key, gold = "orig_sents", parse_order(row.get("origsents") or [])
    elif column == "sentences" and "order" not in row:  # `rebart order` has rearranged its own
        key, gold = "gold", parse_order(row.get("gold"))
        if not gold or len(gold) != size or NO_PLACE in gold:
            return None  # some other kind of label
    else:
        return None
    if gold is None or (gold and sorted(gold) != list(range(size))):
        raise UserError(f"{place}: {key} must hold each of 0 to {size - 1} once.")
    return gold


def _text(value: Any, place: str, name: str) -> str:
    text = value.get("text") if isinstance(value, dict) else value
    if not isinstance(text, str):
        raise UserError(f"{place}: `{name}` must be a text or a list of texts.")
    return text


def _printed_list(cell: str) -> list[str] | None:
    """The strings of a list that JSON, Python or NumPy has printed into a cell."""
    if PRINTED_LIST.fullmatch(cell):
        with suppress(ValueError):
            return list(json.loads(cell))
        with suppress(ValueError, SyntaxError):
            return [ast.literal_eval(string) for string in STRING.findall(cell)]
    return None


def _text_columns(place: str, row: dict[str, Any], column: str | None) -> list[str]:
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
        raise UserError(f"{place} has {problem[:200]}: say which holds the text with --column.")
    [group] = choices.values()
    return [group[number] for number in sorted(group)]


def _group_column(head: list[Row], options: ReadOptions) -> str:
    """With a sentence a row, the column that names its document; empty if there is just one."""
    place, first = head[0]
    if named := [name for name in GROUP_NAMES if any(_name(row, [name]) for _, row in head)]:
        return named[0]
    # A column that numbers the rows, or never changes, does not part documents.
    counts = {name: len({_name(row, [name]) for _, row in head}) for name in first}
    parting = [name for name in first if name != "sentence" and 1 < counts[name] < len(head)]
    if "id" in parting:
        return "id"
    if parting and options.layout == "auto":
        raise UserError(
            f"{place}: if the column `{parting[0]}` tells documents apart, name it `story`. If all "
            "rows are one document, give --layout lines."
        )
    return ""


def _sentence_a_row(rows: Iterable[Row], group_column: str) -> Iterator[Entry]:
    name, seen = "", set()

    def document(row: Row) -> str:
        nonlocal name
        name = _name(row[1], [group_column]) or name  # a name may stand on the first row alone
        return name

    for key, run in groupby(rows, document):
        [(place, _)], own_rows = peek(run, 1)
        if key in seen:
            raise UserError(
                f"{place}: `{group_column}` is {key!r} again, after other rows. Put each "
                "document's rows together, under a name of its own in a column `story`."
            )
        seen.add(key)
        cells = (_text(row.get("sentence"), where, "sentence") for where, row in own_rows)
        yield Entry(key, place, list(bounded(filter(None, cells), place)))


def _name(row: dict[str, Any], columns: Iterable[str]) -> str:
    return next((str(row[name]) for name in columns if row.get(name) not in (None, "")), "")
