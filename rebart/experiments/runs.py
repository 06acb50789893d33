"""A run: a frozen value that says what is computed, and from what."""

from dataclasses import dataclass

from pydantic import ConfigDict, PositiveInt, with_config

from rebart.data.names import CATEGORIES
from rebart.models.settings import BaselineSettings, ProbeSettings, Recipe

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


Run = FineTuning | Census | BaselineFit | Probe
