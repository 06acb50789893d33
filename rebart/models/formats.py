"""The text-to-marker format: `[shuffled] <S0> sentence <S1> sentence [orig]` in, `1 0` out.

Inputs are put together from token ids, never from a joined string, so a sentence that looks like
`<S1>` or `</s>` stays text. The added tokens get the ids that follow the backbone's own.
"""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from rebart.data.documents import Puzzle
from rebart.errors import UserError

MARKERS = 101  # <S0> to <S100>, the range of the paper's random-marker ablation
ADDED_TOKENS = (*(f"<S{i}>" for i in range(MARKERS)), "[shuffled]", "[orig]")
NOT_A_NUMBER = -1


@dataclass(frozen=True)
class Source:
    tokens: list[int]
    sentences: int
    shortened: bool


Example = tuple[Source, list[int]]


@dataclass(frozen=True)
class MarkerFormat:
    tokenizer: Any
    vocabulary_size: int
    decoder_start: int
    max_source_tokens: int
    max_sentence_tokens: int | None = None

    @cached_property
    def numbers(self) -> list[int]:
        """The one token that stands for each place in a target."""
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
        """Encode a shuffled document. If it is too long, its longest sentences lose their ends."""
        first_marker = self.vocabulary_size
        head, tail = [*self.opening, first_marker + MARKERS], [first_marker + MARKERS + 1, self.end]
        room = self.max_source_tokens - len(head) - len(tail) - len(sentences)
        if len(sentences) > min(len(self.numbers), room):  # each needs a marker and a token
            raise UserError(
                f"A document of {len(sentences)} sentences does not fit {len(self.numbers)} "
                f"markers and {self.max_source_tokens} tokens: split it, or leave it out."
            )
        pieces = self._pieces(sentences)
        lengths = [len(piece) for piece in pieces]
        limit = min(longest_that_fits(lengths, room), self.max_sentence_tokens or room)
        body = [t for i, piece in enumerate(pieces) for t in (first_marker + i, *piece[:limit])]
        return Source([*head, *body, *tail], len(sentences), shortened=max(lengths) > limit)

    def target(self, order: Sequence[int]) -> list[int]:
        return [*(self.numbers[place] for place in order), self.end]

    def example(self, puzzle: Puzzle) -> Example:
        return self.source(puzzle.sentences), self.target(puzzle.gold)

    def places(self, tokens: Sequence[int]) -> list[int]:
        """Read generated tokens up to the end token."""
        written = tokens[: tokens.index(self.end)] if self.end in tokens else tokens
        return [self.numbers.index(t) if t in self.numbers else NOT_A_NUMBER for t in written]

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
    """The pieces that `MarkerFormat.source` encodes, for people to read."""
    body = (piece for i, sentence in enumerate(sentences) for piece in (ADDED_TOKENS[i], sentence))
    return [ADDED_TOKENS[MARKERS], *body, ADDED_TOKENS[MARKERS + 1]]


def longest_that_fits(lengths: Sequence[int], room: int) -> int:
    """The greatest limit on a sentence's length that keeps their sum within `room`."""
    limits = range(max(lengths) + 1)
    return bisect_right(limits, room, key=lambda limit: sum(min(n, limit) for n in lengths)) - 1
