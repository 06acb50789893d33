"""`rebart.load_corpus` and `rebart.shuffle`: the inputs that the book's models were tested on."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from rebart import documents
from rebart.corpora.names import CATEGORIES
from rebart.documents import Document
from rebart.experiments.runs import BaselineSettings
from rebart.ordering.queries import checked_sentences
from rebart.poster.fragments import in_fragments

Row = dict[str, Any]


def load_corpus(name: str, split: str = "test", data: str | Path | None = None) -> Any:
    """A split of a prepared corpus, as a `datasets.Dataset` of `id` and `sentences`.

    `data` is the folder of corpora; by default `$REBART_DATA`, or else `./data`. A third column,
    `shuffle`, is empty unless the corpus came shuffled. Wikipedia's articles are in five fragments.
    """
    from rebart.corpora import splits  # not at the top, as it is slow to import

    whole = splits.load_split(name, split, Path(data) if data else None)
    if name in CATEGORIES:
        return splits.as_split(in_fragments(splits.documents(whole), BaselineSettings().fragments))
    return whole


def shuffle(corpus: Any, seed: int | None = None) -> Iterator[Row]:
    """Each document as `rebart shuffle` writes it: its `id`, its shuffled `sentences`, and `gold`.

    A document is a list of sentences, or a row as `load_corpus` gives it. With no `seed`, it is
    shuffled as in the book; each seed gives other shuffles.
    """
    rows = corpus.to_dict("records") if hasattr(corpus, "columns") else corpus
    for number, given in enumerate(rows, start=1):
        row = given if isinstance(given, Mapping) else {"sentences": given}
        sentences = checked_sentences(row.get("sentences"), f"Document {number}")
        document = Document(str(row.get("id", number)), (*sentences,), (*row.get("shuffle", ()),))
        key = documents.TEST_SHUFFLE if seed is None else f"seed/{seed}"
        puzzle = documents.shuffle(document, key, anew=seed is not None)
        yield {"id": puzzle.id, "sentences": [*puzzle.sentences], "gold": [*puzzle.gold]}
