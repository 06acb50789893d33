"""The data folder, which holds a corpus as `NAME/SPLIT.jsonl.gz`, a document a line."""

import os
from pathlib import Path

from rebart.corpora.names import CATEGORIES, CORPORA, GALLERY
from rebart.files import current_folder

SUFFIX = ".jsonl.gz"


def data_folder(data_dir: Path | None) -> Path:
    return (data_dir or Path(os.environ.get("REBART_DATA") or "data")).expanduser()


def split_path(name: str, split: str, data_dir: Path | None) -> Path:
    return current_folder(data_folder(data_dir) / name) / f"{split}{SUFFIX}"


def prepared_splits(name: str, data_dir: Path | None = None) -> list[str]:
    if name == GALLERY:
        return ["test"]
    files = current_folder(data_folder(data_dir) / name).glob(f"[!.]*{SUFFIX}")
    return sorted(file.name.removesuffix(SUFFIX) for file in files)


def prepare_command(name: str) -> str:
    if name in CATEGORIES:
        return "rebart prepare wikipedia"
    return f"rebart prepare {name}" if name in CORPORA else f"rebart prepare {name} FILE"
