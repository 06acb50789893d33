"""Readers of the seven corpora as they are downloaded, and of the RE-BART authors' own files."""

import csv
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path, PurePath
from typing import Any

from rebart.documents import Document
from rebart.errors import UserError
from rebart.readers.archives import members
from rebart.readers.rows import JSON_CHARACTERS, Row, RowReader, json_values
from rebart.readers.segmentation import split_sentences, unwrap
from rebart.readers.streams import LINE_CHARACTERS, Input, read_lines, unpacked
from rebart.readers.user_files import ReadOptions, read_entries

SPLIT_NAMES = {"train": "train", "test": "test"}
SPLIT_NAMES |= dict.fromkeys(("dev", "val", "valid", "validation"), "validation")
SPLIT_NAME = f"({'|'.join(SPLIT_NAMES)})"
PACKED = r"(\.(gz|bz2|xz|zst))?"
AUTHORS_FILE = re.compile(rf"{SPLIT_NAME}\.jsonl(\.gz)?")
# Words of a folder's name that say which corpus it holds.
AUTHORS_FOLDERS = {
    "neurips": "n(eur)?ips",
    "aan": "aan|acl",
    "nsf": "nsf",
    "arxiv": "arxiv",
    "rocstories": "roc(stor(y|ies))?",
    "sind": "sind|vist",
    "movie_plots": "(wiki)?movies?(plots?)?|plots?",
}
LAST_ARXIV_MONTH = "1605"  # the corpus of Chen et al. (2016) ends in May 2016
PLOT_SENTENCES = 20


@dataclass(frozen=True)
class SplitDocument:
    document: Document
    split: str | None = None  # None if the download has no split, and `prepare` is to assign one


DropReason = str  # why a document of the download is left out
Reader = Callable[[Input], Iterator[SplitDocument | DropReason]]


def read_official(corpus: str, path: Path) -> Iterator[SplitDocument | DropReason]:
    pattern, reader = FORMATS[corpus]
    folder, matched = _authors_folder(corpus, path), False
    for source in members(path):
        name = PurePath(source.name)
        if folder is not None:
            wanted = name.parent == folder and bool(AUTHORS_FILE.fullmatch(name.name))
        else:  # a file that is given by itself is read whatever it is called
            wanted = name == path or bool(re.fullmatch(pattern + PACKED, name.name.lower()))
        if wanted:
            matched = True
            yield from (reader if folder is None else _authors)(source)
    if not matched:
        raise UserError(
            f"{path} holds no file of {corpus}: the guide's page on getting the data lists those "
            "that are read."
        )


def _authors_folder(corpus: str, path: Path) -> PurePath | None:
    names = (PurePath(source.name) for source in members(path))
    folders = sorted({name.parent for name in names if AUTHORS_FILE.fullmatch(name.name)})

    def corpora_named(folder: PurePath) -> list[str]:
        words = re.findall("[a-z]+", re.sub("(?<=[a-z]{3})(?=[A-Z])", " ", folder.name).lower())
        signs = AUTHORS_FOLDERS.items()
        return [c for c, sign in signs if any(re.fullmatch(sign, word) for word in words)]

    fitting = [folder for folder in folders if corpus in corpora_named(folder)]
    fitting = fitting or [folder for folder in folders if not corpora_named(folder)]
    if folders and len(fitting) != 1:
        raise UserError(
            f"It is not clear which of {', '.join(map(str, folders))} holds {corpus}: "
            f"give that folder alone, under the name {corpus}."
        )
    return fitting[0] if fitting else None


def _authors(source: Input) -> Iterator[SplitDocument | DropReason]:
    split = _split_of(source)
    entries = read_entries(source, ReadOptions(kind="json", layout="prose"))  # labels stay
    for number, entry in enumerate(entries, start=1):
        name, gold = entry.id or f"{split}-{number}", tuple(entry.gold or ())
        if not gold:
            raise UserError(f"{entry.location} needs both shuf_sents and orig_sents.")
        yield SplitDocument(Document(name, tuple(entry.in_order), gold), split)


def _neurips(source: Input) -> Iterator[SplitDocument | DropReason]:
    split, stem = _split_of(source), _stem(source)
    for number, line in read_lines(source):
        if line.strip():
            yield _document(f"nseg-{stem}-{number:04d}", line.split("<eos>"), split)


def _aan(source: Input) -> Iterator[SplitDocument | DropReason]:
    """The file has no years, by which the corpus is usually split."""
    for filled, group in groupby(read_lines(source), lambda line: bool(line[1].strip())):
        if filled:
            (number, _title), *abstract = group
            if len(abstract) > 1:
                raise UserError(
                    f"{source.location(number)}: a title and an abstract take a line each, and a "
                    "blank line follows. Check that this is the AAN file."
                )
            name = f"{PurePath(source.name).stem}-{number}"
            yield _document(name, split_sentences(abstract[0][1] if abstract else ""))


def _nsf(source: Input) -> Iterator[SplitDocument | DropReason]:
    # Stray bytes are to be expected in so many old files, and should not stop the rest.
    with unpacked(source) as content:
        text = content.read(LINE_CHARACTERS).decode("cp1252", "replace").replace("\0", "")
    abstract = re.split(r"(?m)^Abstract\s*:", text, maxsplit=1)[1:]
    # Awards are numbered by their year, which is also their folder's.
    number = re.search(r"a((\d\d)\d{5})\.txt", source.name.lower())
    if not (abstract and number):
        yield "no award with an abstract"
        return
    folder = re.search(r"awards_(\d{4})", source.name)
    year = int(folder[1]) if folder else 1950 + (int(number[2]) - 50) % 100
    split = "train" if year < 2000 else "validation" if year == 2000 else "test"
    yield _document(
        number[1], split_sentences(re.sub(r"\s+", " ", unwrap(abstract[0].splitlines()))), split
    )


def _arxiv(source: Input) -> Iterator[SplitDocument | DropReason]:
    for location, row in json_values(source, read_lines(source)):
        name, abstract = _fields(location, row, "id", "abstract")
        # Ids have begun with the year and the month since 2007, and held a slash before.
        if "/" not in name and name[:4] > LAST_ARXIV_MONTH:
            yield "later than May 2016"
        else:
            yield _document(name, split_sentences(unwrap(abstract.splitlines())))


def _rocstories(source: Input) -> Iterator[SplitDocument | DropReason]:
    if source.suffix == ".tsv" and _stem(source) in SPLIT_NAMES:
        yield from _split_rocstories(source)
        return
    for location, row in _table(source, "sentence1"):
        name, *sentences = _fields(
            location, row, "storyid", *(f"sentence{i + 1}" for i in range(5))
        )
        yield _document(name, sentences)


def _split_rocstories(source: Input) -> Iterator[SplitDocument]:
    """STaCK's files, whose validation and test splits are the book's: a story a line."""
    split, stem = _split_of(source), _stem(source)
    lines = ((number, line) for number, line in read_lines(source) if line.strip())
    for index, (number, line) in enumerate(lines):
        sentences = [" ".join(cell.split()) for cell in next(csv.reader([line], delimiter="\t"))]
        if len(sentences) != 5:
            raise UserError(f"{source.location(number)} must hold five sentences between tabs.")
        yield _document(f"stack{stem}-{index}", sentences, split)


def _sind(source: Input) -> Iterator[SplitDocument | DropReason]:
    """The download's `text` is not read: it is tokenised, and has [male] for a name."""
    stories = defaultdict(list)
    for location, content in json_values(source, read_lines(source, limit=4 * JSON_CHARACTERS)):
        try:
            for [line] in content["annotations"]:
                name, text = _fields(location, line, "story_id", "original_text")
                text = " ".join(text.lower().split())
                stories[name].append((int(line["worker_arranged_photo_order"]), text))
        except (KeyError, TypeError, ValueError):
            raise UserError(
                f"{location} has no annotations like SIND's: download it again."
            ) from None
    for name, lines in stories.items():
        yield _document(f"vist-{name}", [text for _, text in sorted(lines)], _split_of(source))


def _movie_plots(source: Input) -> Iterator[SplitDocument | DropReason]:
    for number, (_, row) in enumerate(_table(source, "plot"), start=1):
        text = re.sub(r"\[(\d+|[a-z]|(N|note) \d+|[a-z]+ needed)\]", "", row["plot"])
        yield _document(f"plot-{number}", split_sentences(text)[:PLOT_SENTENCES])


def _document(name: str, sentences: list[str], split: str | None = None) -> SplitDocument:
    return SplitDocument(Document(name, tuple(filter(None, map(str.strip, sentences)))), split)


def _stem(source: Input) -> str:
    return PurePath(source.name).name.split(".")[0].lower()


def _split_of(source: Input) -> str:
    if (stem := _stem(source)) not in SPLIT_NAMES:
        raise UserError(f"{source.name} does not say its split: name it train, val or test.")
    return SPLIT_NAMES[stem]


def _table(source: Input, column: str) -> Iterator[Row]:
    file = RowReader(source, lambda name: name == column, "table")
    return file.rows(f"no column {column!r}: check that it is this corpus's")


def _fields(location: str, row: Any, *names: str) -> list[str]:
    for name in names:
        if not (isinstance(row, dict) and isinstance(row.get(name), str | int)):
            raise UserError(f"{location} has no {name!r}: check that the file is this corpus's.")
    return [str(row[name]) for name in names]


# Each pattern is for a file's whole name, so that an index or a backup beside it is not read.
FORMATS: dict[str, tuple[str, Reader]] = {
    "neurips": (rf"{SPLIT_NAME}\.lower", _neurips),
    "aan": (r"(?!readme|licen|requirements).*\.txt", _aan),
    "nsf": (r"a\d{7}\.txt", _nsf),
    "arxiv": (r".*\.jsonl?", _arxiv),
    "rocstories": (rf"((?!.*cloze).*\.csv|{SPLIT_NAME}\.tsv)", _rocstories),
    "sind": (rf"{SPLIT_NAME}\.story-in-sequence\.json", _sind),
    "movie_plots": (r".*\.csv", _movie_plots),
}
