"""`rebart score`: scoring files of predicted orders, ours or the RE-BART authors'."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rebart.data.archives import files_in
from rebart.data.documents import NO_PLACE, parse_order
from rebart.data.rows import RowReader, items, plain
from rebart.data.streams import open_input, title_of
from rebart.errors import UserError
from rebart.metrics import RATIOS, DocumentScore, Pair, score_documents, total

# The prediction's key in our records, in the authors' files, and in `rebart order`'s output.
PREDICTED = ("predicted", "predictions", "order")


def score_files(
    path: Path, field: str | None = None, encoding: str | None = None
) -> dict[str, list[DocumentScore]]:
    """The scores of each row's `field` against its `gold`, by file. `-` is standard input."""
    if not (files := files_in(path)):
        raise UserError(f"{path} holds no file: give one with a prediction a line.")
    return {file.relative_to(path).as_posix(): _score_file(file, field, encoding) for file in files}


def _score_file(path: Path, field: str | None, encoding: str | None) -> list[DocumentScore]:
    with open_input(path) as source:
        file = RowReader(source, lambda name: name == "gold", encoding=encoding)
        values = file.rows("no column `gold`: give JSON, or a table that has one")
        pairs = [_pair(*row, field) for value in values for row in items(*value)]
    if not pairs:
        raise UserError(
            f"{title_of(path)} holds no prediction: write one JSON object a line into it."
        )
    scores = score_documents(pairs)
    if all(score.invalid for score in scores):
        raise UserError(
            f"{title_of(path)} has no prediction that is a valid order: {_likely_cause(pairs)}. "
            "Each must hold every place in the shuffled input once, like [2, 0, 1]; --field names "
            "another key."
        )
    return scores


def _likely_cause(pairs: list[Pair]) -> str:
    filled = [pair for pair in pairs if pair.predicted]
    if not filled:
        return "they are empty"
    if all(NO_PLACE in pair.predicted for pair in filled):
        return "they hold words, and not only numbers"
    if all(min(pair.predicted) == 1 for pair in filled):
        return "they seem to count from 1, and not from 0"
    _, gold, predicted = filled[0]
    return f"one has {len(set(predicted))} different numbers for the places 0 to {len(gold) - 1}"


def _pair(place: str, row: Any, field: str | None) -> Pair:
    fields = row if isinstance(row, dict) else {}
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
    return Pair(place, gold, guess)


def scores_as_json(scores: Mapping[str, Sequence[DocumentScore]], by_file: bool) -> str:
    """A line for each file."""
    rows = (
        ({"file": name} if by_file else {}) | asdict(total(scored))
        for name, scored in scores.items()
    )
    return "\n".join(map(json.dumps, rows))


def scores_as_text(scores: Mapping[str, Sequence[DocumentScore]], by_file: bool) -> str:
    """A line for each metric of one file, or for each file of a folder."""
    from rebart.analysis.statistics import score_interval

    if not by_file:
        [scored] = scores.values()
        lines = [f"{'documents':<12}{len(scored):>7}  95% interval"]
        for metric in RATIOS:
            mean = score_interval(scored, metric)
            lines.append(f"{metric:<12}{mean.value:>7.4f}  {mean.low:.4f} to {mean.high:.4f}")
        return "\n".join(lines)
    table = [["file", "documents", *(f"{metric} [95% interval]" for metric in RATIOS)]]
    for name, scored in scores.items():
        means = (score_interval(scored, metric) for metric in RATIOS)
        cells = (f"{mean.value:.4f} [{mean.low:.3f}, {mean.high:.3f}]" for mean in means)
        table.append([name, str(len(scored)), *cells])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in table)
