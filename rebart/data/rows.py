"""The values of a JSON file and the rows of a table, each with the place where it stands."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any

from rebart.data.streams import LINE_CHARACTERS, Input, Line, read_lines
from rebart.errors import UserError

JSON_CHARACTERS = 256_000_000  # one value is held whole, where JSON lines stream
HEADER_LINES = 20
DELIMITERS = ",;\t|"
NO_DELIMITER = "\0"
Row = tuple[str, Any]  # its place, and its value
Header = tuple[int, str]  # the index of its line, and the delimiter


def plain(name: str) -> str:
    """`Sentence 1`, `sentence_1` and `SENTENCE1` are one name."""
    return re.sub(r"[\W_]+", "", name.lower())


def plain_keys(value: dict[str, Any], place: str) -> dict[str, Any]:
    fields = {plain(key): field for key, field in value.items()}
    if len(fields) < len(value):
        raise UserError(f"{place} has two keys that differ only in case or spaces: rename one.")
    return fields


def json_values(source: Input, lines: Iterable[Line]) -> Iterator[Row]:
    """A value a line, or values that are laid out over many lines."""
    lines = iter(lines)
    first = True
    for number, line in lines:
        if not line.strip():
            continue
        try:
            value = json.loads(line)
        except (ValueError, RecursionError) as error:
            if not first:
                raise _not_json(source, number, error) from None
            yield from _laid_out(source, number, chain([line], (text for _, text in lines)))
            return
        first = False
        yield source.place(number), value


def find_header(head: list[Line], wanted: Callable[[str], bool]) -> Header | None:
    """The first row that has a `wanted` name beside others, or else the first that has one."""
    found = []
    for index, (_, line) in enumerate(head[:HEADER_LINES]):
        for delimiter in DELIMITERS:
            cells: list[str] = next(_reader([line[:10_000]], delimiter, strict=False), [])
            if any(wanted(plain(cell)) for cell in cells):
                alone = sum(map(bool, map(str.strip, cells))) == 1
                found.append((alone, index, -len(cells), delimiter if cells[1:] else NO_DELIMITER))
    return min(found)[1::2] if found else None


def table_rows(source: Input, lines: Iterable[Line], header: Header) -> Iterator[Row]:
    """By plain column names. Empty rows and repeats of the header are passed over."""
    rest = islice(lines, header[0], None)
    start, first = next(rest)
    reader = _reader((f"{text}\n" for text in chain([first], (t for _, t in rest))), header[1])
    number = start
    try:
        names = [plain(cell) for cell in next(reader)]
        if twice := [name for name in names if name and names.count(name) > 1]:
            raise UserError(f"{source.place(start)} has two columns {twice[0]!r}: rename one.")
        width = max(i + 1 for i, name in enumerate(names) if name)
        number = start + reader.line_num
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells[width:]):
                raise csv.Error("it has more cells than the header")
            if any(cells) and [plain(cell[:200]) for cell in cells] != names:
                yield (
                    source.place(number),
                    dict(zip(names, chain(cells, [""] * width), strict=False)),
                )
            number = start + reader.line_num
    except csv.Error as error:
        raise UserError(
            f"{source.place(number)} is no row of the table ({error}): put the cell in double "
            "quotes, and double those inside it."
        ) from None


def peek(source: Input, encoding: str | None = None) -> tuple[list[Line], Iterator[Line]]:
    """The first lines, and all of them. A .json file is often one long line."""
    limit = JSON_CHARACTERS if source.suffix == ".json" else LINE_CHARACTERS
    lines = read_lines(source, encoding, limit)
    head = list(islice(lines, HEADER_LINES))
    return head, chain(head, lines)


def _reader(lines: Iterable[str], delimiter: str, strict: bool = True) -> Any:
    csv.field_size_limit(LINE_CHARACTERS)
    if delimiter == "\t":
        lines = map(_quoted_as_needed, lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _quoted_as_needed(line: str) -> str:
    """Many programs write TSV with no quoting, so that `"Hi," he said.` is a cell as it stands."""
    bare = r'(?<![^\t])"(?:[^"\t\n]|"")*+"(?![\t\n"]|$)[^\t\n]*'
    return re.sub(bare, lambda cell: '"{}"'.format(cell[0].replace('"', '""')), line)


def _laid_out(source: Input, number: int, lines: Iterable[str]) -> Iterator[Row]:
    parts, size = [], 0
    for line in lines:
        parts.append(line)
        size += len(line) + 1
        if size > JSON_CHARACTERS:
            raise UserError(
                f"{source.place(number)} opens JSON of over {JSON_CHARACTERS:,} characters: "
                "write one whole value a line."
            )
    text, decoder, end, counted, line_number = "\n".join(parts), json.JSONDecoder(), 0, 0, number
    while opening := re.compile(r"\S").search(text, end):
        line_number += text.count("\n", counted, opening.start())
        counted = opening.start()
        try:
            value, end = decoder.raw_decode(text, counted)
        except (ValueError, RecursionError) as error:
            at = getattr(error, "pos", counted)
            # A line that breaks off is only noticed where the next one begins.
            raise _not_json(source, number + text[:at].rstrip().count("\n"), error) from None
        yield source.place(line_number), value


def _not_json(source: Input, line: int, error: Exception) -> UserError:
    cause = getattr(error, "msg", "it is nested too deeply, or a number is too long")
    return UserError(f"{source.place(line)} is not valid JSON ({cause}): mend it.")
