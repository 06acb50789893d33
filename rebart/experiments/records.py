"""The record format: what a run leaves behind. It holds no corpus text and no score."""

import gzip
from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from rebart.experiments.runs import (
    METHOD_VERSION,
    BaselineFit,
    Census,
    Evaluation,
    Exam,
    FineTuning,
    Mixture,
    Probe,
    Run,
)
from rebart.models.settings import BaselineSettings, ProbeSettings, Recipe, Stage

FORMAT_VERSION = 1
ATTENTION_FILE = "attention.json.gz"
PROJECTION_FILE = "projection.jsonl.gz"
STORIES_FILE = "stories.jsonl.gz"
LAYOUTS_FILE = "layouts.jsonl.gz"


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True)


class Provenance(_Part):
    """The code and the machine that a piece of work ran on."""

    commit: str | None  # None outside a checkout; ends in "-dirty" if the package was edited
    date: str
    versions: dict[str, str]
    hardware: dict[str, str | int]


class Prediction(_Part):
    """Lists of places in the shuffled input. In `predicted`, -1 is a token that was no number."""

    id: str
    gold: list[int]
    predicted: list[int]
    constrained: list[int] | None = None  # this and the next are for an output of numbers
    confidence: float | None = None
    verbatim: bool | None = None  # for an output of text
    shortened: bool


class TrainingReport(_Part):
    backbone_revision: str | None
    fingerprint: str
    documents: int
    source_tokens: int
    target_tokens: int
    shortened: int
    trainable_parameters: int
    seconds: float
    sittings: list[Provenance]  # more than one if the work was resumed under other conditions
    losses: list[float]


class Predicted(_Part):
    """How a file of predictions came about."""

    fingerprint: str
    documents: int
    source_tokens: int
    seconds: float
    sittings: list[Provenance]
    checksum: str  # of the predictions' file


class EvaluationReport(Predicted):
    settings: Evaluation


class ExamReport(Predicted):
    settings: Exam


class StageReport(_Part):
    settings: Stage
    training: TrainingReport
    weights: str  # the checksum of those that it left


class Showcase(_Part):
    """What the book shows of a mixture's last weights, besides their scores."""

    articles: int
    story: tuple[str, ...]  # shuffled
    order: list[int]
    probability: float
    files: dict[str, str]
    sitting: Provenance


class AttentionMap(_Part):
    tokens: list[str]  # of the input
    gold: list[int]
    predicted: list[int]
    norms: list[list[list[list[float]]]]  # by layer, head, number written and token


class AttentionReport(_Part):
    story: tuple[str, ...]
    sitting: Provenance
    checksum: str


class SplitCensus(_Part):
    fingerprint: str
    sentences_per_document: dict[int, int]  # histograms: how many there are of each length
    words_per_sentence: dict[int, int]

    @property
    def documents(self) -> int:
        return sum(self.sentences_per_document.values())


class Placement(_Part):
    """What one of the poster's models made of a document."""

    id: str
    gold: list[int]
    predicted: list[int]
    labels: list[int] | None = None  # the position of each shuffled fragment, judged on its own


class Point(_Part):
    """A fragment in a projection."""

    x: float
    y: float
    position: int
    words: int


class ProbedStory(_Part):
    id: str
    gold: list[int]
    true_loss: float | None = None  # of writing the true text, and of copying the shuffled one
    copy_loss: float | None = None


class Layout(_Part):
    """One seed's projection of every sentence, story by story, in the shuffled order."""

    x: list[float]
    y: list[float]
    clusters: list[int]


class Coverage(_Part):
    documents: int
    too_short: int  # left out, and not among `documents`
    fragments: int
    without_vector: int  # fragments with no word that has one
    without_ngram: int | None  # with none seen in training; None where n-grams are not used


class _Record(_Part):
    format: int = FORMAT_VERSION
    method: int = METHOD_VERSION
    name: str
    corpus: str
    toy: bool

    @property
    def checksums(self) -> dict[str, str]:
        """Of each file beside record.json."""
        return {}


class FineTuningRecord(_Record):
    kind: Literal["fine-tuning"] = "fine-tuning"
    recipe: Recipe
    evaluations: dict[str, EvaluationReport]
    attention: AttentionReport | None = None
    training: TrainingReport

    @property
    def checksums(self) -> dict[str, str]:
        files = {predictions_file(name): e.checksum for name, e in self.evaluations.items()}
        return files | ({ATTENTION_FILE: self.attention.checksum} if self.attention else {})

    @property
    def seconds(self) -> float:
        return self.training.seconds + sum(part.seconds for part in self.evaluations.values())

    @property
    def sittings(self) -> list[Provenance]:
        tested = (sitting for part in self.evaluations.values() for sitting in part.sittings)
        return [*self.training.sittings, *tested]


class MixtureRecord(_Record):
    kind: Literal["mixture"] = "mixture"
    fingerprints: dict[str, dict[str, str]]  # by corpus and split
    stages: list[StageReport]
    exams: dict[str, ExamReport]
    showcase: Showcase | None = None
    inherited: int = 0  # so many first stages are the work of the mixture that it branches from

    @property
    def checksums(self) -> dict[str, str]:
        files = {predictions_file(name): exam.checksum for name, exam in self.exams.items()}
        return files | (self.showcase.files if self.showcase else {})

    @property
    def work(self) -> list[TrainingReport | ExamReport]:
        trainings = (stage.training for stage in self.stages[self.inherited :])
        return [*trainings, *self.exams.values()]

    @property
    def seconds(self) -> float:
        return sum(part.seconds for part in self.work)

    @property
    def sittings(self) -> list[Provenance]:
        return [sitting for part in self.work for sitting in part.sittings]


class _OneSitting(_Record):
    seconds: float
    provenance: Provenance

    @property
    def sittings(self) -> list[Provenance]:
        return [self.provenance]


class CensusRecord(_OneSitting):
    kind: Literal["census"] = "census"
    splits: dict[str, SplitCensus]


class BaselineRecord(_OneSitting):
    kind: Literal["baselines"] = "baselines"
    settings: BaselineSettings
    fingerprints: dict[str, str]  # by split
    vectors_fingerprint: str
    vectors_shape: tuple[int, int]
    coverage: dict[str, Coverage]  # by approach and split
    files: dict[str, str]

    @property
    def checksums(self) -> dict[str, str]:
        return self.files


class ProbeRecord(_OneSitting):
    kind: Literal["probe"] = "probe"
    settings: ProbeSettings
    backbone_revision: str | None
    fingerprint: str  # of the test split
    files: dict[str, str]

    @property
    def checksums(self) -> dict[str, str]:
        return self.files


Record = Annotated[
    FineTuningRecord | CensusRecord | BaselineRecord | ProbeRecord | MixtureRecord,
    Field(discriminator="kind"),
]


def differences(record: Record, run: Run) -> list[str]:
    """What keeps `record` from standing for `run`. It matches if there is nothing."""
    wanted = {"method": METHOD_VERSION, "corpus": run.corpus, "toy": run.toy}
    found = [name for name, value in wanted.items() if getattr(record, name) != value]
    if isinstance(run, Census) and isinstance(record, CensusRecord):
        return found
    if isinstance(run, BaselineFit) and isinstance(record, BaselineRecord):
        return found + _unlike(record.settings, run.settings)
    if isinstance(run, Probe) and isinstance(record, ProbeRecord):
        return found + _unlike(record.settings, run.settings)
    if isinstance(run, FineTuning) and isinstance(record, FineTuningRecord):
        found += _unlike(record.recipe, run.recipe)
        if run.attention_story not in (None, record.attention and record.attention.story):
            found.append("attention")
        done = [report.settings for report in record.evaluations.values()]
        return found + [f"evaluation {e.name}" for e in run.evaluations if e not in done]
    if isinstance(run, Mixture) and isinstance(record, MixtureRecord):
        if tuple(stage.settings for stage in record.stages) != run.stages:
            found.append("stages")
        if run.showcase not in (None, record.showcase and record.showcase.articles):
            found.append("showcase")
        taken = [report.settings for report in record.exams.values()]
        return found + [f"exam {exam.name}" for exam in run.exams if exam not in taken]
    return ["kind"]


def conflicts(record: Record, run: Run) -> list[str]:
    """The differences that `run` could only remove by replacing work in `record`, not by adding."""
    additions = set()
    if isinstance(run, FineTuning) and isinstance(record, FineTuningRecord):
        additions = {f"evaluation {e.name}" for e in run.evaluations}
        additions -= {f"evaluation {name}" for name in record.evaluations}
        if not record.attention:
            additions.add("attention")
    if isinstance(run, Mixture) and isinstance(record, MixtureRecord):
        additions = {f"exam {exam.name}" for exam in run.exams if exam.name not in record.exams}
        if not record.showcase:
            additions.add("showcase")
        if tuple(stage.settings for stage in record.stages) == run.stages[: len(record.stages)]:
            additions.add("stages")
    return [difference for difference in differences(record, run) if difference not in additions]


def _unlike(recorded: object, wanted: object) -> list[str]:
    values = ((name, getattr(recorded, name), value) for name, value in vars(wanted).items())
    return [f"{name} ({old!r}, and now {new!r})" for name, old, new in values if old != new]


def fingerprints(record: Record) -> dict[tuple[str, str], str]:
    """The fingerprint of each corpus and split that went into a record."""
    if isinstance(record, CensusRecord):
        return {(record.corpus, name): split.fingerprint for name, split in record.splits.items()}
    if isinstance(record, BaselineRecord):
        return {(record.corpus, name): text for name, text in record.fingerprints.items()}
    if isinstance(record, ProbeRecord):
        return {(record.corpus, "test"): record.fingerprint}
    if isinstance(record, MixtureRecord):
        corpora = record.fingerprints.items()
        return {(corpus, name): text for corpus, splits in corpora for name, text in splits.items()}
    reports = record.evaluations.values()
    tested = {(r.settings.corpus, r.settings.split): r.fingerprint for r in reports}
    return {(record.corpus, "train"): record.training.fingerprint} | tested


def predictions_file(evaluation: str) -> str:
    return f"predictions/{evaluation}.jsonl.gz"


def projection_file(category: str) -> str:
    return f"projections/{category}.jsonl.gz"


def packed_lines(parts: Iterable[_Part]) -> bytes:
    """Gzipped JSON lines. They carry no time, so that equal parts have equal checksums."""
    lines = "".join(part.model_dump_json(exclude_none=True) + "\n" for part in parts)
    return gzip.compress(lines.encode(), mtime=0)
