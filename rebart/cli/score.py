"""`rebart score` and `rebart compare`: files of predicted orders, alone and in pairs."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument

from rebart import comparison
from rebart.cli.shared import EncodingOption, FieldOption, JsonOption
from rebart.errors import UserError
from rebart.metrics import RATIOS, DocumentScore, total
from rebart.progress import printable, say
from rebart.readers.archives import files_in
from rebart.readers.predictions import NoValidOrder, ScoredRow, read_predictions
from rebart.statistics import score_interval


def score(
    file: Annotated[
        Path, Argument(help='Rows of "gold" and "predicted"; a folder of files; or -.')
    ],
    as_json: JsonOption = False,
    field: FieldOption = None,
    encoding: EncodingOption = None,
) -> None:
    """Score predicted orders."""
    scores = _score_files(file, field, encoding)
    print((_as_json if as_json else _as_text)(scores, by_file=file.is_dir()))


def compare(
    a: Annotated[Path, Argument(help="Predictions as for `score`, with ids.")],
    b: Annotated[Path, Argument(help="Another system's predictions.")],
    as_json: JsonOption = False,
    field_a: FieldOption = None,
    field_b: FieldOption = None,
) -> None:
    """Give A minus B, on the documents that both have."""
    found = comparison.compare(a, b, field_a, field_b)
    if as_json:
        print(json.dumps(asdict(found)))
        return
    print(f"A minus B on the {found.documents:,} documents that both have")
    for name, unpaired in {"A": found.only_a, "B": found.only_b}.items():
        if unpaired:
            print(f"Left out: {unpaired:,} that only {name} has")
    print(f"{'':<12}{'difference':>10}  95% interval")
    for metric in RATIOS:
        gap = getattr(found, metric)
        print(f"{metric:<12}{gap.difference:>+10.4f}  {gap.low:+.4f} to {gap.high:+.4f}")


def _score_files(
    path: Path, field: str | None, encoding: str | None
) -> dict[str, list[DocumentScore]]:
    """The scores of each row's `field` against its `gold`, by file. `-` is standard input."""
    is_record = (path / "record.json").is_file()
    if not (files := files_in(path / "predictions" if is_record else path)):
        raise UserError(f"{path} holds no file: give one with a prediction a line.")
    scores = {}
    for file in files:
        try:
            rows = read_predictions(file, field, encoding)
        except NoValidOrder as error:
            if file == path:
                raise
            say(str(error))
            rows = error.rows
        _refuse_repeats(rows)
        scores[file.relative_to(path).as_posix()] = [row.score for row in rows]
    return scores


def _refuse_repeats(rows: Sequence[ScoredRow]) -> None:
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


def _as_json(scores: Mapping[str, Sequence[DocumentScore]], by_file: bool) -> str:
    """A line for each file."""
    lines = []
    for name, scored in scores.items():
        means = {metric: score_interval(scored, metric) for metric in RATIOS}
        intervals = {metric: {"low": e.low, "high": e.high} for metric, e in means.items()}
        row = ({"file": name} if by_file else {}) | asdict(total(scored)) | {"intervals": intervals}
        lines.append(json.dumps(row))
    return "\n".join(lines)


def _as_text(scores: Mapping[str, Sequence[DocumentScore]], by_file: bool) -> str:
    """A line for each metric of one file, or for each file of a folder."""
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
        table.append([printable(name), str(len(scored)), *cells])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in table)
