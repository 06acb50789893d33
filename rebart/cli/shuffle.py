"""`rebart shuffle`: the inputs that the book's models were tested on, for another system."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rebart import inputs
from rebart.cli.shared import (
    DataOption,
    names_a_corpus,
    reads_documents,
    refuse_to_overwrite,
    write_line,
)
from rebart.corpora.own_corpus import read_own_corpus
from rebart.documents import Document
from rebart.errors import UserError
from rebart.progress import say
from rebart.readers.user_files import ReadOptions


@reads_documents
def shuffle_documents(
    source: Annotated[str, Argument(help="A prepared corpus, or a file as for `order`.")],
    split: Annotated[
        str | None, Option(help="The split of a corpus or of split files; test by default.")
    ] = None,
    seed: Annotated[int | None, Option(help="Shuffle anew, and not as the book does.")] = None,
    data: DataOption = None,
    *,
    reading: ReadOptions,
) -> None:
    """Shuffle documents as the book does.

    The output is JSON lines of id, sentences and gold.
    """
    if names_a_corpus(source, data):
        rows = inputs.load_corpus(source, split or "test", data)
    else:
        rows = map(vars, _own_documents(source, split, reading))
    for row in inputs.shuffle(rows, seed):
        write_line(json.dumps(row, ensure_ascii=False))


def _own_documents(source: str, split: str | None, reading: ReadOptions) -> Iterator[Document]:
    refuse_to_overwrite(Path(source))
    # Read whole, so that a fault in a late line leaves no partial output to be scored.
    items = list(read_own_corpus(Path(source), reading))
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
        say(f"Left out, as having one {reading.unit}: {single:,} of the documents.")
    return iter(kept)
