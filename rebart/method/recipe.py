"""Everything that decides what a model learns.

Records are matched on these values. A new field needs a default that means what was done before.
"""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import (
    ConfigDict,
    Field,
    FiniteFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    with_config,
)

Fraction = Annotated[float, Field(ge=0, lt=1)]


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True, kw_only=True)
class Recipe:
    """A training's settings. The defaults are the authors'; the guide's Profiles page has each."""

    backbone: str
    revision: str | None = None
    lora_rank: PositiveInt | None = None  # None trains all weights
    marker_start: Literal["normal", "numbers"] = "normal"
    dropout: Fraction = 0.1

    output: Literal["numbers", "text"] = "numbers"
    text_weight: Annotated[FiniteFloat, Field(ge=0)] = 0.0  # of the text, as a second target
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
    warmup: Fraction = 0.0
    schedule_epochs: PositiveInt | None = None  # the schedule's length, if training stops earlier
    max_gradient_norm: PositiveFloat = 1.0
    seed: NonNegativeInt = 0

    @property
    def has_text_target(self) -> bool:
        """Whether it learns the text as a second target, beside the numbers."""
        return self.output == "numbers" and self.text_weight > 0

    @property
    def step_size(self) -> int:
        return self.batch_size * self.accumulation

    def steps(self, corpus_size: int) -> int:
        return -(-self.documents_seen(corpus_size) // self.step_size)

    def documents_seen(self, corpus_size: int) -> int:
        return self.documents or self.epochs * corpus_size
