"""Scores of recorded predictions under free decoding, and paired differences between two runs."""

from collections.abc import Callable, Sequence

from rebart.analysis.intervals import Estimate, difference, estimate
from rebart.analysis.metrics import Outcome, judge
from rebart.analysis.verdicts import NoEvidence
from rebart.experiments.records import Prediction

Predictions = Sequence[Prediction]
# A run's name and an evaluation's give its predictions. It raises NoEvidence if there are none.
Find = Callable[[str, str], Predictions]


def outcomes(predictions: Predictions) -> list[Outcome]:
    return [judge(p.gold, p.predicted) for p in predictions]


def scored(predictions: Predictions, metric: str) -> Estimate:
    return estimate(outcomes(predictions), metric)


def in_common(*sides: Predictions) -> list[Predictions]:
    """Each side's predictions of the documents that all sides have, in one order."""
    keyed = [{(p.id, tuple(p.gold)): p for p in side} for side in sides]
    keys = [key for first in keyed[:1] for key in first if all(key in side for side in keyed)]
    return [[side[key] for key in keys] for side in keyed]


def lead(first: Predictions, second: Predictions, metric: str) -> Estimate:
    """`first` minus `second`, on the documents that both have."""
    one, other = in_common(first, second)
    if not one:
        raise NoEvidence
    return difference(outcomes(one), outcomes(other), metric)
