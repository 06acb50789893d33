"""`rebart show`: predictions as text. A record holds none, so it comes from the user's corpus."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from rebart.cli.shared import (
    CountFromOption,
    DataOption,
    FieldOption,
    names_a_corpus,
    reads_documents,
    write_line,
)
from rebart.corpora.data_folder import prepared_splits
from rebart.corpora.names import CATEGORIES
from rebart.corpora.own_corpus import read_own_corpus
from rebart.documents import Document, shuffle
from rebart.errors import UserError
from rebart.metrics import match_identical, repair, score_document
from rebart.poster.fragments import in_fragments
from rebart.progress import printable
from rebart.readers.predictions import ScoredRow, by_id, read_predictions
from rebart.readers.user_files import ReadOptions

Sort = Literal["file", "worst", "confident"]
FRAGMENT_LENGTH = re.compile(r"\.\d+x(\d+)\.")  # as in `wikipedia_any.test.5x2.fast.stage3`


@reads_documents
def show(
    file: Annotated[Path, Argument(help="Predictions as for `score`.")],
    corpus: Annotated[
        str | None, Option(help="The corpus or file of their texts. A record needs none.")
    ] = None,
    sort: Annotated[Sort, Option(help="The order; worst and confident show only errors.")] = "file",
    limit: Annotated[int, Option(min=0, help="How many documents to show; 0 is all.")] = 10,
    field: FieldOption = None,
    count_from: CountFromOption = None,
    data: DataOption = None,
    *,
    reading: ReadOptions,
) -> None:
    """Print documents in their true and their predicted order."""
    rows = _select(read_predictions(file, field, count_from=count_from), sort, limit)
    texts = [row.sentences for row in rows]
    if rows and (corpus or not all(texts)):
        name = corpus or _corpus_in_path(file)
        if corpus and not names_a_corpus(corpus, data):
            documents = (item.document for item in read_own_corpus(Path(corpus), reading))
            texts = [*_find_texts(rows, file, name, documents)]
        else:
            texts = [*_find_texts(rows, file, name, _prepared_documents(name, data))]
    write_line("\n\n".join(map(_describe, rows, texts)) or "Every order is right.")


def _select(rows: list[ScoredRow], sort: Sort, limit: int) -> list[ScoredRow]:
    """The first `limit` rows, or all for 0. Sorted, they are the errors alone."""
    errors = [row for row in rows if not row.score.perfect]
    if sort == "worst":
        rows = sorted(errors, key=lambda row: row.score.tau)
    elif sort == "confident":
        if unsure := next((row for row in errors if _confidence(row) is None), None):
            raise UserError(f"{unsure.location} has no `confidence`: use --sort worst.")
        rows = sorted(errors, key=lambda row: -(_confidence(row) or 0))
    return rows[: limit or None]


def _describe(row: ScoredRow, shuffled: Sequence[str]) -> str:
    """A document in its true and its predicted order, with a star on what is misplaced."""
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
    lines = [f"{row.id or row.location}: {', '.join(facts)}", "True order", *numbered(row.gold)]
    return "\n".join(map(printable, [*lines, "Predicted order", *numbered(predicted)]))


def _confidence(row: ScoredRow) -> float | None:
    try:
        return float(row.fields["confidence"])
    except (KeyError, TypeError, ValueError):
        return None


def _find_texts(
    rows: list[ScoredRow], file: Path, corpus: str, documents: Iterable[Document]
) -> Iterator[list[str]]:
    """Each row's shuffled sentences. A shuffle follows from the text, so `gold` checks the copy."""
    wanted, length = by_id(rows), FRAGMENT_LENGTH.search(file.name)
    found: dict[str, Document] = {}
    for document in documents:
        if document.id in wanted:
            found.setdefault(document.id, document)
        if len(found) == len(wanted):
            break
    for name, row in wanted.items():
        if name not in found:
            raise UserError(f"{row.location}: your {corpus} has no document with the id {name!r}.")
        document = found[name]
        if corpus in CATEGORIES:
            cut = in_fragments([document], len(row.gold), int(length[1]) if length else None)
            document = next(cut, document)
        if list((puzzle := shuffle(document)).gold) != row.gold:
            raise UserError(
                f"{row.location}: in your {corpus}, {name!r} has another text or another shuffle."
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


def _prepared_documents(corpus: str, data_dir: Path | None) -> Iterator[Document]:
    from rebart.corpora.splits import documents, load_split

    largest_last = sorted(prepared_splits(corpus, data_dir), key="train".__eq__)
    for split in largest_last or ["test"]:
        yield from documents(load_split(corpus, split, data_dir))
