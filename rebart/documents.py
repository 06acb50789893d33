"""A document, and the puzzle that shuffling makes of it.

An *order* is a list of *places*, which are indices into the shuffled input.
"""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")
TEST_SHUFFLE = "test"
NO_PLACE = -1


@dataclass(frozen=True)
class Document:
    id: str
    sentences: tuple[str, ...]
    shuffle: tuple[int, ...] = ()  # a puzzle's `gold`, if the corpus came with one


@dataclass(frozen=True)
class Puzzle:
    """Shuffled sentences. `gold[i]` is the place among them of the document's i-th sentence."""

    id: str
    sentences: tuple[str, ...]
    gold: tuple[int, ...]


def permutation(size: int, *key: object) -> list[int]:
    """A uniform permutation fixed by `key`. Hashing keeps it the same under every Python."""
    stem = hashlib.sha256(json.dumps(key).encode()).digest()
    return sorted(range(size), key=lambda i: hashlib.sha256(stem + i.to_bytes(8)).digest())


def shuffle(document: Document, seed: str = TEST_SHUFFLE, anew: bool = False) -> Puzzle:
    """The shuffle depends on the text and `seed` alone, so every model is tested on one input.

    A document's own shuffle is kept, unless it is to be shuffled `anew`.
    """
    stored = () if anew else document.shuffle
    gold = stored or permutation(len(document.sentences), seed, document.sentences)
    placed = sorted(zip(gold, document.sentences, strict=True))
    return Puzzle(document.id, tuple(sentence for _, sentence in placed), tuple(gold))


def text_key(sentences: Sequence[str]) -> bytes:
    """A hash that is the same for texts that differ only in case, spaces and punctuation."""
    words = re.sub(r"\W+", "", "".join(sentences).lower())
    return hashlib.sha256(words.encode(errors="replace")).digest()[:10]


def arrange(items: Sequence[T], order: Sequence[int]) -> list[T]:
    return [items[place] for place in order]


def chunks(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
