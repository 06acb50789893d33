"""The record format: what a run leaves behind. A record holds no corpus text and no score.

Field names are the stored keys, which the guide's page on records explains. A *sitting* is one
uninterrupted piece of work on one machine.
"""

import gzip
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Annotated, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_serializer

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
from rebart.models.settings import Recipe

FORMAT_VERSION = 1
OUTPUT_CAPS = (40, 120)  # tokens: the two limits on an output in the authors' code
ATTENTION_FILE = "attention.json.gz"
PROJECTION_FILE = "projection.jsonl.gz"
STORIES_FILE = "stories.jsonl.gz"
LAYOUTS_FILE = "layouts.jsonl.gz"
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
    model_config = ConfigDict(frozen=True, strict=True)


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


class TrainingReport(_Stored):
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


class StageReport(_Stored):
    settings: Stage
    training: TrainingReport
    weights: str | None  # the checksum of the weights that it left; a fine-tuning stores none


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
    sittings: list[Provenance]
    checksum: str  # of the predictions' file
    settings: Evaluation
    example: BanExample | None = Field(default=None, exclude_if=lambda example: example is None)

    @field_serializer("settings")
    def _stored_keys(self, settings: Evaluation) -> dict[str, object]:
        """Format 1 stores only the settings that apply to the kind of run."""
        others = ["percent"] if settings.decoding else ["stage", "decoding", "units", "unit_length"]
        others += [] if settings.no_repeat_ngram_size else ["no_repeat_ngram_size"]
        return {key: value for key, value in vars(settings).items() if key not in others}


class AttentionReport(_Stored):
    story: tuple[str, ...]
    sitting: Provenance
    checksum: str


class Showcase(_Stored):
    """A mixture's order for one built-in story, and its projections of Wikipedia's fragments."""

    articles: int
    story: tuple[str, ...]  # shuffled
    order: list[int]
    probability: float
    files: dict[str, str]
    sitting: Provenance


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
        """Its pieces of work, each with its `seconds`, `sittings` and `source_tokens`."""

    @property
    def checksums(self) -> dict[str, str]:
        """The checksum of each file beside record.json."""
        return {}

    @property
    def main_settings(self) -> Recipe | ProbeSettings | BaselineSettings | None:
        """For a training, the recipe of the first stage that it trained itself."""
        return None

    @property
    def used_revision(self) -> str | None:
        """The commit that its backbone had, whether or not the settings named one."""
        return None

    @property
    def total_seconds(self) -> float:
        return sum(piece.seconds for piece in self.work)

    @property
    def provenances(self) -> list[Provenance]:
        return [provenance for piece in self.work for provenance in piece.sittings]


class TrainingRecord(Record):
    """The record of a `Training`. A fine-tuning and a mixture are stored under different keys."""

    evaluations: dict[str, EvaluationReport]
    attention: AttentionReport | None = None
    showcase: Showcase | None = None
    inherited: int = 0  # leading stages that were reused from the mixture that it branches from

    @property
    @abstractmethod
    def stage_reports(self) -> list[StageReport]: ...

    def select(self, **settings: object) -> list[EvaluationReport]:
        """The evaluations that have these settings: by default, those after the last stage.

        A `contrast` does not order documents, so it is only returned if it is asked for by name.
        """
        if unknown := settings.keys() - Evaluation.__annotations__.keys():
            raise TypeError(f"An evaluation has no setting {min(unknown)!r}.")
        wanted = ({"stage": len(self.stage_reports)} | settings).items()
        reports = (r for r in self.evaluations.values() if wanted <= vars(r.settings).items())
        return [r for r in reports if r.settings.decoding != "contrast" or "decoding" in settings]

    @property
    def run(self) -> Training:
        return Training(
            self.name,
            self.corpus,
            self.toy,
            stages=tuple(report.settings for report in self.stage_reports),
            evaluations=tuple(report.settings for report in self.evaluations.values()),
            attention_story=self.attention.story if self.attention else None,
            showcase=self.showcase.articles if self.showcase else None,
        )

    @property
    def work(self) -> list[TrainingReport | EvaluationReport]:
        trainings = (report.training for report in self.stage_reports[self.inherited :])
        return [*trainings, *self.evaluations.values()]

    @property
    def checksums(self) -> dict[str, str]:
        files = {predictions_file(name): r.checksum for name, r in self.evaluations.items()}
        files |= {ATTENTION_FILE: self.attention.checksum} if self.attention else {}
        return files | (self.showcase.files if self.showcase else {})

    @property
    def main_settings(self) -> Recipe:
        return self.stage_reports[self.inherited].settings.recipe


class FineTuningRecord(TrainingRecord):
    kind: Literal["fine-tuning"] = "fine-tuning"
    recipe: Recipe
    training: TrainingReport

    @property
    def used_revision(self) -> str | None:
        return self.training.backbone_revision

    @property
    def stage_reports(self) -> list[StageReport]:
        return [
            StageReport(settings=Stage(recipe=self.recipe), training=self.training, weights=None)
        ]

    @property
    def split_fingerprints(self) -> dict[tuple[str, str], str]:
        reports = self.evaluations.values()
        evaluated = {(r.settings.corpus, r.settings.split): r.fingerprint for r in reports}
        return {(self.corpus, "train"): self.training.fingerprint} | evaluated


class MixtureRecord(TrainingRecord):
    kind: Literal["mixture"] = "mixture"
    evaluations: dict[str, EvaluationReport] = Field(alias="exams")
    fingerprints: dict[str, dict[str, str]]  # by corpus and split
    stages: list[StageReport]

    @property
    def stage_reports(self) -> list[StageReport]:
        return self.stages

    @property
    def split_fingerprints(self) -> dict[tuple[str, str], str]:
        return {
            (corpus, split): fingerprint
            for corpus, splits in self.fingerprints.items()
            for split, fingerprint in splits.items()
        }


class _UntrainedRecord(Record):
    """The record of a run that trains no network, and so is never resumed."""

    source_tokens: ClassVar[int] = 0
    seconds: float
    provenance: Provenance
    files: dict[str, str] = {}

    @property
    def sittings(self) -> list[Provenance]:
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

    @property
    def main_settings(self) -> BaselineSettings:
        return self.settings


class ProbeRecord(_UntrainedRecord):
    kind: Literal["probe"] = "probe"
    settings: ProbeSettings
    backbone_revision: str | None
    fingerprint: str  # of the test split

    @property
    def used_revision(self) -> str | None:
        return self.backbone_revision

    @property
    def run(self) -> Probe:
        return Probe(self.name, self.corpus, self.toy, self.settings)

    @property
    def split_fingerprints(self) -> dict[tuple[str, str], str]:
        return {(self.corpus, "test"): self.fingerprint}

    @property
    def main_settings(self) -> ProbeSettings:
        return self.settings


AnyRecord = Annotated[
    FineTuningRecord | MixtureRecord | CorpusStatsRecord | BaselineRecord | ProbeRecord,
    Field(discriminator="kind"),
]
