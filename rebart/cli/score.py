"""`rebart score` and `rebart compare`: files of predicted orders, alone and in pairs."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from inspect import unwrap
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rebart import scoring
from rebart.cli.shared import (
    CountFromOption,
    EncodingOption,
    FieldOption,
    JsonOption,
    ResultsOption,
)
from rebart.errors import UserError
from rebart.metrics import RATIOS, DocumentScore, total
from rebart.progress import printable, say
from rebart.readers.archives import files_in
from rebart.readers.predictions import (
    CountFrom,
    NoValidOrder,
    read_predictions,
    refuse_repeats,
)
from rebart.statistics import score_interval


def score(
    file: Annotated[
        Path, Argument(help='Rows of "gold" and "predicted"; a folder of files; or -.')
    ],
    as_json: JsonOption = False,
    field: FieldOption = None,
    count_from: CountFromOption = None,
    encoding: EncodingOption = None,
) -> None:
    """Score predicted orders."""
    scores = _score_files(file, field, encoding, count_from)
    print((_as_json if as_json else _as_text)(scores, by_file=file.is_dir()))


def compare(
    a: Annotated[str, Argument(help="Predictions as for `score`, with ids; or a run's name.")],
    b: Annotated[str, Argument(help="Another system, given in the same way.")],
    as_json: JsonOption = False,
    field_a: FieldOption = None,
    field_b: FieldOption = None,
    count_from: CountFromOption = None,
    corpus: Annotated[
        str | None, Option(help="The corpus of a run's test; its own by default.")
    ] = None,
    results: ResultsOption = None,
) -> None:
    """Give A minus B, on the documents that both have."""
    with_flags = unwrap(scoring.compare)  # whose errors name flags, and not arguments
    found = with_flags(
        a, b, field_a, field_b, corpus=corpus, results=results, count_from=count_from
    )
    if as_json:
        print(json.dumps(asdict(found)))
        return
    print(f"A minus B on the {found.documents:,} documents that both have")
    for name, unpaired in {"A": found.only_a, "B": found.only_b}.items():
        if unpaired:
            print(f"Left out: {unpaired:,} that only {name} has")
    print(f"{'':<12}{'difference':>10}  {'95% interval':<18}  p")
    for metric in RATIOS:
        gap = getattr(found, metric)
        interval = f"{gap.low:+.4f} to {gap.high:+.4f}"
        print(f"{metric:<12}{gap.difference:>+10.4f}  {interval}  {gap.p_value:.4f}")


def _score_files(
    path: Path, field: str | None, encoding: str | None, count_from: CountFrom
) -> dict[str, list[DocumentScore]]:
    """The scores of each row's `field` against its `gold`, by file. `-` is standard input."""
    is_record = (path / "record.json").is_file()
    if not (files := files_in(path / "predictions" if is_record else path)):
        raise UserError(f"{path} holds no file: give one with a prediction a line.")
    scores = {}
    for file in files:
        try:
            rows = read_predictions(file, field, encoding, count_from)
        except NoValidOrder as error:
            if file == path:
                raise
            say(str(error))
            rows = error.rows
        refuse_repeats(rows)
        scores[file.relative_to(path).as_posix()] = [row.score for row in rows]
    return scores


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
