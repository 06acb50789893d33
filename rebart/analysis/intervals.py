"""95% bootstrap intervals over documents.

They show how much a score depends on the documents tested, not on the seed of the training.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import bootstrap

from rebart.analysis.metrics import Outcome, terms

RESAMPLES = 2000
BATCH_VALUES = 2_000_000  # bounds the memory, whatever the number of documents


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float

    def minus(self, constant: float) -> "Estimate":
        return Estimate(self.value - constant, self.low - constant, self.high - constant)

    def against(self, reference: float) -> Literal["above", "below", "not distinguishable from"]:
        """Where the whole interval lies."""
        if self.low > reference:
            return "above"
        return "below" if self.high < reference else "not distinguishable from"


def estimate(outcomes: Sequence[Outcome], metric: str) -> Estimate:
    return ratio(*terms(outcomes, metric))


def difference(first: Sequence[Outcome], second: Sequence[Outcome], metric: str) -> Estimate:
    """`first` minus `second`, paired: both must be of the same documents, in the same order."""
    if [o.sentences for o in first] != [o.sentences for o in second]:
        raise ValueError("A paired difference needs the same documents on both sides.")
    top, base = np.array(terms(first, metric), dtype=float)
    return ratio(top - np.array(terms(second, metric)[0], dtype=float), base)


def share(values: ArrayLike) -> Estimate:
    """The mean of one value a document."""
    return ratio(values, np.ones(np.size(values)))


def ratio(numerators: ArrayLike, denominators: ArrayLike) -> Estimate:
    """One sum over another, where each document adds a term to both."""
    top, base = np.asarray(numerators, dtype=float), np.asarray(denominators, dtype=float)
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
