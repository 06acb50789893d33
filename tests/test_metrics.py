import json
from itertools import combinations, permutations
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, bootstrap

import rebart
from rebart.analysis.estimates import paired_difference
from rebart.experiments.records import Prediction
from rebart.metrics import repair, score_document
from rebart.statistics import Estimate, ratio_interval, score_interval

CASES_FILE = Path(__file__).parent / "data" / "authors_scorer.jsonl"
CASES = [json.loads(line) for line in CASES_FILE.read_text().splitlines()]


def cases(valid):
    return [pytest.param(case, id=case["name"]) for case in CASES if case["valid"] == valid]


def counted_tau(gold, predicted):
    pairs = list(combinations(predicted, 2))
    return np.mean([1 if gold.index(a) < gold.index(b) else -1 for a, b in pairs]) if pairs else 1


@pytest.mark.parametrize("case", cases(valid=True))
def test_valid_outputs_get_the_authors_values(case):
    scores = rebart.score([case["gold"]], [case["predicted"]])
    ours = {"acc": scores.acc_pooled, "pmr": scores.pmr, "tau": scores.tau}
    assert ours == pytest.approx(case["authors_scorer"], abs=1e-6)
    assert scores.invalid == 0


@pytest.mark.parametrize("case", cases(valid=False))
def test_invalid_outputs_are_counted_repaired_and_never_perfect(case):
    gold, predicted = case["gold"], case["predicted"]
    kept = sorted(set(predicted) & set(gold), key=predicted.index)
    repaired = kept + sorted(set(gold) - set(kept))
    scores = rebart.score([gold], [predicted])
    assert (scores.invalid, scores.pmr) == (1, 0)
    assert scores.acc == pytest.approx(np.mean(np.equal(gold, repaired)))
    assert scores.tau == pytest.approx(counted_tau(gold, repaired))


def test_a_repair_earns_only_chance_when_gold_is_never_shuffled():
    scores = rebart.score([range(5)] * 1000, [[]] * 1000)
    assert (scores.tau, scores.acc) == pytest.approx((0, 0.2), abs=0.04)
    assert rebart.score([range(5)], [[]]).tau < 1


def test_repair_by_hand():
    assert repair([3, 3, 7, -1, 0], 5) == [3, 0, 1, 2, 4]


@given(st.integers(1, 40).flatmap(lambda n: st.tuples(*[st.permutations(range(n))] * 2)))
def test_tau_agrees_with_a_count_of_pairs(pair):
    assert score_document(*pair).tau == pytest.approx(counted_tau(*pair))


def test_accuracy_is_averaged_and_pooled():
    scores = rebart.score([[0, 1], [0, 1, 2, 3]], [[0, 1], [0, 2, 3, 1]])
    assert (scores.documents, scores.acc, scores.acc_pooled, scores.pmr) == (2, 0.625, 0.5, 0.5)


def test_arrays_are_orders_too():
    assert rebart.score(np.array([[1, 0], [0, 1]]), np.array([[1, 0], [1, 0]])).pmr == 0.5


@pytest.mark.parametrize(
    ("gold", "predicted", "message"),
    [
        ([], [], "no document"),
        ([[0]], [], "1 gold orders and 0 predicted"),
        ([[1, 2]], [[1, 2]], "gold is no order"),
        ([[2, 0, 1], [1, 0]], [[3, 1, 2], [1, 2]], "count from 1"),
        ([[]], [[]], "gold is no order"),
        ([[0, 1]], [["0", "1"]], "whole numbers"),
        ([[0, 1]], [[False, True]], "whole numbers"),
        ([0, 1], [0, 1], "list of whole numbers"),
    ],
)
def test_bad_input_is_refused(gold, predicted, message):
    with pytest.raises(rebart.UserError, match=message):
        rebart.score(gold, predicted)


RIGHT, WRONG = score_document([0, 1], [0, 1]), score_document([0, 1], [1, 0])


def test_interval_of_a_share_is_near_the_binomial_one():
    found = score_interval([RIGHT] * 215 + [WRONG] * 162, "pmr")
    exact = binomtest(215, 377).proportion_ci(method="wilson")
    assert found.value == 215 / 377
    assert (found.low, found.high) == pytest.approx(exact, abs=0.006)


def as_predictions(scores):
    orders = ([0, 1] if score.perfect else [1, 0] for score in scores)
    return [Prediction(id=str(i), gold=[0, 1], predicted=order) for i, order in enumerate(orders)]


def test_pairing_shows_a_gain_that_separate_intervals_hide():
    better, worse = [RIGHT] * 110 + [WRONG] * 90, [RIGHT] * 100 + [WRONG] * 100
    assert score_interval(better, "pmr").low < score_interval(worse, "pmr").high
    gain = paired_difference(*map(as_predictions, (better, worse)), "pmr")
    assert gain.value == pytest.approx(0.05)
    assert gain.low > 0


def test_one_document_has_an_interval_of_no_width():
    assert score_interval([WRONG], "tau") == Estimate(-1, -1, -1)


@given(st.text("abc", min_size=5, max_size=5), st.permutations(range(5)), st.permutations(range(5)))
def test_given_the_sentences_an_order_is_scored_by_how_it_reads(sentences, gold, predicted):
    def text(order):
        return [sentences[place] for place in order]

    alike = [order for order in permutations(gold) if text(order) == text(predicted)]
    score = score_document(gold, predicted, sentences=list(sentences))
    assert score.tau == pytest.approx(max(counted_tau(gold, order) for order in alike))
    assert score.right == max(sum(np.equal(gold, order)) for order in alike)
    assert score.perfect == (tuple(gold) in alike)


def test_an_interval_is_scipys():
    top, base = np.random.default_rng(1).random((2, 300))
    expected = bootstrap(
        (top, base),
        lambda top, base, axis: top.sum(axis) / base.sum(axis),
        paired=True,
        n_resamples=2000,
        method="percentile",
        rng=np.random.default_rng(0),
    ).confidence_interval
    found = ratio_interval(top, base)
    assert (found.low, found.high) == pytest.approx(expected)


def test_an_intervals_ends_do_not_depend_on_the_last_bits_of_its_sums():
    taus = np.random.default_rng(0).integers(-5, 6, 400) / 5
    one, other = (ratio_interval(taus * scale, np.full(400, scale)) for scale in (1, 7))
    assert (one.low, one.high) == (other.low, other.high)
