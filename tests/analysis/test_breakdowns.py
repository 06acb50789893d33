from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import linregress

from rebart.analysis.breakdowns import (
    by_document,
    by_sentence,
    learning_curve,
    slope,
    swaps,
    tenths,
)
from rebart.analysis.estimates import in_common, paired_difference
from rebart.analysis.probes import purity
from rebart.experiments.records import Prediction


def predicted(gold, guess, name="a"):
    return Prediction(id=name, gold=gold, predicted=guess, shortened=False)


@given(st.permutations(range(5)), st.permutations(range(5)))
def test_swaps_are_the_fewest_that_a_search_finds(first, second):
    reached, count = {tuple(first)}, 0
    while tuple(second) not in reached:
        count += 1
        reached = {
            tuple({a: b, b: a}.get(item, item) for item in order)
            for order in reached
            for a, b in combinations(range(5), 2)
        }
    assert swaps(first, second) == count


def test_a_worked_example():
    found = [predicted([2, 0, 1, 3], [2, 1, 1])]  # repaired to 2 1 0 3
    [document] = by_document(found).to_dict("records")
    assert (document["shuffling"], document["swaps_off"], document["acc"]) == (0.5, 1, 0.5)
    sentences = by_sentence(found)
    assert list(sentences["acc"]) == [1, 0, 0, 1]
    assert list(sentences["displacement"]) == [0.5, 0.25, 0.25, 0]
    assert list(tenths(sentences["position"])) == [0, 0.3, 0.5, 0.8]


def test_a_learning_curve_keeps_to_the_documents_of_every_check():
    right, wrong = [0, 1], [1, 0]
    early = [predicted(right, wrong, "a"), predicted(right, right, "b")]
    late = [
        predicted(right, guess, n) for n, guess in zip("cba", (wrong, right, right), strict=True)
    ]
    found = learning_curve({10: early, 100: late}).groupby("percent")["pmr"].agg(["mean", "size"])
    assert found.reset_index().values.tolist() == [[10, 0.5, 2], [100, 1, 2]]


def test_a_slope_is_scipys_and_can_hold_a_confounder_fixed():
    rng = np.random.default_rng(0)
    group = rng.integers(0, 4, 200)
    x = group + rng.random(200)
    frame = pd.DataFrame({"document": range(200), "group": group, "x": x, "y": x - 3 * group})
    assert slope(frame, "x", "y").value == pytest.approx(linregress(x, frame["y"]).slope)
    assert slope(frame, "x", "y").high < 0
    assert slope(frame, "x", "y", within="group").value == pytest.approx(1)


def test_runs_are_compared_on_the_documents_that_both_have():
    first = [
        predicted([0, 1], [0, 1], "a"),
        predicted([0, 1], [1, 0], "b"),
        predicted([1, 0], [0, 1], "c"),
    ]
    second = [predicted([0, 1], [1, 0], "c"), predicted([0, 1], [1, 0], "a")]
    assert in_common(first, second) == [first[:1], second[1:]]
    assert paired_difference(first, second, "pmr").value == 1


def test_purity_is_a_mean_over_clusters():
    assert purity([0, 0, 0, 0, 1], list("aabca")) == (0.5 + 1) / 2
