"""Turning a download into a corpus: splitting it, dropping repeats, and writing it whole.

Documents pass through a scratch file, so only a short hash of each is held in memory.
"""

import gzip
import json
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import IO

from rebart.corpora.data_folder import SUFFIX
from rebart.corpora.downloads import locate
from rebart.corpora.names import CATEGORIES, CORPORA, SPLITS, TITLES, check_corpus, splits_of
from rebart.corpora.official import DropReason, SplitDocument, read_official
from rebart.corpora.own_corpus import read_own_corpus
from rebart.corpora.wikipedia import HUB_NAME, read_wikipedia
from rebart.documents import text_key
from rebart.errors import UserError
from rebart.files import atomic_file, atomic_folder, exclusive
from rebart.progress import progress_bar
from rebart.readers.archives import members
from rebart.readers.streams import read_lines
from rebart.readers.user_files import ReadOptions

PREPARED = (*CORPORA, "wikipedia", "glove")
# For a file of the download: what it becomes, and how many of its words, the commonest first.
GLOVE_FILES = {
    "glove.6B.100d.txt": ("glove.6B.100d.txt", None),  # the poster's
    "glove.6B.50d.txt": ("glove.6B.50d.top.txt.gz", 100_000),  # the cpu profile's
}
# Table 1's longest documents. The authors' own files are taken as they are.
MOST_SENTENCES = {"aan": 20, "nsf": 40, "arxiv": 35}
OWN_MOST_SENTENCES = 101  # in a user's corpus: there is a marker for each
# The shares of validation and test, where no split comes with the files. AAN's are Table 1's.
HELD_OUT = {"aan": (0.08, 0.216)}
DEFAULT_HELD_OUT = (0.1, 0.1)
HELD_OUT_OF_TRAIN = 10  # one document in so many, if a user's split has no validation


@dataclass
class Counts:
    kept: Counter[str] = field(default_factory=Counter)  # by split
    dropped: Counter[DropReason] = field(default_factory=Counter)


def prepare(
    name: str,
    source: str | None,
    data_dir: Path,
    replace: bool = False,
    limit: int | None = None,
    read_options: ReadOptions | None = None,
) -> dict[str, Counts]:
    """Write the corpora that `name` stands for into `data_dir`, and say what went into each."""
    corpora = list(CATEGORIES) if name == "wikipedia" else [check_corpus(name)]
    if name in CATEGORIES or (name not in PREPARED and not source):
        raise UserError(
            f"Unknown corpus {name!r}: choose from {', '.join(PREPARED)}, or give a name and a "
            "file of your own."
        )
    if limit and name != "wikipedia":
        raise UserError(f"--limit is for wikipedia, and not for {name}: leave it out.")
    if name in PREPARED and read_options not in (None, ReadOptions()):
        raise UserError(f"{name} is read in its official format: leave out the options for files.")
    with ExitStack() as stack:
        for corpus in corpora:
            stack.enter_context(_locked_for_writing(data_dir / corpus, source, replace))
        if name == "wikipedia":
            origin = source if source == HUB_NAME else str(locate(name, source, data_dir))
            items = read_wikipedia(origin, limit)
        elif name in CORPORA:
            origin = str(locate(name, source, data_dir))
            items = ((name, item) for item in read_official(name, Path(origin)))
        else:
            origin = str(source)
            own = read_own_corpus(Path(origin).expanduser(), read_options or ReadOptions())
            items = ((name, item) for item in own)
        writers = {
            corpus: _CorpusWriter(corpus, stack.enter_context(tempfile.TemporaryFile(dir=data_dir)))
            for corpus in corpora
        }
        with progress_bar("reading", None, "doc") as bar:
            for corpus, item in items:
                writers[corpus].add(item)
                bar.update()
        for writer in writers.values():  # all are put in place together, or none is
            # An earlier training split must not outlive its test split: they might share texts.
            outdated = [f"{split}{SUFFIX}" for split in SPLITS]
            folder = stack.enter_context(atomic_folder(data_dir / writer.corpus, outdated))
            writer.write(folder, origin)
    return {corpus: writer.counts for corpus, writer in writers.items()}


def prepare_glove(source: str | None, data_dir: Path, replace: bool = False) -> list[Path]:
    """Write the files of `GLOVE_FILES` that the download has the vectors for."""
    folder, written = data_dir / "glove", []
    targets = {name: folder / target for name, (target, _) in GLOVE_FILES.items()}
    wanted = {name: path for name, path in targets.items() if replace or not path.exists()}
    with ExitStack() as stack:
        for target in (wanted or targets).values():
            stack.enter_context(_locked_for_writing(target, source, replace))
        download = locate("glove", source, data_dir)
        for member in members(download):
            if (name := Path(member.name).name.removesuffix(".gz")) in wanted:
                open_file = gzip.open if wanted[name].suffix == ".gz" else open
                with (
                    atomic_file(wanted[name]) as new,
                    open_file(new, "wt", encoding="utf-8") as copy,
                ):
                    lines = islice(read_lines(member, "utf-8"), GLOVE_FILES[name][1])
                    copy.writelines(f"{line}\n" for _, line in lines)
                written.append(wanted[name])
    if not written:
        raise UserError(f"{download} holds no {' or '.join(wanted)}: give glove.6B.zip.")
    return written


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
    drawn: set[bytes] = field(default_factory=set)  # from a given training split, for validation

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
        empty = [split for split in files if not self.counts.kept[split]]
        if (self.corpus, empty) == ("rocstories", ["train"]):  # enough to test a system on
            (folder / f"train{SUFFIX}").unlink()
        elif empty:
            remedy = "the whole download" if self.corpus in TITLES else "documents for each split"
            raise UserError(
                f"{origin} gives {self.corpus} no {' or '.join(empty)} document "
                f"({self.counts.kept.total():,} kept, {self.counts.dropped.total():,} dropped): "
                f"give {remedy}."
            )

    def _reason_to_drop(self, item: SplitDocument) -> DropReason | None:
        size = len(item.document.sentences)
        is_own = self.corpus not in TITLES
        if item.document.shuffle and not is_own:  # one of the authors' files
            return None
        most = OWN_MOST_SENTENCES if is_own else MOST_SENTENCES.get(self.corpus)
        if most and size > most:
            return f"over {most} sentences"
        return "fewer than 2 sentences" if size < 2 else None

    def _assign_splits(self) -> None:
        """By the texts' hashes, so that the order of the files does not matter."""
        if self.corpus not in TITLES and "validation" not in self.splits.values():
            training = (key for key, split in self.splits.items() if split == "train")
            self.drawn = {key for key in training if int.from_bytes(key) % HELD_OUT_OF_TRAIN == 0}
        keys = sorted(key for key, split in self.splits.items() if split is None)
        validation, test = (
            round(part * len(keys)) for part in HELD_OUT.get(self.corpus, DEFAULT_HELD_OUT)
        )
        for rank, key in enumerate(keys):
            held_out = "test" if rank < test else "validation"
            self.splits[key] = held_out if rank < test + validation else "train"

    def _rows_with_splits(self) -> Iterator[tuple[str, bytes]]:
        self.scratch.seek(0)
        written: set[bytes | int] = set()
        for line in self.scratch:
            digits, given, row = line.split(b" ", 2)
            key = bytes.fromhex(digits.decode())
            split = str(self.splits[key])
            # A given test set stays whole: in it, a repeat has the id as well as the text.
            identity = key if given in (b"", b"train") else hash(row)
            if given and given.decode() != split:
                self.counts.dropped[f"in {given.decode()}, and in {split} too"] += 1
            elif identity in written:
                self.counts.dropped["a repeat"] += 1
            else:
                written.add(identity)
                yield "validation" if key in self.drawn else split, row
