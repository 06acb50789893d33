"""`rebart show`: predictions as text. A record holds none, so it comes from the user's corpus."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from rebart.commands.shuffle import names_a_corpus
from rebart.data.corpora import documents, load_split, prepared_splits
from rebart.data.documents import Document, shuffle
from rebart.data.names import CATEGORIES
from rebart.data.own_corpus import read_own_corpus
from rebart.data.prediction_files import ScoredRow, by_id
from rebart.data.user_files import ReadOptions
from rebart.errors import UserError
from rebart.experiments.selection import in_fragments
from rebart.metrics import match_identical, repair, score_document
from rebart.terminal import printable

Sort = Literal["file", "worst", "confident"]
FRAGMENT_LENGTH = re.compile(r"\.\d+x(\d+)\.")  # as in `wikipedia_any.test.5x2.fast.stage3`


@dataclass(frozen=True)
class TextSource:
    """Where the documents of a file of predictions are."""

    predictions: Path
    corpus: str | None  # a prepared corpus, or a file; None goes by the predictions' path
    data_dir: Path | None
    read_options: ReadOptions


def select(rows: list[ScoredRow], sort: Sort, limit: int) -> list[ScoredRow]:
    """The first `limit` rows, or all for 0. Sorted, they are the errors alone."""
    errors = [row for row in rows if not row.score.perfect]
    if sort == "worst":
        rows = sorted(errors, key=lambda row: row.score.tau)
    elif sort == "confident":
        if unsure := next((row for row in errors if _confidence(row) is None), None):
            raise UserError(f"{unsure.place} has no `confidence`: use --sort worst.")
        rows = sorted(errors, key=lambda row: -(_confidence(row) or 0))
    return rows[: limit or None]


def describe_rows(rows: list[ScoredRow], source: TextSource) -> str:
    """Each document in its true and its predicted order, with a star on what is misplaced."""
    texts = [row.sentences for row in rows]
    if rows and (source.corpus or not all(texts)):
        texts = list(_find_texts(rows, source))
    return "\n\n".join(_describe(row, text) for row, text in zip(rows, texts, strict=True))


def _describe(row: ScoredRow, shuffled: Sequence[str]) -> str:
    score = score_document(row.gold, row.predicted, sentences=shuffled)
    facts = [f"τ {score.tau:.2f}", f"{score.right} of {len(row.gold)} in place"]
    if (confidence := _confidence(row)) is not None:
        facts.append(f"confidence {confidence:.2f}")
    if score.invalid:
        facts.append("invalid, and shown repaired")

    def numbered(order: list[int]) -> Iterator[str]:
        for place, true_place in zip(order, row.gold, strict=True):
            star = " " if shuffled[place] == shuffled[true_place] else "*"
            yield f"{star} {row.gold.index(place) + 1:>2}  {' '.join(shuffled[place].split())}"

    predicted = match_identical(row.gold, repair(row.predicted, len(row.gold)), shuffled)
    lines = [f"{row.id or row.place}: {', '.join(facts)}", "True order", *numbered(row.gold)]
    return "\n".join(map(printable, [*lines, "Predicted order", *numbered(predicted)]))


def _confidence(row: ScoredRow) -> float | None:
    try:
        return float(row.fields["confidence"])
    except (KeyError, TypeError, ValueError):
        return None


def _find_texts(rows: list[ScoredRow], source: TextSource) -> Iterator[list[str]]:
    """Each row's shuffled sentences. A shuffle follows from the text, so `gold` checks the copy."""
    corpus, wanted = source.corpus or _corpus_in_path(source.predictions), by_id(rows)
    length = FRAGMENT_LENGTH.search(source.predictions.name)
    found: dict[str, Document] = {}
    for document in _documents(corpus, source):
        if document.id in wanted:
            found.setdefault(document.id, document)
        if len(found) == len(wanted):
            break
    for name, row in wanted.items():
        if name not in found:
            raise UserError(f"{row.place}: your {corpus} has no document with the id {name!r}.")
        document = found[name]
        if corpus in CATEGORIES:
            cut = in_fragments([document], len(row.gold), int(length[1]) if length else None)
            document = next(cut, document)
        if list((puzzle := shuffle(document)).gold) != row.gold:
            raise UserError(
                f"{row.place}: in your {corpus}, {name!r} has another text or another shuffle."
            )
        yield list(puzzle.sentences)


def _corpus_in_path(path: Path) -> str:
    """A record's predictions are in `predictions/CORPUS.*`, or under `poster-CORPUS`."""
    folder = path.absolute().parent
    if folder.name != "predictions":
        raise UserError(
            f"{path} does not hold its shuffled texts: name their corpus or file with --corpus. "
            "Beside `order`, `sentences` could be the input or the result: if it is the input, "
            "rename it `shuffled`."
        )
    poster = re.fullmatch(r"poster-(\w+).*", folder.parent.name)
    return poster[1] if poster else path.name.split(".")[0]


def _documents(corpus: str, source: TextSource) -> Iterator[Document]:
    if source.corpus and not names_a_corpus(corpus, source.data_dir):
        yield from (item.document for item in read_own_corpus(Path(corpus), source.read_options))
        return
    splits = sorted(
        prepared_splits(corpus, source.data_dir), key="train".__eq__
    )  # the largest last
    for split in splits or ["test"]:
        yield from documents(load_split(corpus, split, source.data_dir))
