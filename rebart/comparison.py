"""Comparing two systems on the same documents."""

from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from rebart.errors import UserError
from rebart.metrics import RATIOS, Pair, score_documents
from rebart.readers.predictions import ScoredRow, by_id, read_predictions, score_rows
from rebart.statistics import difference_interval

Predictions = str | PathLike[str] | Iterable[Mapping[str, Any]]


@dataclass(frozen=True)
class Difference:
    """One system's score minus another's."""

    difference: float
    low: float  #: This and `high` are the ends of its 95% interval, by a paired bootstrap.
    high: float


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


def compare(
    a: Predictions, b: Predictions, field_a: str | None = None, field_b: str | None = None
) -> Comparison:
    """A minus B, on the documents that both have.

    Each is a file that `rebart score` reads, or its rows: dictionaries of `id`, `gold` and
    `predicted`. `field_a` and `field_b` name another key than `predicted`. Documents are paired by
    id, and must have been shuffled alike.
    """
    first, second = _read(a, "A", field_a), _read(b, "B", field_b)
    pairs = [(first[name], second[name]) for name in sorted(first.keys() & second.keys())]
    if not pairs:
        raise UserError(
            f"A and B have no id in common: A's are like {next(iter(first))!r}, and B's like "
            f"{next(iter(second))!r}. Give both systems the output of one `rebart shuffle`."
        )
    for one, other in pairs:
        if one.gold != other.gold:
            raise UserError(
                f"{one.location} and {other.location} have the same id, and different shuffles. "
                "Give both systems the output of one `rebart shuffle`."
            )
    # Both are scored alike, even if the sentences come with one of them only.
    texts = [one.sentences or other.sentences for one, other in pairs]
    scores = [
        score_documents(
            [
                Pair(r.location, r.gold, r.predicted, text)
                for r, text in zip(rows, texts, strict=True)
            ]
        )
        for rows in zip(*pairs, strict=True)
    ]
    gaps = {m: Difference(*astuple(difference_interval(scores[0], scores[1], m))) for m in RATIOS}
    return Comparison(len(pairs), len(first) - len(pairs), len(second) - len(pairs), **gaps)


def _read(predictions: Predictions, name: str, field: str | None) -> dict[str, ScoredRow]:
    if isinstance(predictions, str | PathLike):
        return by_id(read_predictions(Path(predictions).expanduser(), field))
    rows = ((f"{name}, row {number}", row) for number, row in enumerate(predictions, start=1))
    return by_id(score_rows(rows, name, field))
