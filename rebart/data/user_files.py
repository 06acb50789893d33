"""Users' documents, from text, JSON, a table, or a folder of such files."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path

from rebart.data.archives import files_in
from rebart.data.columns import holds_text, row_entries
from rebart.data.entries import Entry, ReadOptions, bounded
from rebart.data.rows import RowReader, peek
from rebart.data.segmentation import Block, Segmenter
from rebart.data.streams import Input, open_input, title_of
from rebart.errors import UserError
from rebart.progress import say

EOS_BETWEEN_SENTENCES = re.compile(r"""[.!?]["')]*\s*<eos>\s*\S""")
LOOK_AHEAD = 100


def read_documents(path: Path, options: ReadOptions) -> Iterator[Entry]:
    """One without an id gets its number, after its file's name if `path` is a folder."""
    found = False
    for file in files_in(path):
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
    head, entries = peek(filter(_check, entries), LOOK_AHEAD)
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
