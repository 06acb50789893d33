"""A user's files as the source of a corpus."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from rebart.data.archives import files_in
from rebart.data.documents import Document, text_key
from rebart.data.official import SPLIT_NAMES, SplitDocument
from rebart.data.user_files import ReadOptions, read_documents
from rebart.errors import UserError

HELD_OUT_OF_TRAIN = 10  # one document in so many, if the files have no validation split


def read_own_corpus(path: Path, options: ReadOptions) -> Iterator[SplitDocument]:
    """The documents of a file or a folder. Files named train, dev and test keep their split."""
    by_split = _files_by_split(path)
    uses: Counter[str] = Counter()  # predictions are paired by id, so no two may share one
    for split, files in by_split.items():
        for entry in read_documents(path, options, files):
            uses[entry.id] += 1
            name = entry.id if uses[entry.id] == 1 else f"{entry.id}~{uses[entry.id]}"
            document = Document(name, tuple(entry.in_order), tuple(entry.gold or ()))
            is_drawn = int.from_bytes(text_key(document.sentences)) % HELD_OUT_OF_TRAIN == 0
            held_out = split == "train" and "validation" not in by_split and is_drawn
            yield SplitDocument(document, "validation" if held_out else split)


def _files_by_split(path: Path) -> dict[str | None, list[Path]]:
    """By the words of their names and subfolders. Without a held-out split, all are under None."""
    by_split: dict[str | None, list[Path]] = {}
    for file in files_in(path):
        words = re.findall("[a-z]+", file.relative_to(path).as_posix().lower())
        split = next((SPLIT_NAMES[word] for word in words if word in SPLIT_NAMES), None)
        by_split.setdefault(split, []).append(file)
    if not ("train" in by_split and by_split.keys() & {"validation", "test"}):
        return {None: files_in(path)}
    if None in by_split:
        raise UserError(
            f"{path} has files named train and test or dev, but {by_split[None][0]} names no "
            "split: move it out, or rename it. If those names mean no split, change them."
        )
    return by_split
