"""A document, and the puzzle that shuffling makes of it."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

TEST_SHUFFLE = "test"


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
    own = () if anew else document.shuffle
    gold = own or permutation(len(document.sentences), seed, document.sentences)
    placed = sorted(zip(gold, document.sentences, strict=True))
    return Puzzle(document.id, tuple(sentence for _, sentence in placed), tuple(gold))


def arrange(sentences: Sequence[str], order: Sequence[int]) -> list[str]:
    return [sentences[place] for place in order]


def parse_order(value: object) -> list[int] | None:
    """Places as files spell them: `[2, 0, 1]`, `["2", "0", "1"]`, `2 0 1` or `<S2> <S0> <S1>`.

    In a text, a word that names no place is -1. None is for a value that is no order at all.
    """
    if isinstance(value, list) and all(type(item) is int for item in value):
        return value
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = " ".join(value)
    if not isinstance(value, str):
        return None
    text = re.sub(r"<S(\d+)>", r" \1 ", re.sub(r"</?s>|<eos>|<pad>|\[orig\]", " ", value))
    words = re.findall(r"""[^\s,;\[\]'"]+""", text)
    return [int(word) if re.fullmatch(r"[0-9]{1,9}", word) else -1 for word in words]
