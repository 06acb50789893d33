"""The paper's three metrics. An order is a list of places in the shuffled input.

An output that is no permutation is invalid. It is never a perfect match, and it is repaired before
accuracy and τ are taken. (The authors' scorer gives τ = 1 to two right numbers out of forty.)
Where the shuffled sentences are given, identical ones may stand in for each other.
"""

from bisect import bisect, insort
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import comb
from numbers import Integral
from typing import Any, NamedTuple

from rebart.documents import permutation
from rebart.errors import UserError

Order = Sequence[int]


class Pair(NamedTuple):
    location: str  # where it came from, for an error
    gold: list[int]
    predicted: list[int]
    sentences: Sequence[str] = ()  # the shuffled input, if it is known


@dataclass(frozen=True)
class DocumentScore:
    """One document's scores."""

    sentences: int
    right: int  # positions that hold the right sentence
    perfect: bool
    tau: float
    invalid: bool

    @property
    def acc(self) -> float:
        return self.right / self.sentences


@dataclass(frozen=True)
class Scores:
    """Shares from 0 to 1; τ is from -1 to 1. Published accuracies are `acc_pooled`."""

    documents: int
    acc: float
    acc_pooled: float
    pmr: float
    tau: float
    invalid: float


METRICS = {"acc_pooled": "Acc (pooled)", "pmr": "PMR", "tau": "τ"}  # the paper's, with labels
# A metric is the sum of one attribute of `DocumentScore`, over the sum of another or the count.
RATIOS: dict[str, tuple[str, str | None]] = {
    "acc": ("acc", None),
    "acc_pooled": ("right", "sentences"),
    "pmr": ("perfect", None),
    "tau": ("tau", None),
    "invalid": ("invalid", None),
}


def score_documents(pairs: Sequence[Pair]) -> list[DocumentScore]:
    """Score a test set.

    If every gold order is 0, 1, 2, …, the numbers are true positions, and a repair in their order
    would give the answer away. What a prediction lacks is then appended in a seeded random order.
    """
    is_shuffled = any(pair.gold != sorted(pair.gold) for pair in pairs)
    scores = []
    for number, (location, gold, predicted, sentences) in enumerate(pairs):
        fill_order = () if is_shuffled else permutation(len(gold), "repair", number)
        scores.append(score_document(gold, predicted, location, fill_order, sentences))
    return scores


def score_document(
    gold: Order,
    predicted: Order,
    location: str = "The document",
    fill_order: Order = (),
    sentences: Sequence[str] = (),
) -> DocumentScore:
    """Score one document. A repair takes missing numbers from `fill_order` first."""
    truth, guess = integers(gold, "gold", location), integers(predicted, "predicted", location)
    if not truth or sorted(truth) != list(range(len(truth))):
        raise UserError(f"{location}: gold is no order; it must hold each of 0 to n-1 once.")
    repaired, units = repair([*guess, *fill_order], len(truth)), sentences or range(len(truth))
    right = sum(units[a] == units[b] for a, b in zip(truth, repaired, strict=True))
    return DocumentScore(
        sentences=len(truth),
        right=right,
        perfect=guess == repaired and right == len(truth),
        tau=kendall_tau(truth, match_identical(truth, repaired, units)),
        invalid=guess != repaired,
    )


def score_labels(gold: Order, labels: Sequence[int]) -> DocumentScore:
    """Score a position for each shuffled unit, as the poster's models give them.

    Two units with the same label count as half an inversion, as a coin would order them.
    """
    positions = [labels[place] for place in gold]
    right = sum(label == position for position, label in enumerate(positions))
    signs = [(a < b) - (a > b) for a, b in combinations(positions, 2)]
    invalid = len(set(positions)) < len(gold)
    return DocumentScore(len(gold), right, right == len(gold), sum(signs) / len(signs), invalid)


def total(scores: Sequence[DocumentScore]) -> Scores:
    """The metrics of a whole test set."""
    if not scores:
        raise UserError("There is no document to score: give at least one.")
    parts = {metric: terms(scores, metric) for metric in RATIOS}
    return Scores(
        len(scores),
        **{m: sum(numerator) / sum(denominator) for m, (numerator, denominator) in parts.items()},
    )


def terms(scores: Sequence[DocumentScore], metric: str) -> tuple[list[float], list[float]]:
    """What each document adds to a metric's numerator and to its denominator."""
    numerator, denominator = RATIOS[metric]
    return [getattr(each, numerator) for each in scores], [
        getattr(each, denominator) if denominator else 1 for each in scores
    ]


def repair(predicted: Order, size: int) -> list[int]:
    """Drop repeats and unknown numbers, then append the missing ones in input order."""
    return [place for place in dict.fromkeys([*predicted, *range(size)]) if 0 <= place < size]


def match_identical(gold: Order, order: Order, units: Sequence[Hashable]) -> list[int]:
    """The order that reads as `order` does, and has identical units in `gold`'s order."""
    places: dict[Hashable, list[int]] = {}
    for place in gold:
        places.setdefault(units[place], []).append(place)
    return [places[units[place]].pop(0) for place in order]


def kendall_tau(gold: Order, predicted: Order) -> float:
    """1 - 2 * inversions / pairs, for two permutations; 1 for a single sentence."""
    position = {place: i for i, place in enumerate(gold)}
    earlier: list[int] = []
    inversions = 0
    for place in predicted:
        inversions += len(earlier) - bisect(earlier, position[place])
        insort(earlier, position[place])
    return 1 - 2 * inversions / comb(len(gold), 2) if len(gold) > 1 else 1.0


def integers(order: Any, name: str, location: str) -> list[int]:
    values = order.tolist() if hasattr(order, "tolist") else order
    if isinstance(values, list | tuple | range) and all(
        kind is not bool and issubclass(kind, Integral) for kind in set(map(type, values))
    ):
        return list(map(int, values))
    raise UserError(f"{location}: {name} must be a list of whole numbers, such as [2, 0, 1].")
