"""A run: a frozen value that says what is computed, and from what."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, PositiveInt, with_config

from rebart.data.names import CATEGORIES
from rebart.models.settings import BaselineSettings, Decoding, ProbeSettings, Recipe, Stage

# Raise this when the same settings stop meaning the same experiment: no record matches after it.
METHOD_VERSION = 1


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class Evaluation:
    corpus: str
    split: str = "test"
    sample: PositiveInt | None = None  # so many documents, the same for every model; None is all
    percent: PositiveInt = 100  # of the training that is done when it is made

    @property
    def midway(self) -> bool:
        return self.percent < 100

    @property
    def name(self) -> str:
        name = self.corpus if self.split == "test" else f"{self.corpus}.{self.split}"
        return f"{name}.at{self.percent}" if self.midway else name


@dataclass(frozen=True)
class FineTuning:
    """Train on one corpus, then predict."""

    name: str
    corpus: str
    toy: bool
    recipe: Recipe
    evaluations: tuple[Evaluation, ...]
    attention_story: tuple[str, ...] | None = None  # on which its cross-attention is mapped

    @property
    def corpora(self) -> set[str]:
        return {self.corpus, *(evaluation.corpus for evaluation in self.evaluations)}


@dataclass(frozen=True)
class Census:
    """Count a corpus's documents, sentences and words."""

    name: str
    corpus: str
    toy: bool


@dataclass(frozen=True)
class BaselineFit:
    """Fit the poster's four models on one corpus, then predict."""

    name: str
    corpus: str
    toy: bool
    settings: BaselineSettings

    @property
    def in_fragments(self) -> bool:
        """Articles are cut up. In the paper's corpora, each sentence is a fragment."""
        return self.corpus in CATEGORIES


@dataclass(frozen=True)
class Probe:
    """Project an untuned backbone's sentence representations, for Figure 3."""

    name: str
    corpus: str
    toy: bool
    settings: ProbeSettings

    @property
    def corpora(self) -> set[str]:
        return {self.corpus}


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True, kw_only=True)
class Exam:
    """An evaluation of a mixture's model, which orders as it does for users."""

    corpus: str
    stage: PositiveInt  # after which it is made, counted from 1
    split: Literal["validation", "test", "test-402"] = "test"
    sample: PositiveInt | None = None
    decoding: Decoding = "fast"
    units: Annotated[int, Field(ge=2)] | None = None  # a document is cut into so many fragments
    unit_length: PositiveInt | None = None  # their sentences, from its start; None uses it all

    @property
    def name(self) -> str:
        cut = self.units and f"{self.units}x{self.unit_length or 'any'}"
        parts = (self.corpus, self.split, cut, self.decoding, f"stage{self.stage}")
        return ".".join(part for part in parts if part)


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class Branch:
    """Where a mixture leaves another, whose first stages are its own first stages."""

    of: str
    after: PositiveInt


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class Mixture:
    """Train one model on many corpora, in stages that each go on from the last."""

    name: str
    toy: bool
    stages: tuple[Stage, ...]
    exams: tuple[Exam, ...]
    showcase: PositiveInt | None = None  # articles of each category whose fragments are projected
    corpus: Literal["mixture"] = "mixture"
    branch: Branch | None = None

    @property
    def corpora(self) -> set[str]:
        drawn = (corpus for stage in self.stages for corpus in stage.draws)
        shown = CATEGORIES if self.showcase else ()
        return {*drawn, *shown, *(exam.corpus for exam in self.exams)}


Run = FineTuning | Census | BaselineFit | Probe | Mixture
