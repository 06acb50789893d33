"""From predictions to numbers, with no torch. `rebart.report` formats them."""
# ruff: noqa: F401

from rebart.analysis.breakdowns import (
    accuracy_after_the_first,
    assigned,
    by_document,
    by_sentence,
    curve,
    learning_curve,
    mean,
    slope,
    tenths,
)
from rebart.analysis.calibration import (
    calibration_error,
    calibration_set,
    confidences,
    cross_validated,
    fit_calibrations,
    reliability,
)
from rebart.analysis.claims import poster, systems, transfer, trends
from rebart.analysis.claims.verdicts import qualify, with_holm
from rebart.analysis.estimates import (
    chance_scores,
    constrained,
    estimate,
    in_common,
    paired_difference,
    paired_differences,
    scores,
)
from rebart.analysis.probes import (
    attention_shares,
    place_cluster,
    prefers_the_truth,
    purity_over_seeds,
    sentence_being_named,
    token_kinds,
)
from rebart.analysis.sizes import sentence_counts, table1_row
from rebart.analysis.text_scoring import MATCHINGS, capped, matched, scores_under
from rebart.corpora.names import CATEGORIES, CORPORA, TITLES, title
from rebart.experiments.plan import ZERO_SHOT_CORPORA
from rebart.experiments.records import OUTPUT_CAPS
from rebart.metrics import METRICS, repair, score_document
from rebart.published import (
    POSTER_MODELS,
    published_by_corpus,
    published_documents_seen,
    published_poster,
    published_row,
    published_score,
    published_table,
    published_value,
)
from rebart.statistics import Estimate, mean_interval
