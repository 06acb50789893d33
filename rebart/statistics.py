"""95% bootstrap intervals over documents, for scores and for differences between systems.

An interval shows how much a score depends on the documents tested, not on the training's seed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import hypot
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from rebart.metrics import DocumentScore, terms

RESAMPLES, RANDOMIZATIONS = 2000, 9999
BATCH_VALUES = 2_000_000  # bounds the memory, whatever the number of documents


class NoEvidence(LookupError):
    """There is nothing to measure, as when the profile has no such run."""


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval."""

    value: float
    low: float
    high: float

    def minus(self, constant: float) -> "Estimate":
        return self.map(lambda value: value - constant)

    def negated(self) -> "Estimate":
        return Estimate(-self.value, -self.high, -self.low)

    def widened(self, factor: float) -> "Estimate":
        return self.map(lambda end: self.value + factor * (end - self.value))

    def map(self, function: Callable[[float], float]) -> "Estimate":
        """Apply a rising function to the value and to both ends."""
        return Estimate(function(self.value), function(self.low), function(self.high))

    def against(self, reference: float) -> Literal["above", "below", "not distinguishable from"]:
        """Where the whole interval lies, relative to `reference`."""
        if self.low > reference:
            return "above"
        return "below" if self.high < reference else "not distinguishable from"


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
    """One sum over another, where each document adds a term to both."""
    from scipy.stats import bootstrap  # not at the top, as it takes a second

    top, base = np.asarray(numerators, dtype=float), np.asarray(denominators, dtype=float)
    if not len(top):
        raise NoEvidence
    value = float(top.sum() / base.sum())
    if np.ptp(top / base) == 0:  # every resample would be the same
        return Estimate(value, value, value)
    interval = bootstrap(
        (top, base),
        lambda top, base, axis: top.sum(axis) / base.sum(axis),
        paired=True,
        n_resamples=RESAMPLES,
        batch=max(1, BATCH_VALUES // len(top)),
        method="percentile",
        rng=np.random.default_rng(0),
    ).confidence_interval
    return Estimate(value, float(interval.low), float(interval.high))
