"""95% bootstrap intervals over documents, for scores and for differences between systems.

An interval shows how much a score depends on the documents tested, not on the training's seed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import hypot

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rebart.metrics import DocumentScore, terms

RESAMPLES, RANDOMIZATIONS = 2000, 9999


class NoEvidence(LookupError):
    """There is nothing to measure, as when the profile has no such run."""


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval."""

    value: float
    low: float
    high: float

    def __float__(self) -> float:
        return self.value

    def minus(self, constant: float) -> "Estimate":
        return self.map(lambda value: value - constant)

    def negated(self) -> "Estimate":
        return Estimate(-self.value, -self.high, -self.low)

    def widened(self, factor: float) -> "Estimate":
        return self.map(lambda end: self.value + factor * (end - self.value))

    def map(self, function: Callable[[float], float]) -> "Estimate":
        """Apply a rising function to the value and to both ends."""
        return Estimate(function(self.value), function(self.low), function(self.high))

    def includes(self, reference: float) -> bool:
        return self.low <= reference <= self.high


def score_interval(scored: Sequence[DocumentScore], metric: str) -> Estimate:
    return ratio_interval(*terms(scored, metric))


def difference_interval(
    first: Sequence[DocumentScore], second: Sequence[DocumentScore], metric: str
) -> Estimate:
    """`first` minus `second`, for two systems' scores on the same documents, in the same order."""
    one, other = terms(first, metric), terms(second, metric)
    return ratio_interval(np.subtract(one[0], other[0], dtype=float), one[1])


def p_value(first: Sequence[DocumentScore], second: Sequence[DocumentScore], metric: str) -> float:
    """Two-sided, by approximate randomization: each document's two scores swap at random."""
    gaps = np.subtract(terms(first, metric)[0], terms(second, metric)[0], dtype=float)
    sizes, counts = np.unique(np.abs(gaps), return_counts=True)
    positive = np.random.default_rng(0).binomial(counts, 0.5, (RANDOMIZATIONS, len(counts)))
    as_extreme = np.abs((2 * positive - counts) @ sizes) >= abs(gaps.sum()) - 1e-9
    return float(as_extreme.sum() + 1) / (RANDOMIZATIONS + 1)


def unpaired_difference(first: Estimate, second: Estimate) -> Estimate:
    """`first` minus `second`, for estimates from different documents."""
    value = first.value - second.value
    down = hypot(first.value - first.low, second.high - second.value)
    up = hypot(first.high - first.value, second.value - second.low)
    return Estimate(value, value - down, value + up)


def mean_interval(values: ArrayLike) -> Estimate:
    """The mean of one value for each document."""
    return ratio_interval(values, np.ones(np.size(values)))


def ratio_interval(numerators: ArrayLike, denominators: ArrayLike) -> Estimate:
    """One sum over another, where each document adds a term to both.

    It equals scipy's paired percentile `bootstrap`, which takes a second to import.
    """
    both = np.column_stack([numerators, denominators]).astype(float)  # (document, 2)
    if not (size := len(both)):
        raise NoEvidence
    value = float(np.divide(*both.sum(axis=0)))
    if np.ptp(np.divide(*both.T)) == 0:  # every resample would be the same
        return Estimate(value, value, value)
    blocks = np.array_split(_resamples(size), 100)  # so that few counts are floats at a time
    sums = np.concatenate([counts.astype(float) @ both for counts in blocks])  # (resample, 2)
    # The last bits differ by processor, and would decide how an end such as 0.3135 is printed.
    low, high = np.percentile(sums[:, 0] / sums[:, 1], [2.5, 97.5]).round(12)
    return Estimate(value, float(low), float(high))


@lru_cache(maxsize=32)  # a chapter takes hundreds of intervals over the same few test sets
def _resamples(size: int) -> NDArray[np.uint8]:
    """How often each resample draws each document: (resample, document)."""
    rng = np.random.default_rng(0)
    draws = (np.bincount(rng.integers(size, size=size), minlength=size) for _ in range(RESAMPLES))
    return np.fromiter(draws, np.dtype((np.uint8, (size,))), RESAMPLES)
