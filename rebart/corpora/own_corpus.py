"""A user's files as the source of a corpus, with any split that they come in."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from rebart.corpora.official import SplitDocument
from rebart.documents import Document
from rebart.errors import UserError
from rebart.readers.archives import files_in
from rebart.readers.user_files import ReadOptions, read_documents

SPLIT_WORD = re.compile(
    r"(?<![a-z])(?:(?P<train>train(?:ing)?)|(?P<test>test(?:ing|s)?|held[ _-]?out|hold[ _-]?out)"
    r"|(?P<validation>val(?:id|idation|idate)?|dev(?:el|elopment)?|eval(?:uation)?))"
    r"[ _-]?(?:set|data|split)?(?![a-z])"
)
WORD = re.compile(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+|\d+")
CHANCE_NAMES = 0.1  # in so small a share of the files, "night-train.txt" is only a title


def read_own_corpus(path: Path, options: ReadOptions) -> Iterator[SplitDocument]:
    """The documents of a file or a folder, in the split that their file or `split` column names."""
    uses: Counter[str] = Counter()  # predictions are paired by id, so no two may share one
    for split, files in _files_by_split(path).items():
        for entry in read_documents(path, options, files):
            uses[entry.id] += 1
            name = entry.id if uses[entry.id] == 1 else f"{entry.id}~{uses[entry.id]}"
            document = Document(name, tuple(entry.in_order), tuple(entry.gold or ()))
            yield SplitDocument(document, split or _split_named(entry.split))


def _split_named(name: str) -> str | None:
    word = SPLIT_WORD.search(name.lower())
    return word.lastgroup if word else None


def _files_by_split(path: Path) -> dict[str | None, list[Path]]:
    """By the words of their names and subfolders. Files that are no split are all under None."""
    files = files_in(path)
    words = [WORD.findall(file.relative_to(path).as_posix()) for file in files]
    # Words that open every name, as "train_test/" may, tell no file from another.
    shared = len(list(takewhile(lambda each: len(set(each)) == 1, zip(*words, strict=False))))
    by_split: dict[str | None, list[Path]] = {}
    for file, name in zip(files, words, strict=True):
        by_split.setdefault(_split_named(" ".join(name[shared:])), []).append(file)
    named = [file for split in by_split if split for file in by_split[split]]
    parts = (part.split(".")[0].lower() for file in named for part in file.relative_to(path).parts)
    by_chance = len(named) < CHANCE_NAMES * len(files) and not any(map(SPLIT_WORD.fullmatch, parts))
    if len(by_split) < 2 or by_chance:
        return {None: files}
    if None in by_split:
        raise UserError(
            f"{named[0]} is named as a split, but {by_split[None][0]} names no split: move it out, "
            "or name it train, dev or test. If the first name means no split, change it."
        )
    return by_split
