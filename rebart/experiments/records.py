"""The record format: what a run leaves behind. A record holds no corpus text and no score.

The guide's page on records explains the stored keys, which are the fields' names or aliases.
"""

import gzip
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Annotated, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from rebart.experiments.runs import (
    METHOD_VERSION,
    BaselineFit,
    BaselineSettings,
    CorpusStats,
    Evaluation,
    Probe,
    ProbeSettings,
    Run,
    Stage,
    Training,
)
from rebart.files import digest
from rebart.method.recipe import Recipe

FORMAT_VERSION = 2
OUTPUT_CAPS = (40, 120)  # tokens: the two limits on an output in the authors' code
ATTENTION_FILE = "attention.json.gz"
PROJECTION_FILE = "projection.jsonl.gz"
STORIES_FILE = "stories.jsonl.gz"
LAYOUTS_FILE = "layouts.jsonl.gz"
HEADERS_FILE = "headers.jsonl.gz"
Files = dict[str, bytes]  # the files beside record.json, by their paths from it


def predictions_file(evaluation: str) -> str:
    return f"predictions/{evaluation}.jsonl.gz"


def projection_file(category: str) -> str:
    return f"projections/{category}.jsonl.gz"


def packed_lines(rows: Iterable[BaseModel]) -> bytes:
    """Gzipped JSON lines with no timestamp, so that equal rows have equal checksums."""
    lines = "".join(row.model_dump_json(exclude_none=True) + "\n" for row in rows)
    return gzip.compress(lines.encode(), mtime=0)


def checksums_of(files: Files) -> dict[str, str]:
    return {name: digest(content) for name, content in files.items()}


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, validate_by_name=True)


# The lines of the files beside record.json


class CappedText(_Stored):
    """A text prediction's fields, had the output been cut off at some number of tokens."""

    predicted: list[int]
    copies: list[int]
    verbatim: bool


class Prediction(_Stored):
    """A document's true and predicted orders. In `predicted`, -1 is a token that is no number."""

    id: str
    gold: list[int]
    predicted: list[int]
    constrained: list[int] | None = None  # this and the next are for an output of numbers
    confidence: float | None = None
    verbatim: bool | None = None  # this and the next three are for an output of text
    copies: list[int] | None = None
    new_words: int | None = None
    capped: dict[int, CappedText] | None = None  # by each of `OUTPUT_CAPS` that the output exceeds
    shortened: bool | None = None
    blocked: bool | None = None  # under a ban on repeated n-grams: whether the target repeats one
    labels: list[int] | None = None  # the poster's models: each fragment's likeliest position


class AttentionMap(_Stored):
    tokens: list[str]  # of the input
    gold: list[int]
    predicted: list[int]
    norms: list[list[list[list[float]]]]  # by layer, head, number written and token


class Point(_Stored):
    """A fragment in a projection."""

    x: float
    y: float
    position: int
    words: int


class Headers(_Stored):
    """A test document in which some sentences open as an award's header does."""

    id: str
    positions: list[int]  # of those sentences, in the true text


class ProbedStory(_Stored):
    id: str
    gold: list[int]
    true_loss: float | None = None  # of writing the true text, and of copying the shuffled one
    copy_loss: float | None = None


class UmapLayout(_Stored):
    """One seed's projection of every sentence, story by story, in the shuffled order."""

    x: list[float]
    y: list[float]
    clusters: list[int]


# The parts of record.json


class Provenance(_Stored):
    """The code and the machine that a piece of work ran on."""

    commit: str | None  # None outside a checkout; ends in "-dirty" if the package was edited
    date: str
    versions: dict[str, str]
    hardware: dict[str, str | int]


# There is more than one if the work was resumed under other conditions.
Provenances = Annotated[list[Provenance], Field(alias="sittings")]


class TrainingReport(_Stored):
    backbone_revision: str | None
    fingerprint: str
    documents: int
    source_tokens: int
    target_tokens: int
    shortened: int
    trainable_parameters: int
    seconds: float
    provenances: Provenances
    losses: list[float]


class StageReport(_Stored):
    settings: Stage
    training: TrainingReport
    weights: str | None  # the checksum of the weights that it left; format 1 may have none


class BanExample(_Stored):
    """A built-in story, as a model writes it without and with a ban on repeated n-grams."""

    story: tuple[str, ...]
    without_ban: str
    with_ban: str


class EvaluationReport(_Stored):
    fingerprint: str
    documents: int
    source_tokens: int
    seconds: float
    provenances: Provenances
    checksum: str  # of the predictions' file
    settings: Evaluation
    example: BanExample | None = None


class AttentionReport(_Stored):
    story: tuple[str, ...]
    provenance: Annotated[Provenance, Field(alias="sitting")]
    checksum: str


class Showcase(_Stored):
    """A mixture's order for one built-in story, and its projections of Wikipedia's fragments."""

    articles: int
    story: tuple[str, ...]  # shuffled
    order: list[int]
    probability: float
    files: dict[str, str]
    provenance: Annotated[Provenance, Field(alias="sitting")]


class SplitStats(_Stored):
    fingerprint: str
    sentences_per_document: dict[int, int]  # histograms: how many there are of each length
    words_per_sentence: dict[int, int]

    @property
    def documents(self) -> int:
        return sum(self.sentences_per_document.values())


class Coverage(_Stored):
    """How much of a split the poster's models could use."""

    documents: int
    too_short: int  # left out, and not among `documents`
    fragments: int
    without_vector: int  # fragments with no word that has one
    without_ngram: int | None  # fragments with no known n-gram; None if n-grams are unused


# The kinds of record


class Record(_Stored):
    """The fields and properties that every kind of record has."""

    format: int = FORMAT_VERSION
    method: int = METHOD_VERSION
    name: str
    corpus: str
    toy: bool

    @property
    @abstractmethod
    def run(self) -> Run:
        """The run that this record is the result of."""

    @property
    @abstractmethod
    def split_fingerprints(self) -> dict[tuple[str, str], str]:
        """The fingerprint of each corpus and split that it used."""

    @property
    @abstractmethod
    def work(self) -> Sequence["TrainingReport | EvaluationReport | _UntrainedRecord"]:
        """Its pieces of work, each with its `seconds`, `provenances` and `source_tokens`."""

    @property
    def checksums(self) -> dict[str, str]:
        """The checksum of each file beside record.json."""
        return {}

    @property
    def total_seconds(self) -> float:
        return sum(piece.seconds for piece in self.work)

    @property
    def provenances(self) -> list[Provenance]:
        return [provenance for piece in self.work for provenance in piece.provenances]


class TrainingRecord(Record):
    kind: Literal["training"] = "training"
    stages: list[StageReport]
    evaluations: dict[str, EvaluationReport]
    fingerprints: dict[str, dict[str, str]]  # by corpus and split
    attention: AttentionReport | None = None
    showcase: Showcase | None = None
    inherited: int = 0  # leading stages that were reused from the mixture that it branches from

    @property
    def recipe(self) -> Recipe:
        """The last stage's, as are `training` and `backbone_revision`."""
        return self.stages[-1].settings.recipe

    @property
    def training(self) -> TrainingReport:
        return self.stages[-1].training

    @property
    def backbone_revision(self) -> str | None:
        return self.training.backbone_revision

    @property
    def split_fingerprints(self) -> dict[tuple[str, str], str]:
        by_corpus = self.fingerprints.items()
        return {(c, split): value for c, splits in by_corpus for split, value in splits.items()}

    def select(self, **settings: object) -> list[EvaluationReport]:
        """The evaluations that have these settings: by default, those after the last stage.

        A `contrast` does not order documents, so it is only returned if it is asked for by name.
        """
        if unknown := settings.keys() - Evaluation.__annotations__.keys():
            raise TypeError(f"An evaluation has no setting {min(unknown)!r}.")
        wanted = ({"stage": len(self.stages)} | settings).items()
        reports = (r for r in self.evaluations.values() if wanted <= vars(r.settings).items())
        return [r for r in reports if r.settings.decoding != "contrast" or "decoding" in settings]

    @property
    def run(self) -> Training:
        return Training(
            self.name,
            self.corpus,
            self.toy,
            stages=tuple(report.settings for report in self.stages),
            evaluations=tuple(report.settings for report in self.evaluations.values()),
            attention_story=self.attention.story if self.attention else None,
            showcase=self.showcase.articles if self.showcase else None,
        )

    @property
    def work(self) -> list[TrainingReport | EvaluationReport]:
        trainings = (report.training for report in self.stages[self.inherited :])
        return [*trainings, *self.evaluations.values()]

    @property
    def checksums(self) -> dict[str, str]:
        files = {predictions_file(name): r.checksum for name, r in self.evaluations.items()}
        files |= {ATTENTION_FILE: self.attention.checksum} if self.attention else {}
        return files | (self.showcase.files if self.showcase else {})


class _UntrainedRecord(Record):
    """The record of a run that trains no network, and so is never resumed."""

    source_tokens: ClassVar[int] = 0
    seconds: float
    provenance: Provenance
    files: dict[str, str] = {}

    @property
    def provenances(self) -> list[Provenance]:
        return [self.provenance]

    @property
    def work(self) -> list[Self]:
        return [self]

    @property
    def checksums(self) -> dict[str, str]:
        return self.files


class CorpusStatsRecord(_UntrainedRecord):
    kind: Literal["census"] = "census"
    splits: dict[str, SplitStats]

    @property
    def run(self) -> CorpusStats:
        return CorpusStats(self.name, self.corpus, self.toy)

    @property
    def split_fingerprints(self) -> dict[tuple[str, str], str]:
        return {(self.corpus, split): stats.fingerprint for split, stats in self.splits.items()}


class BaselineRecord(_UntrainedRecord):
    kind: Literal["baselines"] = "baselines"
    settings: BaselineSettings
    fingerprints: dict[str, str]  # by split
    vectors_fingerprint: str
    vectors_shape: tuple[int, int]
    coverage: dict[str, Coverage]  # by approach and split

    @property
    def run(self) -> BaselineFit:
        return BaselineFit(self.name, self.corpus, self.toy, self.settings)

    @property
    def split_fingerprints(self) -> dict[tuple[str, str], str]:
        return {(self.corpus, split): value for split, value in self.fingerprints.items()}


class ProbeRecord(_UntrainedRecord):
    kind: Literal["probe"] = "probe"
    settings: ProbeSettings
    backbone_revision: str | None
    fingerprint: str  # of the test split

    @property
    def run(self) -> Probe:
        return Probe(self.name, self.corpus, self.toy, self.settings)

    @property
    def split_fingerprints(self) -> dict[tuple[str, str], str]:
        return {(self.corpus, "test"): self.fingerprint}


AnyRecord = Annotated[
    TrainingRecord | CorpusStatsRecord | BaselineRecord | ProbeRecord,
    Field(discriminator="kind"),
]
