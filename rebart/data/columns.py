"""Users' documents from rows of JSON or of a table: which columns hold the text, and how."""

import ast
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from typing import Any

from rebart.data.documents import parse_order
from rebart.data.entries import Entry, ReadOptions, bounded
from rebart.data.rows import Row, items, peek, plain
from rebart.data.segmentation import Segmenter, Unit
from rebart.errors import UserError

LIST_NAMES = ("sentences", "shufsents", "paragraphs")
TEXT_NAMES = ("text", "story", "abstract", "plot", "sentence", *LIST_NAMES)
ID_NAMES = ("id", "storyid", "docid", "documentid")
GROUP_NAMES = (*ID_NAMES[1:], "story", "document")  # with a sentence a row, these name its document
NUMBERED = re.compile(r"(sentence|paragraph)(\d{1,4})")
STRING = re.compile(r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\"""")
PRINTED_LIST = re.compile(rf"\[\s*(?:(?:{STRING.pattern})[\s,]*+)++\]")
LOOK_AHEAD = 1000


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
    if names != ["shufsents"]:
        return entry
    gold = parse_order(row.get("origsents") or [])
    if gold is None or (gold and sorted(gold) != list(range(len(units)))):
        raise UserError(f"{place}: orig_sents must hold each of 0 to {len(units) - 1} once.")
    return replace(entry, gold=gold)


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
