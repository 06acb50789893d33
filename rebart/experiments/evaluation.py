"""Predicting a split in parts that are saved one by one, so that a stopped evaluation resumes."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from datasets import Dataset
from pydantic import BaseModel

from rebart.data.corpora import documents, fingerprint
from rebart.data.documents import permutation, shuffle
from rebart.experiments.cache import read_cached
from rebart.experiments.records import (
    EvaluationReport,
    Predicted,
    Prediction,
    Provenance,
    packed_lines,
)
from rebart.experiments.runs import Evaluation, Exam
from rebart.files import digest, write_atomically
from rebart.models.decoding import decode
from rebart.models.network import ReBart
from rebart.models.schedule import chunks
from rebart.models.team import Team
from rebart.progress import progress_bar, say

PART_DOCUMENTS = 256  # enough to fill batches, and two processes can share a sample of 500
# Predicts the documents in some rows, and says how many source tokens they have.
Predict = Callable[[Sequence[int]], tuple[list[Prediction], int]]


class _Part(BaseModel):
    predictions: list[Prediction]
    source_tokens: int
    seconds: float
    provenance: Provenance


def evaluate(
    get_model: Callable[[], ReBart],
    evaluation: Evaluation,
    split: Dataset,
    cache: Path,
    sitting: Provenance,
    team: Team,
) -> tuple[EvaluationReport, bytes]:
    """The report and the predictions' file. The model is only loaded if a part is left to do."""

    def prepare() -> Predict:
        return partial(_predict, get_model(), split)

    report, content = predict_in_parts(
        evaluation, split, PART_DOCUMENTS, prepare, cache, sitting, team
    )
    return EvaluationReport(settings=evaluation, **dict(report)), content


def predict_in_parts(
    wanted: Evaluation | Exam,
    split: Dataset,
    part_size: int,
    prepare: Callable[[], Predict],
    cache: Path,
    sitting: Provenance,
    team: Team,
) -> tuple[Predicted, bytes]:
    """What `prepare` does, like loading a model, is not timed."""
    name, text = wanted.name, fingerprint(split)
    folder = cache / f"{name}-{digest([wanted.sample, text, part_size])}"
    rows = sample_rows(len(split), wanted.sample)
    paths = {folder / f"{i}.json": part for i, part in enumerate(chunks(rows, part_size))}
    left, total = team.agree([path for path in paths if not read_cached(path, _Part)]), len(rows)
    done = total - sum(len(paths[path]) for path in left)
    if left and done:
        say(f"Resuming {name} after {done} of {total} documents.")
    if left:
        with progress_bar(f"predicting {name}", total, "doc", done) as bar:
            for turn in chunks(left, team.size):
                for path in turn[team.rank : team.rank + 1]:
                    part = _timed(prepare(), paths[path], sitting)
                    write_atomically(path, part.model_dump_json().encode())
                bar.update(sum(len(paths[path]) for path in turn))
        team.wait()

    parts = [_Part.model_validate_json(path.read_bytes()) for path in paths]
    content = packed_lines(prediction for part in parts for prediction in part.predictions)
    report = Predicted(
        fingerprint=text,
        documents=total,
        source_tokens=sum(part.source_tokens for part in parts),
        seconds=round(sum(part.seconds for part in parts), 1),
        sittings=list({repr(part.provenance): part.provenance for part in parts}.values()),
        checksum=digest(content),
    )
    return report, content


def sample_rows(size: int, sample: int | None) -> list[int]:
    """A smaller sample is part of every larger one."""
    return sorted(permutation(size, "sample")[:sample])


def _timed(predict: Predict, rows: Sequence[int], sitting: Provenance) -> _Part:
    started = time.monotonic()
    predictions, tokens = predict(rows)
    seconds = time.monotonic() - started
    return _Part(predictions=predictions, source_tokens=tokens, seconds=seconds, provenance=sitting)


def _predict(model: ReBart, split: Dataset, rows: Sequence[int]) -> tuple[list[Prediction], int]:
    puzzles = [shuffle(document) for document in documents(split, rows)]
    sources = [model.format.source(puzzle.sentences) for puzzle in puzzles]
    predictions = [
        Prediction(
            id=puzzle.id,
            gold=list(puzzle.gold),
            predicted=decoded.free,
            constrained=decoded.constrained,
            confidence=decoded.confidence and round(decoded.confidence, 4),
            verbatim=decoded.verbatim,
            shortened=source.shortened,
        )
        for puzzle, source, decoded in zip(puzzles, sources, decode(model, sources), strict=True)
    ]
    return predictions, sum(len(source.tokens) for source in sources)
