"""A user's files as the source of a corpus."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from rebart.data.archives import files_in
from rebart.data.documents import Document
from rebart.data.official import SPLIT_NAMES, SplitDocument
from rebart.data.user_files import ReadOptions, read_documents


def read_own_corpus(path: Path, options: ReadOptions) -> Iterator[SplitDocument]:
    """The documents of a file or a folder. Files named train, dev and test keep their split."""
    splits = {file: SPLIT_NAMES.get(file.name.split(".")[0].lower()) for file in files_in(path)}
    if not (path.is_dir() and splits and all(splits.values())):
        splits = {path: None}
    uses: Counter[str] = Counter()  # predictions are paired by id, so no two may share one
    for file, split in splits.items():
        for entry in read_documents(file, options):
            uses[entry.id] += 1
            name = entry.id if uses[entry.id] == 1 else f"{entry.id}~{uses[entry.id]}"
            yield SplitDocument(
                Document(name, tuple(entry.in_order), tuple(entry.gold or ())), split
            )
