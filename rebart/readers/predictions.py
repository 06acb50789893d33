"""Reading predicted orders: our records', `rebart order`'s, the RE-BART authors', or anyone's."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rebart.documents import NO_PLACE
from rebart.errors import UserError
from rebart.metrics import DocumentScore, Pair, score_documents
from rebart.readers.answers import parse_answer, parse_order
from rebart.readers.rows import Row, RowReader, items, parquet_rows, plain
from rebart.readers.streams import open_input, title_of

# The prediction's key in our records, in the authors' files, and in `rebart order`'s output.
PREDICTED = ("predicted", "predictions", "order")

CountFrom = int | None  # 0 or 1; None is 0, but refuses predictions that seem to count from 1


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
    path: Path, field: str | None = None, encoding: str | None = None, count_from: CountFrom = None
) -> list[ScoredRow]:
    """Each row's `field`, scored against its `gold`. `-` is standard input."""
    if not (path.parent.parent / "record.json").is_file():
        return _read(path, field, encoding, count_from)
    try:  # a record is never misread, and its model may have written anything
        return _read(path, field, encoding, count_from=0)
    except NoValidOrder as poor:
        return poor.rows


def _read(
    path: Path, field: str | None, encoding: str | None, count_from: CountFrom
) -> list[ScoredRow]:
    if path.suffix == ".parquet":
        return score_rows(parquet_rows(path), str(path), field, count_from)
    with open_input(path) as source:
        file = RowReader(source, lambda name: name == "gold", encoding=encoding)
        if file.kind != "json" and file.head and "|||" in file.head[0][1]:  # as BERSON writes them
            halves = ((n, line.split("|||")) for n, line in file.lines if line.strip())
            keys = ("predicted", "gold")
            values = ((source.location(n), dict(zip(keys, h, strict=False))) for n, h in halves)
            return score_rows(values, title_of(path), field, count_from)
        rows = file.rows("no column `gold`: give JSON, or a table that has one")
        return score_rows(rows, title_of(path), field, count_from)


def score_rows(
    values: Iterable[Row], origin: str, field: str | None = None, count_from: CountFrom = None
) -> list[ScoredRow]:
    rows = [row for value in values for row in items(*value)]
    if not rows:
        raise UserError(f"{origin} holds no prediction: write one JSON object a line into it.")
    pairs = from_zero([_pair(*row, field) for row in rows], origin, count_from)
    scored = [
        ScoredRow(*pair, score, fields)
        for pair, score, (_, fields) in zip(pairs, score_documents(pairs), rows, strict=True)
    ]
    if all(row.score.invalid for row in scored):
        raise NoValidOrder(origin, scored)
    return scored


def from_zero(pairs: list[Pair], origin: str, count_from: CountFrom) -> list[Pair]:
    """The pairs with places from 0. `gold` and `predicted` need not have counted alike."""
    if count_from not in (None, 0, 1):
        raise UserError(f"--count-from takes 0 or 1, and not {count_from!r}.")
    for name in ("gold", "predicted") if count_from != 0 else ():
        orders = [(sorted(getattr(pair, name)), len(pair.gold)) for pair in pairs]
        zero, one = (sum(o == [*range(i, i + size)] for o, size in orders) for i in (0, 1))
        if one > zero and count_from is None:
            raise UserError(
                f"{origin}: most orders in `{name}` count from 1. Give --count-from 1, or "
                "--count-from 0 to score them as they stand."
            )
        if one > zero:
            lowered = ([max(place - 1, NO_PLACE) for place in getattr(p, name)] for p in pairs)
            pairs = [p._replace(**{name: order}) for p, order in zip(pairs, lowered, strict=True)]  # type: ignore[arg-type]
    return pairs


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
        return "they hold words or sentences, and no list of places"
    return f"one begins {filled[0].predicted[:12]}, for the places 0 to {len(filled[0].gold) - 1}"


def _pair(location: str, row: Any, field: str | None) -> Pair:
    fields = row if isinstance(row, dict) else {}
    names = [name for name in ([plain(field)] if field else PREDICTED) if name in fields]
    if len(names) > 1:
        raise UserError(f"{location} has both {' and '.join(names)}: choose one with --field.")
    predicted = fields[names[0]] if names else {}
    gold, guess = parse_order(fields.get("gold")), parse_answer(predicted)
    if names == ["predictions"] and isinstance(predicted, list) and predicted:
        best = predicted[0]  # the authors list whole outputs, the best first
        if isinstance(best, str) and " " in best:
            guess = parse_order(best)
    if gold is None or guess is None:
        raise UserError(
            f"{location} needs `gold` and `{field or PREDICTED[0]}`, each like [2, 0, 1] or 2 0 1. "
            "--field (to compare, --field-a or --field-b) names another key for the prediction."
        )
    if NO_PLACE in gold:
        raise UserError(f"{location}: `gold` must list places, like 2 0 1, and not sentences.")
    # Beside `order`, `sentences` may be the input or, as in `rebart order`'s output, the result.
    for key in ("shuffled",) if "order" in fields else ("shuffled", "sentences"):
        if isinstance(given := fields.get(key), list) and len(given) == len(gold):
            return Pair(location, gold, guess, list(map(str, given)))
    return Pair(location, gold, guess)


def refuse_repeats(rows: Sequence[ScoredRow]) -> None:
    """Files that `cat` has joined may each number their documents from 1.

    So an id that comes again for another document is no repeat: it begins the next file.
    """
    alike: dict[tuple[object, ...], list[ScoredRow]] = {}  # by id and `gold`
    in_this_file: set[str] = set()
    for row in (row for row in rows if row.id):
        earlier = alike.setdefault((row.id, *row.gold), [])
        if row.id in in_this_file:
            for other in earlier:
                if other.sentences == row.sentences or not (other.sentences and row.sentences):
                    raise UserError(
                        f"{row.location} repeats the id {row.id!r} and the `gold` of "
                        f"{other.location}: give each document one row, and an id of its own."
                    )
            in_this_file.clear()
        in_this_file.add(row.id)
        earlier.append(row)
