"""A corpus's splits, as memory-mapped Arrow tables: their size does not decide the memory used."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import datasets
from datasets import Dataset, DatasetDict
from datasets.exceptions import DatasetGenerationError

from rebart.corpora.built_in import SIZES, gallery_documents, toy_split
from rebart.corpora.data_folder import prepare_command, prepared_splits, split_path
from rebart.corpora.names import GALLERY, splits_of
from rebart.documents import Document, permutation
from rebart.errors import UserError
from rebart.files import digest, file_digest
from rebart.readers.answers import parse_order
from rebart.readers.rows import json_values
from rebart.readers.streams import open_input, read_lines

LINE_CHARACTERS = 16_000_000  # room for the longest document that can be prepared, all in escapes
FEATURES = datasets.Features(
    {
        "id": datasets.Value("string"),
        "sentences": datasets.List(datasets.Value("string")),
        "shuffle": datasets.List(datasets.Value("int32")),
    }
)


def load_splits(name: str, data_dir: Path | None = None) -> DatasetDict:
    """Every split of a corpus under `data_dir`, or else under `$REBART_DATA`, or `./data`."""
    splits = dict.fromkeys([*splits_of(name), *prepared_splits(name, data_dir)])
    return DatasetDict({split: load_split(name, split, data_dir) for split in splits})


def load_split(name: str, split: str, data_dir: Path | None = None) -> Dataset:
    if (name, split) == (GALLERY, "test"):
        return as_split(gallery_documents())
    path, prepared = split_path(name, split, data_dir), prepared_splits(name, data_dir)
    if split in prepared:
        return _read_split(path)
    if prepared:
        raise UserError(f"There is no {path}: that corpus has {', '.join(prepared)}.")
    raise UserError(
        f"Corpus {name!r} is missing: there is no {path}. Run `{prepare_command(name)}`, or "
        f"point REBART_DATA, or the option for the data, at the folder that holds {name}/."
    )


def load_toy_corpus(name: str) -> DatasetDict:
    if name == GALLERY:
        return load_splits(name)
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
        for location, row in json_values(source, read_lines(source, "utf-8", LINE_CHARACTERS)):
            empty = False
            yield _parse_row(row, location)
    if empty:
        raise UserError(f"{path} holds no document: write one JSON object a line into it.")


def _parse_row(row: Any, location: str) -> dict[str, Any]:
    sentences = row.get("sentences") if isinstance(row, dict) and "id" in row else None
    if not (sentences and isinstance(sentences, list) and all(type(s) is str for s in sentences)):
        raise UserError(
            f'{location} is no document: write it as {{"id": "a", "sentences": ["..."]}}.'
        )
    order = parse_order(row.get("shuffle", []))
    if order is None or (order and sorted(order) != list(range(len(sentences)))):
        raise UserError(f"{location}: `shuffle` must hold each of 0 to {len(sentences) - 1} once.")
    return {"id": str(row["id"]), "sentences": sentences, "shuffle": order}


def sample_rows(size: int, sample: int | None) -> list[int]:
    """A fixed random sample of a split's rows. A smaller sample is part of every larger one."""
    return sorted(permutation(size, "sample")[:sample])
