"""A document, and the puzzle that shuffling makes of it.

An *order* is a list of *places*, which are indices into the shuffled input.
"""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple, TypeVar

T = TypeVar("T")
Hold = Mapping[int, int]  # a sentence's index in the input -> its position in the result
TEST_SHUFFLE = "test"
NO_PLACE = -1
# What a model, NumPy or torch prints around the numbers of an order.
WRAPPING = re.compile(
    r"</?s>|<eos>|<pad>|\[orig\]|\b(np\.\w+|array|tensor)\(|\b(dtype|device)=\S+|[,;()\[\]'\"]"
)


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


class Query(NamedTuple):
    """Sentences to be ordered, some of which may be held at given positions."""

    sentences: Sequence[str]
    hold: Hold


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


def parse_order(value: object) -> list[int] | None:
    """Read `[2, 0, 1]`, `2 0 1`, `<S2> <S0> <S1>`, or an order as Python or NumPy prints it.

    A word that names no place becomes `NO_PLACE`. Returns None for a value that is no order at all.
    """
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, tuple | range):
        value = list(value)
    if isinstance(value, list) and all(type(item) is int for item in value):
        return value
    if isinstance(value, list) and all(isinstance(item, Real | str) for item in value):
        value = " ".join(map(str, value))
    if not isinstance(value, str):
        return None
    return list(map(_place, WRAPPING.sub(" ", re.sub(r"<S(\d+)>", r" \1 ", value)).split()))


def _place(word: str) -> int:
    is_number = re.fullmatch(r"[0-9]{1,9}(\.[0-9]*(e\+0[0-8])?)?", word)
    return int(float(word)) if is_number and float(word).is_integer() else NO_PLACE
