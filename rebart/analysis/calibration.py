"""Making a confidence of 0.8 mean that eight orders in ten are exactly right, and checking it."""

from collections.abc import Sequence
from typing import get_args

import numpy as np
from sklearn.linear_model import LogisticRegression

from rebart.corpora.names import GALLERY
from rebart.experiments.records import Prediction, TrainingRecord
from rebart.experiments.store import Store
from rebart.ordering.folders import Calibration, calibration_features
from rebart.ordering.queries import SUBSETS_ABOVE, Quality

BINS = 10
FOLDS = 5


def calibration_set(
    record: TrainingRecord, store: Store, split: str, decoding: str
) -> list[Prediction]:
    """A mixture's last predictions on a split of any corpus, for documents that took one pass."""
    tests = (report.settings for report in record.select(split=split, decoding=decoding))
    names = (test.name for test in tests if test.corpus != GALLERY)
    predictions = (p for name in names for p in store.predictions(record.name, name))
    return [p for p in predictions if 1 < len(p.gold) <= SUBSETS_ABOVE]


def fit_calibrations(record: TrainingRecord, store: Store) -> dict[str, Calibration]:
    """A calibration for each quality that users can ask for, if it was tried on validation."""
    sets = {q: calibration_set(record, store, "validation", q) for q in get_args(Quality)}
    return {q: fit for q, predictions in sets.items() if (fit := fit_calibration(predictions))}


def fit_calibration(predictions: Sequence[Prediction]) -> Calibration | None:
    """A logistic fit of whether an order is right, or None if all are right or all are wrong."""
    right = _right(predictions)
    if len(set(right)) < 2:
        return None
    features = [calibration_features(p.confidence or 0, len(p.gold)) for p in predictions]
    fitted = LogisticRegression().fit(features, right)
    first, second = fitted.coef_[0].round(4).tolist()
    return Calibration(intercept=round(fitted.intercept_[0], 4), slopes=(first, second))


def confidences(predictions: Sequence[Prediction], calibration: Calibration | None) -> list[float]:
    raw = [(p.confidence or 0, len(p.gold)) for p in predictions]
    return [calibration(*pair) if calibration else pair[0] for pair in raw]


def cross_validated(predictions: Sequence[Prediction]) -> list[float]:
    """Each document's confidence under a calibration that was fitted without it."""
    calibrated = [0.0] * len(predictions)
    for fold in range(FOLDS):
        others = [p for i, p in enumerate(predictions) if i % FOLDS != fold]
        calibrated[fold::FOLDS] = confidences(predictions[fold::FOLDS], fit_calibration(others))
    return calibrated


def calibration_error(predictions: Sequence[Prediction], confidence: Sequence[float]) -> float:
    """The mean gap between confidence and the share that is right, over bins of equal width."""
    gaps = np.bincount(_bins(confidence), np.subtract(confidence, _right(predictions)))
    return float(np.abs(gaps).sum() / len(confidence))


def _right(predictions: Sequence[Prediction]) -> list[int]:
    return [int(p.predicted == p.gold) for p in predictions]


def _bins(confidence: Sequence[float]) -> list[int]:
    return [min(int(value * BINS), BINS - 1) for value in confidence]
