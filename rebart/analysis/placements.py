"""Scoring the poster's models, which may label each fragment with a position on its own."""

from collections.abc import Sequence
from itertools import combinations

from rebart.analysis.intervals import Estimate, ratio
from rebart.analysis.metrics import Outcome, judge
from rebart.experiments.records import Placement


def judge_placement(placement: Placement, one_to_one: bool = False) -> Outcome:
    """Two fragments with the same label count as half an inversion, as a coin would order them."""
    if one_to_one or placement.labels is None:
        return judge(placement.gold, placement.predicted)
    given = _positions(placement)
    right = sum(label == position for position, label in enumerate(given))
    signs = [(a < b) - (a > b) for a, b in combinations(given, 2)]
    invalid = len(set(given)) < len(given)
    return Outcome(len(given), right, right == len(given), sum(signs) / len(signs), invalid)


def accuracy_after_the_first(placements: Sequence[Placement]) -> Estimate:
    """Of all the fragments but each article's true first one."""
    given = [_positions(placement) for placement in placements]
    right = [sum(label == i for i, label in enumerate(own) if i) for own in given]
    return ratio(right, [len(own) - 1 for own in given])


def chance_accuracy(outcomes: Sequence[Outcome]) -> float:
    """A guess puts one fragment of an article right on average, however many it has."""
    return len(outcomes) / sum(outcome.sentences for outcome in outcomes)


def share_in_order(tau: Estimate) -> Estimate:
    """The formula that the poster prints for τ: 1 - inversions / pairs."""
    return Estimate(*((1 + value) / 2 for value in (tau.value, tau.low, tau.high)))


def _positions(placement: Placement) -> list[int]:
    """The position given to each fragment, in their true order."""
    labels = placement.labels or [placement.predicted.index(p) for p in range(len(placement.gold))]
    return [labels[place] for place in placement.gold]
