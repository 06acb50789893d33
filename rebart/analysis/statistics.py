"""Scores with 95% bootstrap intervals over documents, and differences between systems.

An interval shows how much a score depends on the documents tested, not on the training's seed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import factorial, hypot
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import bootstrap

from rebart.errors import UserError
from rebart.experiments.records import Prediction
from rebart.metrics import DocumentScore, Order, score_document, score_labels, terms

RESAMPLES = 2000
BATCH_VALUES = 2_000_000  # bounds the memory, whatever the number of documents
METRICS = {"acc_pooled": "Acc", "pmr": "PMR", "tau": "τ"}  # the paper's three, and their labels
Predictions = Sequence[Prediction]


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


def score_predictions(predictions: Predictions) -> list[DocumentScore]:
    """Each document's scores: of its `labels` if it has any, and otherwise of `predicted`."""
    return [_score(tuple(p.gold), tuple(p.predicted), tuple(p.labels or ())) for p in predictions]


@lru_cache(maxsize=2**16)  # a chapter scores each prediction many times
def _score(gold: Order, predicted: Order, labels: Order) -> DocumentScore:
    return score_labels(gold, labels) if labels else score_document(gold, predicted)


def constrained(predictions: Predictions) -> list[Prediction]:
    """The predictions, with the constrained decoding in place of the free one."""
    if any(p.constrained is None for p in predictions):
        raise UserError("Only a model that writes numbers has a constrained decoding.")
    return [p.model_copy(update={"predicted": p.constrained}) for p in predictions]


def estimate(predictions: Predictions, metric: str) -> Estimate:
    """One of `acc`, `acc_pooled`, `pmr`, `tau` and `invalid`."""
    return score_interval(score_predictions(predictions), metric)


def scores(predictions: Predictions) -> dict[str, int | Estimate]:
    """A table's row: the number of documents, and the paper's three metrics if there are any."""
    scored = score_predictions(predictions)
    metrics = {label: score_interval(scored, m) for m, label in METRICS.items() if scored}
    return {"Documents": len(scored), **metrics}


def in_common(*systems: Predictions) -> list[list[Prediction]]:
    """Each system's predictions for the documents that all of them have, in the same order."""
    keyed = [{(p.id, tuple(p.gold)): p for p in system} for system in systems]
    keys = [key for first in keyed[:1] for key in first if all(key in other for other in keyed)]
    return [[system[key] for key in keys] for system in keyed]


def paired_difference(first: Predictions, second: Predictions, metric: str) -> Estimate:
    """`first` minus `second`, on the documents that both have."""
    one, other = map(score_predictions, in_common(first, second))
    return difference_interval(one, other, metric)


def difference_interval(
    first: Sequence[DocumentScore], second: Sequence[DocumentScore], metric: str
) -> Estimate:
    """`first` minus `second`, for two systems' scores on the same documents, in the same order."""
    one, other = terms(first, metric), terms(second, metric)
    return ratio_interval(np.subtract(one[0], other[0], dtype=float), one[1])


def paired_differences(first: Predictions, second: Predictions) -> dict[str, Estimate]:
    """A table's row: `first` minus `second` in the paper's three metrics."""
    return {label: paired_difference(first, second, metric) for metric, label in METRICS.items()}


def unpaired_difference(first: Estimate, second: Estimate) -> Estimate:
    """`first` minus `second`, for estimates from different documents."""
    value = first.value - second.value
    down = hypot(first.value - first.low, second.high - second.value)
    up = hypot(first.high - first.value, second.value - second.low)
    return Estimate(value, value - down, value + up)


def chance_scores(predictions: Predictions) -> dict[str, float]:
    """A table's row: what random orders of these documents score on average."""
    sizes = [len(p.gold) for p in predictions]
    perfect = sum(1 / factorial(size) for size in sizes) / len(sizes)
    return {"Acc": len(sizes) / sum(sizes), "PMR": perfect, "τ": 0.0}


def score_interval(scored: Sequence[DocumentScore], metric: str) -> Estimate:
    return ratio_interval(*terms(scored, metric))


def mean_interval(values: ArrayLike) -> Estimate:
    """The mean of one value for each document."""
    return ratio_interval(values, np.ones(np.size(values)))


def ratio_interval(numerators: ArrayLike, denominators: ArrayLike) -> Estimate:
    """One sum over another, where each document adds a term to both."""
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
