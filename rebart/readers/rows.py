"""The one reader of rows: a JSON file's values or a table's rows, each with its location."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, Literal, TypeVar

from rebart.errors import UserError, summarize
from rebart.progress import say
from rebart.readers.streams import LINE_CHARACTERS, Input, Line, read_lines

Kind = Literal["auto", "text", "json", "table"]
KINDS: dict[str, Kind] = {".csv": "table", ".tsv": "table"}
KINDS |= dict.fromkeys((".json", ".jsonl", ".ndjson"), "json")
OFFICE_FILES = (".doc", ".docx", ".ods", ".odt", ".pdf", ".rtf", ".xls", ".xlsx")
OPENS_JSON = re.compile(r'\s*(\{\s*("|$)|\[\s*([\["{]|$))')
JSON_CHARACTERS = 256_000_000  # one value is held whole, where JSON lines stream
HEADER_LINES = 20
DELIMITERS, NO_DELIMITER = ",;\t|", "\0"
Row = tuple[str, Any]  # its location, and its value
T = TypeVar("T")


class Name(str):
    """A key or a column's name, made plain. It remembers how the file spelt it."""

    spelt: str


def plain(name: str) -> Name:
    """`Sentence 1`, `sentence_1` and `SENTENCE1` are one name."""
    result = Name(re.sub(r"[\W_]+", "", name.lower()))
    result.spelt = getattr(name, "spelt", name)
    return result


def peek(items: Iterable[T], count: int) -> tuple[list[T], Iterator[T]]:
    """The first `count` items, and an iterator over all of them."""
    rest = iter(items)
    head = list(islice(rest, count))
    return head, chain(head, rest)


class RowReader:
    """An open file. `is_column` knows the plain names by which a table's header is found."""

    def __init__(
        self,
        source: Input,
        is_column: Callable[[str], bool],
        kind: Kind = "auto",
        encoding: str | None = None,
    ) -> None:
        if kind == "auto" and source.suffix in OFFICE_FILES:
            raise UserError(f"{source.name} is not plain text: save it as text, CSV or JSON.")
        limit = JSON_CHARACTERS if source.suffix == ".json" else LINE_CHARACTERS
        head, self.lines = peek(read_lines(source, encoding, limit), HEADER_LINES)
        self.source, self.head = source, [line for line in head if line[1].strip()]
        self.kind = KINDS.get(source.suffix, "auto") if kind == "auto" else kind
        if self.kind == "auto" and self.head and OPENS_JSON.match(self.head[0][1]):
            self.kind = "json"
        self.header, self.delimiter = _find_header(self.head, is_column)

    def rows(self, columns: str) -> Iterator[Row]:
        """JSON values, or a table's rows as dictionaries. `columns` says what a table must have."""
        if self.kind == "json" or not self.head:
            return json_values(self.source, self.lines)
        if not self.header:
            raise UserError(f"{self.source.name} begins {self.head[0][1][:80]!r}, with {columns}.")
        if self.header != self.head[0]:
            say(
                f"{self.source.location(self.header[0])} is the header; what is above it is "
                "skipped."
            )
        return self._table_rows(self.header[0])

    def is_table(self) -> bool:
        """For a file of no known kind: it is one if a header opens it and all rows are as wide."""
        if not self.header or self.delimiter == NO_DELIMITER:
            return False
        number, header = self.header
        if not all(re.fullmatch(r'[\w #/"-]{0,30}', c) for c in header.split(self.delimiter)):
            return False  # its cells are no names
        rows = _csv((f"{line}\n" for n, line in self.head if n >= number), self.delimiter, False)
        widths = [len(row) for row in rows][: HEADER_LINES // 2]  # the head may end inside a row
        even, spaced = len(set(widths)) == 1, bool(re.search("[,;] ", header))
        if spaced and not (even and widths[1:]):
            return False  # as in "Add a title, text, and a photo"
        if spaced or not even or self.header != self.head[0]:
            raise UserError(
                f"{self.source.location(number)} may be a table's header or a line of a text: "
                "give --input-format table or --input-format text."
            )
        return True

    def _table_rows(self, start: int) -> Iterator[Row]:
        """Empty rows and repeats of the header are passed over."""
        reader = _csv((f"{text}\n" for n, text in self.lines if n >= start), self.delimiter)
        location = self.source.location(start)
        try:
            names = [plain(cell.strip()) for cell in next(reader)]
            if twice := [name for name in names if name and names.count(name) > 1]:
                raise UserError(f"{location} has two columns {twice[0]!r}: rename one.")
            width = max(i + 1 for i, name in enumerate(names) if name)
            location = self.source.location(start + reader.line_num)
            for row in reader:
                cells = [cell.strip() for cell in row]
                if any(cells[width:]):
                    raise csv.Error("it has more cells than the header")
                if any(cells) and [plain(cell[:200]) for cell in cells] != names:
                    yield location, dict(zip(names, cells + [""] * width, strict=False))
                location = self.source.location(start + reader.line_num)
        except csv.Error as error:
            raise UserError(
                f"{location} is no row of the table ({error}): put the cell in double quotes, and "
                "double those inside it."
            ) from None


def items(location: str, value: Any) -> Iterator[Row]:
    """The objects or lists in a JSON list, or else `value` itself. Keys are made plain."""
    many = isinstance(value, list) and all(isinstance(item, dict | list) for item in value)
    for number, item in enumerate(value if many else [value], start=1):
        where = f"{location}, item {number}" if many else location
        row = {plain(key): item[key] for key in item} if isinstance(item, dict) else item
        if isinstance(item, dict) and len(row) < len(item):
            raise UserError(f"{where} has two keys that differ only in case or spaces: rename one.")
        yield where, row


def text_of(value: Any, location: str, name: str) -> str:
    text = value.get("text") if isinstance(value, dict) else value
    if not isinstance(text, str):
        raise UserError(f"{location}: `{name}` must be a text or a list of texts.")
    return text


def json_values(source: Input, lines: Iterable[Line]) -> Iterator[Row]:
    """A value a line, or values that are laid out over many lines."""
    lines, first = iter(lines), True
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
        yield source.location(number), value


def parquet_rows(path: Path) -> Iterator[Row]:
    from pyarrow.parquet import ParquetFile  # not at the top, as it is slow to import

    try:
        with ParquetFile(path) as table:
            rows = (row for batch in table.iter_batches(1000) for row in batch.to_pylist())
            yield from ((f"{path}, row {number}", row) for number, row in enumerate(rows, start=1))
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot load {path} ({summarize(error)}): check the file.") from None


def _find_header(head: list[Line], is_column: Callable[[str], bool]) -> tuple[Line | None, str]:
    """The first line that names a column beside others, or else alone; and its delimiter.

    Only titles may stand above it, and they have fewer cells.
    """
    found = []
    for delimiter in DELIMITERS:
        widest = 0
        for line in head:
            cells: list[str] = next(_csv([line[1][:10_000]], delimiter, strict=False), [])
            filled = sum(bool(cell.strip()) for cell in cells)
            if widest < max(2, filled) and any(is_column(plain(cell)) for cell in cells):
                found.append((filled == 1, line, -len(cells), delimiter if cells[1:] else ""))
            widest = max(widest, filled)
    _, header, _, delimiter = min(found) if found else (0, None, 0, "")
    return header, delimiter or NO_DELIMITER


def _csv(lines: Iterable[str], delimiter: str, strict: bool = True) -> Any:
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
                f"{source.location(number)} opens JSON of over {JSON_CHARACTERS:,} characters: "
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
        yield source.location(line_number), value


def _not_json(source: Input, line: int, error: Exception) -> UserError:
    cause = getattr(error, "msg", "it is nested too deeply, or a number is too long")
    return UserError(f"{source.location(line)} is not valid JSON ({cause}): mend it.")
