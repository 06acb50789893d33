"""Reading predicted orders: our records', `rebart order`'s, the RE-BART authors', or anyone's."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rebart.documents import NO_PLACE
from rebart.errors import UserError
from rebart.metrics import DocumentScore, Pair, score_documents
from rebart.readers.answers import parse_order
from rebart.readers.rows import Row, RowReader, items, plain
from rebart.readers.streams import open_input, title_of

# The prediction's key in our records, in the authors' files, and in `rebart order`'s output.
PREDICTED = ("predicted", "predictions", "order")


@dataclass(frozen=True)
class ScoredRow:
    """One document's prediction."""

    location: str  # its file and line, for messages
    gold: list[int]
    predicted: list[int]
    sentences: Sequence[str]  # the shuffled input, if the row has it
    score: DocumentScore
    fields: dict[str, Any]  # the whole row, by the plain names of its keys

    @property
    def id(self) -> str:
        """Empty if the row has none."""
        return "" if self.fields.get("id") is None else str(self.fields["id"])


class NoValidOrder(UserError):
    """No prediction is a permutation. They were probably misread, or else the system is poor."""

    def __init__(self, origin: str, rows: list[ScoredRow]) -> None:
        super().__init__(
            f"{origin} has no prediction that is a valid order: {_likely_cause(rows)}. "
            "Each must hold every place in the shuffled input once, like [2, 0, 1]."
        )
        self.rows = rows


def read_predictions(
    path: Path, field: str | None = None, encoding: str | None = None
) -> list[ScoredRow]:
    """Each row's `field`, scored against its `gold`. `-` is standard input."""
    with open_input(path) as source:
        file = RowReader(source, lambda name: name == "gold", encoding=encoding)
        values = file.rows("no column `gold`: give JSON, or a table that has one")
        return score_rows(values, title_of(path), field)


def score_rows(values: Iterable[Row], origin: str, field: str | None = None) -> list[ScoredRow]:
    rows = [row for value in values for row in items(*value)]
    pairs = [_pair(*row, field) for row in rows]
    if not pairs:
        raise UserError(f"{origin} holds no prediction: write one JSON object a line into it.")
    scored = [
        ScoredRow(*pair, score, fields)
        for pair, score, (_, fields) in zip(pairs, score_documents(pairs), rows, strict=True)
    ]
    if all(row.score.invalid for row in scored):
        raise NoValidOrder(origin, scored)
    return scored


def by_id(rows: Iterable[ScoredRow]) -> dict[str, ScoredRow]:
    """The rows by their documents' ids, which each must have, and no two may share."""
    keyed: dict[str, ScoredRow] = {}
    for row in rows:
        if not row.id:
            raise UserError(
                f"{row.location} has no `id`: keep the one that `rebart shuffle` gave it."
            )
        if keyed.setdefault(row.id, row) is not row:
            raise UserError(
                f"{row.location} repeats the id {row.id!r}: give each document one row."
            )
    return keyed


def _likely_cause(rows: list[ScoredRow]) -> str:
    filled = [row for row in rows if row.predicted]
    if not filled:
        return "they are empty"
    if all(NO_PLACE in row.predicted for row in filled):
        return "they hold words, and not only numbers"
    from_one = sum(sorted(row.predicted) == [*range(1, len(row.gold) + 1)] for row in filled)
    if 2 * from_one > len(filled):
        return "they seem to count from 1, and not from 0"
    return f"one begins {filled[0].predicted[:12]}, for the places 0 to {len(filled[0].gold) - 1}"


def _pair(location: str, row: Any, field: str | None) -> Pair:
    fields = row if isinstance(row, dict) else {}
    names = [name for name in ([plain(field)] if field else PREDICTED) if name in fields]
    if len(names) > 1:
        raise UserError(f"{location} has both {' and '.join(names)}: choose one with --field.")
    predicted = fields[names[0]] if names else None
    if names == ["predictions"] and isinstance(predicted, list) and predicted:
        best = predicted[0]  # the authors list whole outputs, the best first
        if isinstance(best, str) and " " in best:
            predicted = best
    gold, guess = parse_order(fields.get("gold")), parse_order(predicted)
    if gold is None or guess is None:
        raise UserError(
            f"{location} needs `gold` and `{field or PREDICTED[0]}`, each like [2, 0, 1] or 2 0 1. "
            "--field (for compare, --field-a or --field-b) names another key for the prediction."
        )
    # Beside `order`, `sentences` may be the input or, as in `rebart order`'s output, the result.
    for key in ("shuffled",) if "order" in fields else ("shuffled", "sentences"):
        if isinstance(given := fields.get(key), list) and len(given) == len(gold):
            return Pair(location, gold, guess, list(map(str, given)))
    return Pair(location, gold, guess)
