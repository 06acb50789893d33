"""`rebart shuffle`: the inputs that the book's models were tested on, for another system."""

import json
from collections.abc import Iterator
from pathlib import Path

from rebart.commands.output import refuse_to_overwrite, write_line
from rebart.data.corpora import documents, load_split, prepared_splits
from rebart.data.documents import Document, shuffle
from rebart.data.names import CATEGORIES, is_corpus_name
from rebart.data.own_corpus import read_own_corpus
from rebart.data.user_files import ReadOptions
from rebart.errors import UserError
from rebart.experiments.runs import BaselineSettings
from rebart.experiments.selection import in_fragments
from rebart.progress import say


def names_a_corpus(source: str, data_dir: Path | None) -> bool:
    """A plain name is a corpus's, unless only a file has it. `./NAME` is always the file."""
    is_prepared = is_corpus_name(source) and prepared_splits(source, data_dir)
    return bool(is_prepared) or (is_corpus_name(source) and not Path(source).exists())


def write_shuffled(
    source: str, split: str | None, data_dir: Path | None, read_options: ReadOptions
) -> None:
    for document in _documents(source, split, data_dir, read_options):
        write_line(json.dumps(vars(shuffle(document)), ensure_ascii=False))


def _documents(
    source: str, split: str | None, data_dir: Path | None, read_options: ReadOptions
) -> Iterator[Document]:
    if names_a_corpus(source, data_dir):
        rows = load_split(source, split or "test", data_dir)
        if source in CATEGORIES:
            return in_fragments(documents(rows), BaselineSettings().fragments)
        return documents(rows)
    refuse_to_overwrite(Path(source))
    # Read whole, so that a fault in a late line leaves no partial output to be scored.
    items = list(read_own_corpus(Path(source), read_options))
    splits = {item.split for item in items}
    if split or len(splits) > 1:  # or else a model would be scored on what it was trained on
        items = [item for item in items if item.split == (split or "test")]
    if not items:
        named = " or ".join(sorted(filter(None, splits)))
        remedy = f"give --split {named}" if named else "leave --split out"
        raise UserError(f"{source} has no {split or 'test'} split: {remedy}.")
    every = [item.document for item in items]
    kept = [document for document in every if len(document.sentences) > 1]
    if single := len(every) - len(kept):  # any system would get them right
        say(f"Left out, as having one {read_options.unit}: {single:,} of the documents.")
    return iter(kept)
