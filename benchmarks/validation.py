"""The validation documents on which a model's decodings are compared."""

from collections.abc import Iterable
from pathlib import Path

from rebart.corpora.splits import documents, load_splits, sample_rows
from rebart.documents import Puzzle, shuffle
from rebart.experiments.records import Prediction
from rebart.experiments.runs import Evaluation
from rebart.experiments.selection import evaluation_documents
from rebart.ordering.queries import Query
from rebart.ordering.search import Search


def puzzles_of(
    data: Path, corpus: str, sample: int | None, sentences: int | None = None
) -> list[Puzzle]:
    """Whole documents, or the first `sentences` of those that have so many."""
    evaluation = Evaluation(corpus, "validation", units=sentences, unit_length=sentences and 1)
    split = evaluation_documents(evaluation, {corpus: load_splits(corpus, data)})
    return [shuffle(document) for document in documents(split, sample_rows(len(split), sample))]


def as_predictions(puzzles: list[Puzzle], orders: Iterable[list[int]]) -> list[Prediction]:
    """They are numbered anew, since corpora may share ids."""
    return [
        Prediction(id=str(number), gold=list(puzzle.gold), predicted=order)
        for number, (puzzle, order) in enumerate(zip(puzzles, orders, strict=True))
    ]


def predictions_of(search: Search, puzzles: list[Puzzle]) -> list[Prediction]:
    results = search([Query(puzzle.sentences, {}) for puzzle in puzzles])
    return as_predictions(puzzles, (result.order for result in results))
