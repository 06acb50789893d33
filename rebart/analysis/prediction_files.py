"""Reading what `rebart score` is given: JSON or a table of orders, ours or the RE-BART authors'."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rebart.analysis.metrics import Outcome, judge
from rebart.data.archives import files_in
from rebart.data.documents import parse_order
from rebart.data.rows import (
    Row,
    find_header,
    json_values,
    peek,
    plain,
    plain_keys,
    table_rows,
)
from rebart.data.streams import Input, open_input, title_of
from rebart.errors import UserError

# Ours, the authors', and that of `rebart order`.
PREDICTED = ("predicted", "predictions", "order")


def judge_file(path: Path, field: str | None = None, encoding: str | None = None) -> list[Outcome]:
    """The outcome of each row's `field` against its `gold`. The path `-` is standard input."""
    outcomes = []
    for file in files_in(path):
        with open_input(file) as source:
            outcomes += [_judge(*row, field) for row in _rows(source, encoding)]
    if not outcomes:
        raise UserError(
            f"{title_of(path)} holds no prediction: write one JSON object a line into it."
        )
    return outcomes


def _rows(source: Input, encoding: str | None) -> Iterator[Row]:
    head, lines = peek(source, encoding)
    first = next((line.strip() for _, line in head if line.strip()), "{")
    if first[0] in "{[":
        for place, value in json_values(source, lines):
            if isinstance(value, list):
                yield from ((f"{place}, item {i}", item) for i, item in enumerate(value, start=1))
            else:
                yield place, value
    elif header := find_header(head, lambda name: name == "gold"):
        yield from table_rows(source, lines, header)
    else:
        raise UserError(f"{source.name} is neither JSON nor a table with a column `gold`.")


def _judge(place: str, row: Any, field: str | None) -> Outcome:
    fields = plain_keys(row, place) if isinstance(row, dict) else {}
    names = [name for name in ([plain(field)] if field else PREDICTED) if name in fields]
    if len(names) > 1:
        raise UserError(f"{place} has both {' and '.join(names)}: choose one with --field.")
    predicted = fields[names[0]] if names else None
    if names == ["predictions"] and isinstance(predicted, list) and predicted:
        best = predicted[0]  # the authors list whole outputs, the best first
        if isinstance(best, str) and " " in best:
            predicted = best
    gold, guess = parse_order(fields.get("gold")), parse_order(predicted)
    if gold is None or guess is None:
        raise UserError(
            f"{place} needs `gold` and `{field or PREDICTED[0]}`, each like [2, 0, 1] or 2 0 1. "
            "--field names another key for the prediction."
        )
    return judge(gold, guess, place)
