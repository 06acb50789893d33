"""Scoring a run's predictions, alone or against another's."""

from collections.abc import Sequence
from functools import lru_cache
from math import factorial

from rebart.errors import UserError
from rebart.experiments.records import Prediction
from rebart.metrics import METRICS, DocumentScore, Order, score_document, score_labels
from rebart.statistics import Estimate, difference_interval, score_interval

Predictions = Sequence[Prediction]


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


def paired_differences(first: Predictions, second: Predictions) -> dict[str, Estimate]:
    """A table's row: `first` minus `second` in the paper's three metrics."""
    return {label: paired_difference(first, second, metric) for metric, label in METRICS.items()}


def chance_scores(predictions: Predictions) -> dict[str, float]:
    """A table's row: what random orders of these documents score on average."""
    sizes = [len(p.gold) for p in predictions]
    perfect = sum(1 / factorial(size) for size in sizes) / len(sizes)
    return {"Acc (pooled)": len(sizes) / sum(sizes), "PMR": perfect, "τ": 0.0}
