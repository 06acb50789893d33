"""RE-BART's input and target.

    input:   [shuffled] <S0> He called a locksmith. <S1> Omar lost his keys. [orig]
    target:  1 0

A marker precedes each sentence, and the target lists the markers' numbers in the true order. The
text-to-text baseline's target is the ordered sentences themselves. The ablations leave the markers
out, or draw them at random; the target then lists the numbers that were drawn.

Inputs are built from token ids, never from a joined string, so a sentence that contains `<S1>` or
`</s>` stays text. The added tokens get the ids that follow the backbone's vocabulary.
"""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

from rebart.documents import NO_PLACE, Puzzle, permutation
from rebart.errors import UserError
from rebart.method.recipe import Recipe

NUM_MARKERS = 101  # <S0> to <S100>, the range of the paper's random-marker ablation
ADDED_TOKENS = (*(f"<S{i}>" for i in range(NUM_MARKERS)), "[shuffled]", "[orig]")
SENTENCE_END = re.compile(r"""[.!?]["')\]]*$""")


@dataclass(frozen=True)
class Source:
    """A shuffled document, tokenized. A sentence's *place* is its index in this shuffled input."""

    input_ids: list[int]
    sentence_ids: list[list[int]]  # each sentence's tokens, after truncation
    number_ids: list[int]  # number_ids[place] is the token that the decoder writes for that place
    truncated: bool
    max_output_length: int  # the tokens at which an output that does not end is cut off

    def __len__(self) -> int:
        return len(self.input_ids)

    @property
    def num_sentences(self) -> int:
        return len(self.sentence_ids)

    def places(self, output_ids: Sequence[int]) -> list[int]:
        """The place that each generated token stands for, or `NO_PLACE` if it is no number."""
        numbers = self.number_ids
        return [numbers.index(token) if token in numbers else NO_PLACE for token in output_ids]


class Example(NamedTuple):
    source: Source
    target: list[int]
    text: list[int] | None = None  # the ordered sentences, if they are a second target


@dataclass(frozen=True)
class Format:
    """Turns documents into token ids, in the format that `recipe` asks for."""

    recipe: Recipe
    tokenizer: Any
    vocab_size: int
    decoder_start_id: int

    def source(self, sentences: Sequence[str]) -> Source:
        """Tokenize a shuffled document. If it is too long, its longest sentences are truncated."""
        recipe = self.recipe
        head = [*self.bos, self.added_id("[shuffled]")]
        tail = [self.added_id("[orig]"), self.eos_id]
        # Room is left for markers even where there are none, so that all formats see the same text.
        room = recipe.max_source_tokens - len(head) - len(tail) - len(sentences)
        if len(sentences) > min(len(self.number_ids), room):
            raise UserError(
                f"A document of {len(sentences)} sentences does not fit {len(self.number_ids)} "
                f"markers and {recipe.max_source_tokens} tokens: split it, or leave it out."
            )
        whole = self._tokenize(sentences)
        limit = longest_that_fits([len(ids) for ids in whole], room)
        limit = min(limit, recipe.max_sentence_tokens or room)
        sentence_ids = [self._truncate(ids, limit) for ids in whole]

        numbers: Sequence[int] = range(len(self.number_ids))
        if recipe.markers == "random":
            numbers = permutation(len(numbers), "markers", list(sentences))
        body = []
        for number, ids in zip(numbers, sentence_ids, strict=False):
            body += ids if recipe.markers == "none" else [self.added_id(f"<S{number}>"), *ids]
        number_ids = [self.number_ids[number] for number in numbers]
        longest = self._max_output_length(sentence_ids)
        return Source(head + body + tail, sentence_ids, number_ids, sentence_ids != whole, longest)

    def target(self, source: Source, order: Sequence[int]) -> list[int]:
        """The tokens that the decoder should write for `order`, a list of places."""
        if self.recipe.output == "text":
            return self.text(source, order)
        return [*(source.number_ids[place] for place in order), self.eos_id]

    def text(self, source: Source, order: Sequence[int]) -> list[int]:
        """The sentences' own tokens in `order`, and the end token."""
        return [*chain(*(source.sentence_ids[place] for place in order)), self.eos_id]

    def example(self, puzzle: Puzzle) -> Example:
        source = self.source(puzzle.sentences)
        text = self.text(source, puzzle.gold) if self.recipe.has_text_target else None
        return Example(source, self.target(source, puzzle.gold), text)

    def ends_sentence(self, token: int) -> bool:
        return bool(SENTENCE_END.search(self.tokenizer.decode(token)))

    def added_id(self, token: str) -> int:
        return self.vocab_size + ADDED_TOKENS.index(token)

    @cached_property
    def number_ids(self) -> list[int]:
        """The single token that stands for each of 0, 1, 2, … in a target."""
        ids = self.marker_init_ids[:NUM_MARKERS]
        # T5 splits some numbers in two. Stop at the first whose last token is already in use.
        repeats = [i for i, token in enumerate(ids) if token in ids[:i]]
        return ids[: min(repeats, default=NUM_MARKERS)]

    @cached_property
    def marker_init_ids(self) -> list[int]:
        """For each added token, the backbone's token from which its embedding can start."""
        words = [*map(str, range(NUM_MARKERS)), "mixed", "order"]
        return [ids[-1] for ids in self._tokenize(words)]

    @cached_property
    def bos(self) -> list[int]:
        """`[<s>]` for BART, and empty for T5, which has no such token."""
        return [] if self.tokenizer.bos_token_id is None else [self.tokenizer.bos_token_id]

    @cached_property
    def eos_id(self) -> int:
        return int(self.tokenizer.eos_token_id)

    @property
    def decoder_prefix(self) -> list[int]:
        """The tokens that the decoder is given before it writes its first."""
        return [self.decoder_start_id, *self.bos]

    @property
    def text_prefix(self) -> list[int]:
        """The same with its last token doubled, which asks for the text as a second target."""
        return self.decoder_prefix + self.decoder_prefix[-1:]

    def _max_output_length(self, sentence_ids: list[list[int]]) -> int:
        if self.recipe.output == "numbers":
            return 2 * len(sentence_ids)
        copy = sum(map(len, sentence_ids))
        return min(copy + copy // 4 + 1, self.recipe.max_source_tokens - len(self.decoder_prefix))

    def _tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        # Every sentence gets a leading space: its absence would give the first one away.
        spaced = [" " + text.strip() for text in texts]
        options = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}
        # T5's vocabulary spells its special tokens even when asked to split them.
        special, unknown = self._special_ids, self.tokenizer.unk_token_id
        tokenized = self.tokenizer(spaced, **options)["input_ids"]
        return [[unknown if token in special else token for token in ids] for ids in tokenized]

    def _truncate(self, ids: list[int], limit: int) -> list[int]:
        if len(ids) <= limit or self.recipe.shortening == "end":
            return ids[:limit]
        # Both ends are kept: they are what ties a passage to its neighbours.
        return ids[: limit - limit // 2] + ids[len(ids) - limit // 2 :]

    @cached_property
    def _special_ids(self) -> set[int]:
        return set(self.tokenizer.all_special_ids)


def with_markers(sentences: Sequence[str]) -> list[str]:
    """The paper's input as strings, for display."""
    body = (piece for i, sentence in enumerate(sentences) for piece in (f"<S{i}>", sentence))
    return ["[shuffled]", *body, "[orig]"]


def longest_that_fits(lengths: Sequence[int], room: int) -> int:
    """The greatest limit on a sentence's length that keeps their sum within `room`."""
    limits = range(max(lengths) + 1)
    return bisect_right(limits, room, key=lambda limit: sum(min(n, limit) for n in lengths)) - 1
