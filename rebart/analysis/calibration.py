"""Making a confidence of 0.8 mean that eight orders in ten are exactly right, and checking it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from rebart.analysis.intervals import share
from rebart.experiments.records import Prediction
from rebart.models.cards import Calibration, clues

BINS = 10
FOLDS = 5


def fit_calibration(predictions: Sequence[Prediction]) -> Calibration | None:
    """None if the orders are all right or all wrong, which teaches nothing."""
    right = _right(predictions)
    if len(set(right)) < 2:
        return None
    features = [clues(p.confidence or 0, len(p.gold)) for p in predictions]
    fitted = LogisticRegression().fit(features, right)
    first, second = fitted.coef_[0].round(4).tolist()
    return Calibration(intercept=round(fitted.intercept_[0], 4), slopes=(first, second))


def confidences(predictions: Sequence[Prediction], calibration: Calibration | None) -> list[float]:
    raw = [(p.confidence or 0, len(p.gold)) for p in predictions]
    return [calibration(*each) if calibration else each[0] for each in raw]


def cross_validated(predictions: Sequence[Prediction]) -> list[float]:
    """Each document's confidence under a calibration that was fitted without it."""
    found = [0.0] * len(predictions)
    for fold in range(FOLDS):
        others = [p for i, p in enumerate(predictions) if i % FOLDS != fold]
        found[fold::FOLDS] = confidences(predictions[fold::FOLDS], fit_calibration(others))
    return found


def calibration_error(predictions: Sequence[Prediction], given: Sequence[float]) -> float:
    """The mean gap between confidence and the share that is right, over bins of equal width."""
    gaps = np.bincount(_bins(given), np.subtract(given, _right(predictions)))
    return float(np.abs(gaps).sum() / len(given))


def reliability(predictions: Sequence[Prediction], given: Sequence[float]) -> pd.DataFrame:
    """A curve: each bin's mean confidence in percent, and the share of its orders that is right."""
    frame = pd.DataFrame({"given": given, "right": _right(predictions)})
    return pd.DataFrame(
        {"x": 100 * part["given"].mean(), "documents": len(part)} | vars(share(part["right"]))
        for _, part in frame.groupby(np.array(_bins(given)))
    )


def _right(predictions: Sequence[Prediction]) -> list[int]:
    return [int(p.predicted == p.gold) for p in predictions]


def _bins(given: Sequence[float]) -> list[int]:
    return [min(int(value * BINS), BINS - 1) for value in given]
