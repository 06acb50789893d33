"""From predictions to numbers, with no torch. `rebart.report` formats them."""
# ruff: noqa: F401

from rebart.analysis.breakdowns import as_frame, by_document, by_sentence, learning_curve, stack
from rebart.analysis.estimates import (
    chance_scores,
    constrained,
    estimate,
    in_common,
    paired_difference,
    paired_differences,
    scores,
)
from rebart.corpora.names import CATEGORIES, CORPORA, TITLES, title
from rebart.statistics import mean_interval
