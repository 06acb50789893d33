"""Trying a mixture's model: its exams, and what the book shows of it besides."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from datasets import Dataset, DatasetDict
from sklearn.decomposition import PCA

from rebart.data.corpora import documents
from rebart.data.documents import shuffle
from rebart.data.names import CATEGORIES
from rebart.data.toy import SHOWN_STORY
from rebart.experiments.evaluation import Predict, predict_in_parts, sample_rows
from rebart.experiments.mixing import exam_documents
from rebart.experiments.records import (
    ExamReport,
    Point,
    Prediction,
    Provenance,
    Showcase,
    packed_lines,
    projection_file,
)
from rebart.experiments.runs import Exam
from rebart.files import digest
from rebart.models.network import ReBart
from rebart.models.orders import Search
from rebart.models.representations import sentence_vectors
from rebart.models.settings import ONE_PASS
from rebart.models.team import Team

PART_DOCUMENTS = 64  # few, so that processes can share a small sample
SLOW_PART_DOCUMENTS = 8  # where each is ordered by itself, and a larger part would gain nothing
SHOWN_FRAGMENTS = 5


def examine(
    get_model: Callable[[], ReBart],
    exam: Exam,
    split: Dataset,
    cache: Path,
    sitting: Provenance,
    team: Team,
) -> tuple[ExamReport, bytes]:
    def prepare() -> Predict:
        return partial(_predict, Search(get_model(), exam.decoding), split)

    batched = exam.decoding == "fast" and (exam.units or 0) <= ONE_PASS
    size = PART_DOCUMENTS if batched else SLOW_PART_DOCUMENTS
    report, content = predict_in_parts(exam, split, size, prepare, cache, sitting, team)
    return ExamReport(settings=exam, **dict(report)), content


def show(
    model: ReBart, articles: int, corpora: Mapping[str, DatasetDict], sitting: Provenance
) -> tuple[Showcase, dict[str, bytes]]:
    team, files = model.hardware.team, {}
    for category in list(CATEGORIES)[team.rank :: team.size]:
        split = exam_documents(Exam(corpus=category, stage=1, units=SHOWN_FRAGMENTS), corpora)
        files[projection_file(category)] = packed_lines(_project(model, split, articles))
    files = {name: content for own in team.gather(files) for name, content in own.items()}
    [found] = Search(model, "fast")([SHOWN_STORY])
    showcase = Showcase(
        articles=articles,
        story=SHOWN_STORY,
        order=found.order,
        probability=_rounded(found.confidence),
        files={name: digest(content) for name, content in sorted(files.items())},
        sitting=sitting,
    )
    return showcase, files


def _predict(search: Search, split: Dataset, rows: Sequence[int]) -> tuple[list[Prediction], int]:
    puzzles = [shuffle(document) for document in documents(split, rows)]
    results = search([puzzle.sentences for puzzle in puzzles])
    predictions = [
        Prediction(
            id=puzzle.id,
            gold=list(puzzle.gold),
            predicted=found.order,
            confidence=_rounded(found.confidence),
            shortened=found.shortened,
        )
        for puzzle, found in zip(puzzles, results, strict=True)
    ]
    return predictions, sum(found.source_tokens for found in results)


def _project(model: ReBart, split: Dataset, articles: int) -> list[Point]:
    """The first two principal components of the encoder's vectors for shuffled fragments."""
    vectors, labels = [], []
    for puzzle in map(shuffle, documents(split, sample_rows(len(split), articles))):
        vectors += sentence_vectors(model, [model.format.source(puzzle.sentences)]).tolist()
        labels += [(puzzle.gold.index(i), len(f.split())) for i, f in enumerate(puzzle.sentences)]
    points = PCA(2, svd_solver="full").fit_transform(vectors).round(3).tolist()
    return [
        Point(x=x, y=y, position=position, words=words)
        for (x, y), (position, words) in zip(points, labels, strict=True)
    ]


def _rounded(probability: float) -> float:
    return float(f"{probability:.6g}")
