"""Loading a corpus from `DATA/NAME/SPLIT.jsonl.gz`, a document a line.

Splits are memory-mapped Arrow tables, so the size of a corpus does not decide the memory used.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import datasets
from datasets import Dataset, DatasetDict
from datasets.exceptions import DatasetGenerationError

from rebart.data.documents import Document, parse_order
from rebart.data.gallery import gallery_documents
from rebart.data.names import CATEGORIES, CORPORA, GALLERY, splits_of
from rebart.data.rows import json_values
from rebart.data.streams import open_input, read_lines
from rebart.data.toy import SIZES, toy_split
from rebart.errors import UserError
from rebart.files import current_folder, digest, file_digest

SUFFIX = ".jsonl.gz"
LINE_CHARACTERS = 16_000_000  # room for the longest document that can be prepared, all in escapes
FEATURES = datasets.Features(
    {
        "id": datasets.Value("string"),
        "sentences": datasets.List(datasets.Value("string")),
        "shuffle": datasets.List(datasets.Value("int32")),
    }
)


def data_folder(data_dir: Path | None) -> Path:
    return (data_dir or Path(os.environ.get("REBART_DATA") or "data")).expanduser()


def load_corpus(name: str, data_dir: Path | None = None) -> DatasetDict:
    """Every split of a corpus under `data_dir`, or else under `$REBART_DATA`, or `./data`."""
    splits = dict.fromkeys([*splits_of(name), *prepared_splits(name, data_dir)])
    return DatasetDict({split: load_split(name, split, data_dir) for split in splits})


def load_split(name: str, split: str, data_dir: Path | None = None) -> Dataset:
    if (name, split) == (GALLERY, "test"):
        return as_split(gallery_documents())
    path, prepared = _folder(name, data_dir) / f"{split}{SUFFIX}", prepared_splits(name, data_dir)
    if split in prepared:
        return _read_split(path)
    if prepared:
        raise UserError(f"There is no {path}: that corpus has {', '.join(prepared)}.")
    raise UserError(
        f"Corpus {name!r} is missing: there is no {path}. Run `{prepare_command(name)}`, or "
        f"point --data, data_dir or REBART_DATA at the folder that holds {name}/."
    )


def prepared_splits(name: str, data_dir: Path | None = None) -> list[str]:
    if name == GALLERY:
        return ["test"]
    files = _folder(name, data_dir).glob(f"[!.]*{SUFFIX}")
    return sorted(file.name.removesuffix(SUFFIX) for file in files)


def prepare_command(name: str) -> str:
    if name in CATEGORIES:
        return "rebart prepare wikipedia"
    return f"rebart prepare {name}" if name in CORPORA else f"rebart prepare {name} FILE"


def load_toy_corpus(name: str) -> DatasetDict:
    if name == GALLERY:
        return load_corpus(name)
    return DatasetDict({split: as_split(toy_split(name, split)) for split in SIZES})


def as_split(rows: Iterable[Document]) -> Dataset:
    return Dataset.from_list([vars(document) for document in rows], FEATURES)


def documents(split: Dataset, rows: Iterable[int] | None = None) -> Iterator[Document]:
    """The documents of a split: all of them, or those in `rows`."""
    batches = split.iter(batch_size=1000) if rows is None else [split[list(rows)]]
    for batch in batches:
        for name, sentences, order in zip(*(batch[key] for key in FEATURES), strict=True):
            yield Document(name, tuple(sentences), tuple(order))


def fingerprint(split: Dataset) -> str:
    """A hash of a split's text, in order, and of any shuffles of its own. Ids do not count."""
    state = hashlib.sha256()
    for document in documents(split):
        state.update(json.dumps([*document.sentences, *document.shuffle]).encode())
    return state.hexdigest()[:16]


def _folder(name: str, data_dir: Path | None) -> Path:
    return current_folder(data_folder(data_dir) / name)


def _read_split(path: Path) -> Dataset:
    content = digest([file_digest(path), *FEATURES])
    datasets.disable_progress_bars()
    try:
        # The Arrow cache is keyed on the file's content, so an edited file is read again.
        return Dataset.from_generator(
            _read_rows, FEATURES, gen_kwargs={"path": path}, fingerprint=content
        )
    except DatasetGenerationError as error:
        raise (error.__cause__ or error) from None


def _read_rows(path: Path) -> Iterator[dict[str, Any]]:
    empty = True
    with open_input(path) as source:
        for place, row in json_values(source, read_lines(source, "utf-8", LINE_CHARACTERS)):
            empty = False
            yield _parse_row(row, place)
    if empty:
        raise UserError(f"{path} holds no document: write one JSON object a line into it.")


def _parse_row(row: Any, place: str) -> dict[str, Any]:
    sentences = row.get("sentences") if isinstance(row, dict) and "id" in row else None
    if not (sentences and isinstance(sentences, list) and all(type(s) is str for s in sentences)):
        raise UserError(f'{place} is no document: write it as {{"id": "a", "sentences": ["..."]}}.')
    order = parse_order(row.get("shuffle", []))
    if order is None or (order and sorted(order) != list(range(len(sentences)))):
        raise UserError(f"{place}: `shuffle` must hold each of 0 to {len(sentences) - 1} once.")
    return {"id": str(row["id"]), "sentences": sentences, "shuffle": order}
