from itertools import combinations, pairwise, permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rebart.poster import sequence_search
from rebart.poster.baselines import Transitions
from rebart.poster.sequence_search import by_all_pairs, by_neighbours

SEEDS, FEW = st.integers(0, 10**6), st.integers(1, 6)


def adjacent(scores, order):
    return sum(scores[a, b] for a, b in pairwise(order))


def overall(scores, order):
    return sum(scores[a, b] for a, b in combinations(order, 2))


def is_best(order, worth, scores):
    everything = list(permutations(range(len(scores))))
    best = max(worth(scores, other) for other in everything)
    return tuple(order) in everything and worth(scores, order) == pytest.approx(best)


@given(SEEDS, FEW, st.booleans())
def test_the_search_is_exact_for_few_fragments(seed, size, with_ties):
    scores = np.random.RandomState(seed).randn(size, size).round(0 if with_ties else 9)
    assert is_best(by_neighbours(scores), adjacent, scores)


def test_it_is_still_exact_where_a_beam_would_not_be(monkeypatch):
    monkeypatch.setattr(sequence_search, "BEAM", 1)
    scores = np.random.RandomState(0).randn(8, 8)
    assert is_best(by_neighbours(scores), adjacent, scores)
    monkeypatch.setattr(sequence_search, "EXACT_UP_TO", 7)
    assert not is_best(by_neighbours(scores), adjacent, scores)


@given(SEEDS, FEW)
def test_the_other_searches_are_exact_for_a_linear_model(seed, size):
    rng = np.random.RandomState(seed)
    model, sums = Transitions(rng.randn(3), rng.randn(3), rng.randn()), rng.randn(size, 3)
    assert is_best(model.by_all_pairs(sums), overall, model.log_odds(sums))
    assert is_best(model.by_adjacent_odds(sums), adjacent, model.log_odds(sums))


@given(SEEDS, st.integers(11, 25))
def test_the_beam_gives_an_order_no_worse_than_sorting(seed, size):
    rng = np.random.RandomState(seed)
    rank = 3 * rng.randn(size)
    scores = -np.logaddexp(0, rank - rank[:, None]) + 0.1 * rng.randn(size, size)
    order = by_neighbours(scores)
    assert sorted(order) == list(range(size))
    assert adjacent(scores, order) >= adjacent(scores, by_all_pairs(scores)) - 1e-9


def test_the_beam_finds_the_links_of_a_planted_order_of_180():
    rng = np.random.RandomState(0)
    planted, scores = rng.permutation(180).tolist(), rng.rand(180, 180)
    scores[planted[:-1], planted[1:]] += 20
    links = set(pairwise(planted))
    assert len(links & set(pairwise(by_neighbours(scores)))) > 0.9 * len(links)
    assert len(links & set(pairwise(by_all_pairs(scores)))) < 10
