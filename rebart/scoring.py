"""`rebart.score` and `rebart.compare`, on lists of orders, rows, DataFrames, files and runs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from rebart.errors import UserError, names_arguments
from rebart.metrics import (
    RATIOS,
    DocumentScore,
    Order,
    Pair,
    integers,
    score_documents,
    terms,
    total,
)
from rebart.readers.predictions import (
    CountFrom,
    ScoredRow,
    from_zero,
    read_predictions,
    refuse_repeats,
    score_rows,
)
from rebart.statistics import difference_interval, p_value
from rebart.systems import paired, prediction_files

Predictions = str | PathLike[str] | Iterable[Mapping[str, Any]]  # or a DataFrame


@dataclass(frozen=True)
class Difference:
    """One system's score minus another's."""

    difference: float
    low: float  #: This and `high` are the ends of its 95% interval, by a paired bootstrap.
    high: float
    p_value: float  #: Two-sided, by approximate randomization. It is never below 0.0001.


@dataclass(frozen=True)
class Comparison:
    """A minus B in each metric of `Scores`."""

    documents: int  #: How many documents both systems have.
    only_a: int  #: This and `only_b` count the documents that were left out, as only one has them.
    only_b: int
    acc: Difference
    acc_pooled: Difference
    pmr: Difference
    tau: Difference
    invalid: Difference


@names_arguments
def score(
    gold: Iterable[Order] | Predictions,
    predicted: Iterable[Order] | None = None,
    *,
    field: str | None = None,
    encoding: str | None = None,
    count_from: CountFrom = None,
    by_document: bool = False,
) -> Any:
    """Score predicted orders against the true ones, and return their `Scores`.

    Give two lists, with an order for each document; or just one argument, which is a file that
    `rebart score` reads, or its rows as dictionaries or in a DataFrame. `field` names another key
    than `predicted`. With `by_document`, the result is a DataFrame with a row for each document.
    """
    if predicted is None:
        rows = _read(gold, "The input", field, count_from, encoding)
        refuse_repeats(rows)
        ids, scores = [row.id for row in rows], [row.score for row in rows]
    else:
        pairs, ids = _pairs(gold, predicted), []
        if pairs[1:] or count_from:  # one document is too little to tell from a wrong answer
            pairs = from_zero(pairs, "The input", count_from)
        scores = score_documents(pairs)
    return _frame(ids, scores) if by_document else total(scores)


@names_arguments
def compare(
    a: Predictions,
    b: Predictions,
    field_a: str | None = None,
    field_b: str | None = None,
    *,
    corpus: str | None = None,
    results: str | PathLike[str] | None = None,
    count_from: CountFrom = None,
    by_document: bool = False,
) -> Any:
    """A minus B, on the documents that both have, as a `Comparison`.

    Each is what `score` takes as its one argument, with an `id` in each row, or the name of a run.
    That is looked for in the folder `results` too, and gives its test on `corpus`, or else its own.
    With `by_document`, the result is a DataFrame of both systems' scores, as `pmr_a` and `pmr_b`.
    """

    def candidates(system: Predictions, name: str, field: str | None) -> list[Any]:
        sources: Sequence[Predictions] = [system]
        if isinstance(system, str | PathLike):
            sources = prediction_files(str(system), corpus, Path(results) if results else None)
        return [partial(_read, source, name, field, count_from) for source in sources]

    first, second = paired(
        {"A": candidates(a, "A", field_a), "B": candidates(b, "B", field_b)}
    ).values()
    ids = sorted(first.keys() & second.keys())
    # Both are scored alike, even if the sentences come with one of them only.
    texts = {key: first[key].sentences or second[key].sentences for key in ids}
    one, other = (
        score_documents([Pair(key, rows[key].gold, rows[key].predicted, texts[key]) for key in ids])
        for rows in (first, second)
    )
    if by_document:
        return _frame(ids, one).merge(
            _frame(ids, other), on=["id", "sentences"], suffixes=("_a", "_b")
        )
    gaps = {}
    for metric in RATIOS:
        gap = difference_interval(one, other, metric)
        gaps[metric] = Difference(gap.value, gap.low, gap.high, p_value(one, other, metric))
    return Comparison(len(ids), len(first) - len(ids), len(second) - len(ids), **gaps)


def _read(
    rows: Any, name: str, field: str | None, count_from: CountFrom, encoding: str | None = None
) -> list[ScoredRow]:
    if isinstance(rows, str | PathLike):
        return read_predictions(Path(rows).expanduser(), field, encoding, count_from)
    if hasattr(rows, "columns"):
        rows = rows.rename(columns=str).to_dict("records")
    located = ((f"{name}, row {number}", row) for number, row in enumerate(rows, start=1))
    return score_rows(located, name, field, count_from)


def _pairs(gold: Any, predicted: Iterable[Order]) -> list[Pair]:
    golds, predictions = list(gold), list(predicted)
    if len(golds) != len(predictions):
        raise UserError(
            f"There are {len(golds)} gold orders and {len(predictions)} predicted ones: "
            "give one of each for every document."
        )
    names = (f"Document {i}" for i in range(len(golds)))
    return [
        Pair(name, integers(truth, "gold", name), integers(guess, "predicted", name))
        for name, truth, guess in zip(names, golds, predictions, strict=True)
    ]


def _frame(ids: list[str], scores: list[DocumentScore]) -> Any:
    import pandas as pd  # not at the top, as it is slow to import

    metrics = {metric: terms(scores, metric)[0] for metric in ("acc", "pmr", "tau", "invalid")}
    frame = pd.DataFrame(
        {"id": ids or range(len(scores)), "sentences": [s.sentences for s in scores]}
    )
    return frame.join(pd.DataFrame(metrics, dtype=float))
