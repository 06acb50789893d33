import math

import numpy as np
import pytest

from rebart.analysis.calibration import (
    calibration_error,
    confidences,
    cross_validated,
    fit_calibration,
)
from rebart.experiments.records import Prediction


def predictions(probabilities, rights):
    return [
        Prediction(
            id="", gold=[0, 1], predicted=[0, 1] if right else [1, 0], confidence=p, shortened=False
        )
        for p, right in zip(probabilities, rights, strict=True)
    ]


def test_the_calibration_error_weighs_each_bins_gap_by_its_documents():
    given = [0.95, 0.95, 0.95, 0.2]
    expected = 3 / 4 * abs(0.95 - 2 / 3) + 1 / 4 * abs(0.2 - 1)
    assert calibration_error(predictions(given, [1, 1, 0, 1]), given) == pytest.approx(expected)


def test_calibration_undoes_a_known_overconfidence():
    rng = np.random.RandomState(0)
    log_odds = rng.normal(0, 1.5, 4000).tolist()
    rights = [rng.rand() < 1 / (1 + math.exp(-z)) for z in log_odds]
    boasting = predictions([1 / (1 + math.exp(-3 * z)) for z in log_odds], rights)
    assert fit_calibration(boasting).slopes[0] == pytest.approx(1 / 3, abs=0.03)
    assert calibration_error(boasting, confidences(boasting, None)) > 0.1
    assert calibration_error(boasting, cross_validated(boasting)) < 0.03
    assert fit_calibration(predictions([0.5, 0.9], [1, 1])) is None
