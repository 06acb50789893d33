"""What the model reads and writes: `[shuffled] <S0> sentence <S1> sentence [orig]`, then `1 0`.

Text-to-text writes the sentences themselves. The ablations drop the markers, or draw them at
random; the target then names the markers drawn.

Inputs are put together from token ids, never from a joined string, so a sentence that looks like
`<S1>` or `</s>` stays text. The added tokens get the ids that follow the backbone's own.
"""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from rebart.data.documents import Puzzle, permutation
from rebart.errors import UserError
from rebart.models.settings import Recipe

MARKERS = 101  # <S0> to <S100>, the range of the paper's random-marker ablation
ADDED_TOKENS = (*(f"<S{i}>" for i in range(MARKERS)), "[shuffled]", "[orig]")
NOT_A_NUMBER = -1
SENTENCE_END = re.compile(r"""[.!?]["')\]]*$""")


@dataclass(frozen=True)
class Source:
    tokens: list[int]
    pieces: list[list[int]]  # each sentence's tokens, as far as they were kept
    numbers: list[int]  # the token that names each place, and then those that name none
    shortened: bool

    @property
    def sentences(self) -> int:
        return len(self.pieces)

    def places(self, written: Sequence[int]) -> list[int]:
        """What generated tokens name, as they came."""
        return [self.numbers.index(t) if t in self.numbers else NOT_A_NUMBER for t in written]


Example = tuple[Source, list[int]]


@dataclass(frozen=True)
class Format:
    recipe: Recipe
    tokenizer: Any
    vocabulary_size: int
    decoder_start: int

    @cached_property
    def numbers(self) -> list[int]:
        """The one token that stands for each number in a target."""
        tokens = [self._last_piece(str(i)) for i in range(MARKERS)]
        # T5 spells some numbers in two pieces; its range ends where the last one is ambiguous.
        repeats = [i for i, token in enumerate(tokens) if token in tokens[:i]]
        return tokens[: min(repeats, default=MARKERS)]

    @cached_property
    def namesakes(self) -> list[int]:
        """For each added token, the backbone's token that is closest in meaning."""
        return [self._last_piece(word) for word in [*map(str, range(MARKERS)), "mixed", "order"]]

    @cached_property
    def opening(self) -> list[int]:
        """BART opens every text with `<s>`; T5 has no such token."""
        return [] if self.tokenizer.bos_token_id is None else [self.tokenizer.bos_token_id]

    @property
    def prompt(self) -> list[int]:
        """What the decoder is given before its first number."""
        return [self.decoder_start, *self.opening]

    @property
    def end(self) -> int:
        return int(self.tokenizer.eos_token_id)

    def source(self, sentences: Sequence[str]) -> Source:
        """Encode a shuffled document. If it is too long, its longest sentences are shortened."""
        recipe, first_marker = self.recipe, self.vocabulary_size
        head, tail = [*self.opening, first_marker + MARKERS], [first_marker + MARKERS + 1, self.end]
        # Markers take up room even where there are none, so that all formats see the same text.
        room = recipe.max_source_tokens - len(head) - len(tail) - len(sentences)
        if len(sentences) > min(len(self.numbers), room):
            raise UserError(
                f"A document of {len(sentences)} sentences does not fit {len(self.numbers)} "
                f"markers and {recipe.max_source_tokens} tokens: split it, or leave it out."
            )
        whole = self._pieces(sentences)
        fitting = longest_that_fits([len(piece) for piece in whole], room)
        limit = min(fitting, recipe.max_sentence_tokens or room)
        pieces = [self._shortened(piece, limit) for piece in whole]
        labels: Sequence[int] = range(len(self.numbers))
        if recipe.markers == "random":
            labels = permutation(len(labels), "markers", list(sentences))
        body = []
        for label, piece in zip(labels, pieces, strict=False):
            body += piece if recipe.markers == "none" else [first_marker + label, *piece]
        numbers = [self.numbers[label] for label in labels]
        return Source([*head, *body, *tail], pieces, numbers, shortened=pieces != whole)

    def target(self, source: Source, order: Sequence[int]) -> list[int]:
        if self.recipe.output == "text":
            return [*(token for place in order for token in source.pieces[place]), self.end]
        return [*(source.numbers[place] for place in order), self.end]

    def example(self, puzzle: Puzzle) -> Example:
        source = self.source(puzzle.sentences)
        return source, self.target(source, puzzle.gold)

    def longest_output(self, source: Source) -> int:
        """Where an output that will not end is cut."""
        if self.recipe.output == "text":
            copy = sum(map(len, source.pieces))
            return min(copy + copy // 4 + 1, self.recipe.max_source_tokens - len(self.prompt))
        return 2 * source.sentences

    def ends_sentence(self, token: int) -> bool:
        return bool(SENTENCE_END.search(self.tokenizer.decode(token)))

    def _shortened(self, piece: list[int], limit: int) -> list[int]:
        if len(piece) <= limit or self.recipe.shortening == "end":
            return piece[:limit]
        # How a passage ends says what follows it, as how it begins says what came before.
        return piece[: limit - limit // 2] + piece[len(piece) - limit // 2 :]

    def _pieces(self, texts: Sequence[str]) -> list[list[int]]:
        # Every sentence gets the leading space: its absence would give the first one away.
        spaced = [" " + text.strip() for text in texts]
        options = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}
        # T5's vocabulary spells its special tokens even when asked to split them.
        special, unknown = self._special_tokens, self.tokenizer.unk_token_id
        pieces = self.tokenizer(spaced, **options)["input_ids"]
        return [[unknown if token in special else token for token in piece] for piece in pieces]

    @cached_property
    def _special_tokens(self) -> set[int]:
        return set(self.tokenizer.all_special_ids)

    def _last_piece(self, word: str) -> int:
        return self._pieces([word])[0][-1]


def marked(sentences: Sequence[str]) -> list[str]:
    """The pieces that `Format.source` encodes by default, for people to read."""
    body = (piece for i, sentence in enumerate(sentences) for piece in (ADDED_TOKENS[i], sentence))
    return [ADDED_TOKENS[MARKERS], *body, ADDED_TOKENS[MARKERS + 1]]


def longest_that_fits(lengths: Sequence[int], room: int) -> int:
    """The greatest limit on a sentence's length that keeps their sum within `room`."""
    limits = range(max(lengths) + 1)
    return bisect_right(limits, room, key=lambda limit: sum(min(n, limit) for n in lengths)) - 1
