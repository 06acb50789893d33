"""Everything that decides what a model learns.

Records are matched on these values. A new field needs a default that means what was done before.
"""

import re
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt, with_config

from rebart.errors import UserError

Share = Annotated[float, Field(ge=0, lt=1)]
Precision = Literal["auto", "fp32", "bf16", "int8"]
Quality = Literal["fast", "best"]  # the decodings that users can ask for
Decoding = Literal["fast", "beam", "agreement", "best"]  # the last is the two before it together
ONE_PASS = 40  # the most units that are trained on, or ordered, at once


def check_device(device: object) -> None:
    if not (isinstance(device, str) and re.fullmatch(r"auto|cpu|cuda(:(0|[1-9]\d?))?", device)):
        raise UserError(f"Unknown device {device!r}: use auto, cpu, cuda or cuda:N.")


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The defaults are the paper's."""

    backbone: str
    revision: str | None = None
    lora_rank: PositiveInt | None = None  # None trains all weights
    marker_start: Literal["normal", "numbers"] = "normal"
    dropout: Share = 0.1

    output: Literal["numbers", "text"] = "numbers"
    markers: Literal["sequential", "random", "none"] = "sequential"
    max_source_tokens: PositiveInt = 1024
    max_sentence_tokens: PositiveInt | None = None
    shortening: Literal["end", "middle"] = "end"  # what a sentence loses if it is too long
    targets: Literal["true", "shuffled"] = "true"

    epochs: PositiveInt = 1
    documents: PositiveInt | None = None  # a budget that takes the place of `epochs`
    reshuffle: bool = False  # a new shuffle of each document in each epoch
    batch_size: PositiveInt = 4
    accumulation: PositiveInt = 8
    group_by_length: bool = False

    learning_rate: PositiveFloat = 5e-6
    marker_learning_rate: PositiveFloat | None = None  # None uses `learning_rate`
    warmup: Share = 0.0
    max_gradient_norm: PositiveFloat = 1.0
    seed: NonNegativeInt = 0

    def documents_seen(self, corpus_size: int) -> int:
        return self.documents or self.epochs * corpus_size


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True, kw_only=True)
class Stage:
    """One pass over documents drawn from several corpora. The shares are of those documents."""

    recipe: Recipe
    draws: Annotated[dict[str, PositiveInt], Field(min_length=1)]  # how many, by corpus
    lowered: Share = 0.1
    excerpted: Share = 0.1  # cut down to a run of their sentences
    articles_excerpted: Share = 0.2  # the same for Wikipedia, whose others become fragments


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True, kw_only=True)
class BaselineSettings:
    """For the poster's models. The defaults are its own; it does not give the n-grams' order."""

    fragments: Annotated[int, Field(ge=2)] = 5  # k
    fragment_length: PositiveInt = 5  # sentences, for the transitional model
    ngram_order: PositiveInt = 2
    vectors: str = "glove/glove.6B.100d.txt"  # from the data folder
    seed: NonNegativeInt = 0


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True, kw_only=True)
class ProbeSettings:
    """For looking into an untuned backbone."""

    backbone: str
    revision: str | None = None
    documents: Annotated[int, Field(ge=10)] = 500
    seeds: Annotated[int, Field(ge=2)] = 5  # of UMAP and k-means
    weighed: NonNegativeInt = 0  # of the documents, those whose true text is weighed against a copy
