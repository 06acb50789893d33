"""The kinds of run. A run is a frozen value that says what is to be computed, and from what."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, NonNegativeInt, PositiveInt, with_config

from rebart.corpora.names import CATEGORIES, SPLITS, TITLES
from rebart.method.recipe import Fraction, Recipe
from rebart.ordering.queries import Decoding

# Raise this when the same settings stop meaning the same experiment: no record matches after it.
METHOD_VERSION = 1
MIXTURE = "mixture"  # the `corpus` of a run that trains on many
NO_UNKNOWN_KEYS = ConfigDict(extra="forbid")


@with_config(NO_UNKNOWN_KEYS)
@dataclass(frozen=True, kw_only=True)
class Stage:
    """One training, with a learning-rate schedule of its own.

    With no `draws`, it takes the training split of the run's corpus as it is. Otherwise it draws
    documents from several corpora, and augments the given fraction of them in each way.
    """

    recipe: Recipe
    saved_in: Literal["float32", "bfloat16"] = "float32"  # which evaluations and later stages get
    draws: dict[str, PositiveInt] = field(default_factory=dict)  # documents, by corpus
    lowered: Fraction = 0.1  # put in lower case
    excerpted: Fraction = 0.1  # cut down to a run of their sentences
    articles_excerpted: Fraction = 0.2  # the same for Wikipedia; its other articles are fragmented
    subsets: Fraction = 0  # of the long documents: cut to a subset, as they are when ordered
    new_copies: tuple[str, ...] = ()  # corpora of which the earlier stages had another copy


@with_config(NO_UNKNOWN_KEYS)
@dataclass(frozen=True)
class Evaluation:
    """Predicting one split."""

    corpus: str
    split: str = "test"
    sample: PositiveInt | None = None  # so many documents, the same for every model; None is all
    percent: PositiveInt = 100  # evaluate after this percentage of the stage's steps
    stage: PositiveInt = 1  # counted from 1
    decoding: Decoding | None = None  # a mode of `Search`; None is greedy, as in the paper
    units: Annotated[int, Field(ge=2)] | None = None  # a document is cut into so many fragments
    unit_length: PositiveInt | None = None  # sentences in each; None spreads the whole document
    no_repeat_ngram_size: PositiveInt | None = None  # greedy decoding may repeat no such n-gram

    @property
    def midway(self) -> bool:
        return self.percent < 100

    @property
    def is_extra(self) -> bool:
        """Whether it is on a split that no download has. A record can do without it."""
        return self.split not in SPLITS

    @property
    def name(self) -> str:
        """Such as `aan`, `aan.validation.at20` or `wikipedia_any.test.5xany.best.stage2`."""
        if self.decoding:
            fragments = self.units and f"{self.units}x{self.unit_length or 'any'}"
            words = [self.corpus, self.split, fragments, self.decoding, f"stage{self.stage}"]
        else:
            words = [self.corpus, None if self.split == "test" else self.split]
        ban = self.no_repeat_ngram_size and f"norepeat{self.no_repeat_ngram_size}"
        return ".".join(word for word in [*words, ban, self.midway and f"at{self.percent}"] if word)


@with_config(NO_UNKNOWN_KEYS)
@dataclass(frozen=True)
class Branch:
    """Says that a mixture's first `after` stages are those of the mixture named `of`."""

    of: str
    after: PositiveInt


@with_config(NO_UNKNOWN_KEYS)
@dataclass(frozen=True, kw_only=True)
class BaselineSettings:
    """The poster's settings. It gives no `ngram_order`, so that default is ours."""

    fragments: Annotated[int, Field(ge=2)] = 5  # k
    fragment_length: PositiveInt = 5  # sentences, for the transitional model
    ngram_order: PositiveInt = 2
    vectors: str = "glove/glove.6B.100d.txt"  # from the data folder
    seed: NonNegativeInt = 0


@with_config(NO_UNKNOWN_KEYS)
@dataclass(frozen=True, kw_only=True)
class ProbeSettings:
    """Settings of Figure 3, which projects an untuned backbone's sentence vectors."""

    backbone: str
    revision: str | None = None
    documents: Annotated[int, Field(ge=10)] = 500
    seeds: Annotated[int, Field(ge=2)] = 5  # of UMAP and k-means
    weighed: NonNegativeInt = 0  # documents whose true text's loss is compared with a copy's


@dataclass(frozen=True)
class Run:
    name: str
    corpus: str
    toy: bool  # whether the built-in stories stand in for every corpus

    @property
    def corpora(self) -> set[str]:
        """Every corpus that the run reads."""
        return {self.corpus}

    @property
    def is_on_own_corpus(self) -> bool:
        """Whether its corpus is a user's, and not the paper's or the poster's."""
        return self.corpus not in (*TITLES, MIXTURE)

    @property
    def parts(self) -> dict[str, object]:
        """The run's settings and pieces of work, by name. A record must have each, unchanged."""
        return {"kind": type(self).__name__, "corpus": self.corpus, "toy": self.toy}


@dataclass(frozen=True)
class CorpusStats(Run):
    """Count a corpus's documents, sentences and words."""


@dataclass(frozen=True)
class BaselineFit(Run):
    """Fit the poster's four models on one corpus, then predict."""

    settings: BaselineSettings

    @property
    def in_fragments(self) -> bool:
        """Wikipedia's articles are cut into fragments. Elsewhere, each sentence is a fragment."""
        return self.corpus in CATEGORIES

    @property
    def parts(self) -> dict[str, object]:
        return super().parts | vars(self.settings)


@dataclass(frozen=True)
class Probe(Run):
    """Project an untuned backbone's sentence vectors, for Figure 3."""

    settings: ProbeSettings

    @property
    def parts(self) -> dict[str, object]:
        return super().parts | vars(self.settings)


@with_config(NO_UNKNOWN_KEYS)
@dataclass(frozen=True)
class Training(Run):
    """Train RE-BART in stages, each from the last one's weights, and evaluate it.

    A profile's corpora and variants have one stage, and its mixtures any number.
    """

    stages: tuple[Stage, ...]
    evaluations: tuple[Evaluation, ...] = ()
    attention_story: tuple[str, ...] | None = None  # cross-attention is mapped on this story
    showcase: PositiveInt | None = None  # so many articles of each category are projected
    branch: Branch | None = None

    @property
    def recipe(self) -> Recipe:
        """The last stage's recipe."""
        return self.stages[-1].recipe

    @property
    def trained_corpora(self) -> set[str]:
        return {corpus for stage in self.stages for corpus in stage.draws or [self.corpus]}

    @property
    def corpora(self) -> set[str]:
        evaluated = (evaluation.corpus for evaluation in self.evaluations)
        return {*self.trained_corpora, *evaluated, *(CATEGORIES if self.showcase else ())}

    def is_zero_shot(self, evaluation: Evaluation) -> bool:
        return evaluation.corpus not in self.trained_corpora

    @property
    def parts(self) -> dict[str, object]:
        stages = {f"stage {number}": stage for number, stage in enumerate(self.stages, start=1)}
        evaluations = {f"evaluation {each.name}": each for each in self.evaluations}
        extras = {"attention": self.attention_story, "showcase": self.showcase}
        return super().parts | stages | evaluations | {k: v for k, v in extras.items() if v}
