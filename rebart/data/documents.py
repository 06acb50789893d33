"""A document, and the puzzle that shuffling makes of it."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass

TEST_SHUFFLE = "test"


@dataclass(frozen=True)
class Document:
    id: str
    sentences: tuple[str, ...]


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


def shuffle(document: Document, seed: str = TEST_SHUFFLE) -> Puzzle:
    """The shuffle depends on the text and `seed` alone, so every model is tested on one input."""
    gold = permutation(len(document.sentences), seed, document.sentences)
    placed = sorted(zip(gold, document.sentences, strict=True))
    return Puzzle(document.id, tuple(sentence for _, sentence in placed), tuple(gold))


def arrange(sentences: Sequence[str], order: Sequence[int]) -> list[str]:
    return [sentences[place] for place in order]
