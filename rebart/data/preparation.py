"""Turning a download into a corpus: splitting it, dropping repeats, and writing it whole.

Documents pass through a scratch file, so only a short hash of each is held in memory.
"""

import gzip
import json
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from rebart.data.archives import members
from rebart.data.corpora import SUFFIX
from rebart.data.documents import text_key
from rebart.data.downloads import locate
from rebart.data.names import CATEGORIES, CORPORA, SPLITS, splits_of
from rebart.data.official import DropReason, SplitDocument, read_official
from rebart.data.streams import unpacked
from rebart.data.wikipedia import HUB_NAME, read_wikipedia
from rebart.errors import UserError
from rebart.files import atomic_file, atomic_folder, exclusive
from rebart.progress import progress_bar

PREPARED = (*CORPORA, "wikipedia", "glove")
GLOVE_FILE = "glove.6B.100d.txt"
# Table 1's longest documents. The authors' own files are taken as they are.
MOST_SENTENCES = {"aan": 20, "nsf": 40, "arxiv": 35}
# The shares of validation and test, where no split comes with the files. AAN's are Table 1's.
HELD_OUT = {"aan": (0.08, 0.216)}
DEFAULT_HELD_OUT = (0.1, 0.1)


@dataclass
class Counts:
    kept: Counter[str] = field(default_factory=Counter)  # by split
    dropped: Counter[DropReason] = field(default_factory=Counter)


def prepare(
    name: str, source: str | None, data_dir: Path, replace: bool = False, limit: int | None = None
) -> dict[str, Counts]:
    """Write the corpora that `name` stands for into `data_dir`, and say what went into each."""
    corpora = list(CATEGORIES) if name == "wikipedia" else [name]
    if name not in CORPORA and name != "wikipedia":
        raise UserError(f"Unknown corpus {name!r}: choose from {', '.join(PREPARED)}.")
    if limit and name != "wikipedia":
        raise UserError(f"--limit is for wikipedia, and not for {name}: leave it out.")
    with ExitStack() as stack:
        for corpus in corpora:
            stack.enter_context(_locked_for_writing(data_dir / corpus, source, replace))
        if name == "wikipedia":
            origin = source if source == HUB_NAME else str(locate(name, source, data_dir))
            items = read_wikipedia(origin, limit)
        else:
            origin = str(locate(name, source, data_dir))
            items = ((name, item) for item in read_official(name, Path(origin)))
        writers = {
            corpus: _CorpusWriter(corpus, stack.enter_context(tempfile.TemporaryFile(dir=data_dir)))
            for corpus in corpora
        }
        with progress_bar("reading", None, "doc") as bar:
            for corpus, item in items:
                writers[corpus].add(item)
                bar.update()
        for writer in writers.values():  # all are put in place together, or none is
            writer.write(stack.enter_context(atomic_folder(data_dir / writer.corpus)), origin)
    return {corpus: writer.counts for corpus, writer in writers.items()}


def prepare_glove(source: str | None, data_dir: Path, replace: bool = False) -> Path:
    target = data_dir / "glove" / GLOVE_FILE
    with _locked_for_writing(target, source, replace):
        path = locate("glove", source, data_dir)
        for member in members(path):
            if Path(member.name).name.removesuffix(".gz") == GLOVE_FILE:
                with atomic_file(target) as new, new.open("wb") as copy, unpacked(member) as text:
                    shutil.copyfileobj(text, copy)
                return target
    raise UserError(f"{path} holds no {GLOVE_FILE}: give glove.6B.zip.")


@contextmanager
def _locked_for_writing(target: Path, source: str | None, replace: bool) -> Iterator[None]:
    """Hold the lock of `target`, if it may be written."""
    if source and Path(source).expanduser().resolve().is_relative_to(target.resolve()):
        raise UserError(f"The result would take the place of {source}: move it out of {target}.")
    with exclusive(target):
        if (target.is_file() or any(target.glob("*"))) and not replace:
            raise UserError(f"{target} is there already: give --replace, or another --data.")
        yield


@dataclass
class _CorpusWriter:
    """Collects one corpus's documents in a scratch file, until each one's split is known."""

    corpus: str
    scratch: IO[bytes]
    counts: Counts = field(default_factory=Counts)
    splits: dict[bytes, str | None] = field(default_factory=dict)  # each text's split

    def add(self, item: SplitDocument | DropReason) -> None:
        if isinstance(item, SplitDocument):
            item = self._reason_to_drop(item) or item
        if isinstance(item, DropReason):
            self.counts.dropped[item] += 1
            return
        key = text_key(item.document.sentences)
        # A text that is in two splits stays in the one that is held out.
        candidates = [split for split in (self.splits.get(key), item.split) if split]
        self.splits[key] = max(candidates, key=SPLITS.index, default=None)
        row = json.dumps({name: value for name, value in vars(item.document).items() if value})
        self.scratch.write(f"{key.hex()} {item.split or ''} {row}\n".encode())

    def write(self, folder: Path, origin: str) -> None:
        self._assign_splits()
        with ExitStack() as stack:
            files = {
                split: stack.enter_context(
                    gzip.GzipFile(folder / f"{split}{SUFFIX}", "wb", 4, mtime=0)
                )
                for split in splits_of(self.corpus)
            }
            for split, row in self._rows_with_splits():
                files[split].write(row)
                self.counts.kept[split] += 1
        if empty := [split for split in files if not self.counts.kept[split]]:
            raise UserError(
                f"{origin} gives {self.corpus} no {' or '.join(empty)} document "
                f"({self.counts.kept.total():,} kept, {self.counts.dropped.total():,} dropped): "
                "give the whole download."
            )

    def _reason_to_drop(self, item: SplitDocument) -> DropReason | None:
        size, most = len(item.document.sentences), MOST_SENTENCES.get(self.corpus)
        if item.document.shuffle:
            return None
        if most and size > most:
            return f"over {most} sentences"
        return "fewer than 2 sentences" if size < 2 else None

    def _assign_splits(self) -> None:
        """By the texts' hashes, so that the order of the files does not matter."""
        keys = sorted(key for key, split in self.splits.items() if split is None)
        validation, test = (
            round(part * len(keys)) for part in HELD_OUT.get(self.corpus, DEFAULT_HELD_OUT)
        )
        for rank, key in enumerate(keys):
            held_out = "test" if rank < test else "validation"
            self.splits[key] = held_out if rank < test + validation else "train"

    def _rows_with_splits(self) -> Iterator[tuple[str, bytes]]:
        self.scratch.seek(0)
        written = set()
        for line in self.scratch:
            digits, given, row = line.split(b" ", 2)
            key = bytes.fromhex(digits.decode())
            split = str(self.splits[key])
            if given and given.decode() != split:
                self.counts.dropped[f"in {given.decode()}, and in {split} too"] += 1
            elif key in written and given in (b"", b"train"):  # official test sets stay whole
                self.counts.dropped["a repeat"] += 1
            else:
                written.add(key)
                yield split, row
