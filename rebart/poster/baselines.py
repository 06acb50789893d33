"""The poster's four models.

Naive Bayes and the two K-means score each fragment for each of k positions. The logistic regression
scores pairs of fragments.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.special import log_expit
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from rebart.poster.sequence_search import Matrix, by_all_pairs, by_neighbours
from rebart.poster.vectors import Vectors

Labels = NDArray[np.int64]
WORD = r"\w+|[^\w\s]"


def ngram_counter(order: int) -> Any:
    return CountVectorizer(token_pattern=WORD, ngram_range=(1, order), dtype=np.float32)


def vector_sums(fragments: Sequence[str], vectors: Vectors) -> tuple[Matrix, Labels]:
    """Each fragment's sum of word vectors (zero if it has none), and the number of words summed."""
    counter = CountVectorizer(token_pattern=WORD, vocabulary=vectors.words)
    counts = counter.transform(fragments)
    return counts @ vectors.values, np.asarray(counts.sum(axis=1))[:, 0]


def position_classes(gold: Sequence[int], classes: int) -> Labels:
    """Each shuffled fragment's class: its position, or the nearest if there are not k of them."""
    return np.rint(np.linspace(0, classes - 1, len(gold))).astype(np.int64)[np.argsort(gold)]


def fit_naive_bayes(counts: Any, labels: Labels, classes: int) -> Callable[[Any], Matrix]:
    model = MultinomialNB(fit_prior=False).partial_fit(counts, labels, classes=range(classes))
    return model.predict_joint_log_proba  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Centres:
    """A centroid for each position. Called with vector sums, it scores them by nearness."""

    points: Matrix

    def __call__(self, sums: Matrix) -> Matrix:
        return -np.asarray(cdist(sums, self.points, "sqeuclidean"))

    def matched(self, sums: Matrix, labels: Labels) -> "Centres":
        """Renumbered, one to one, so that the most training fragments get their own position."""
        nearest = self(sums).argmax(axis=1)
        shared = confusion_matrix(labels, nearest, labels=range(len(self.points)))
        return Centres(self.points[linear_sum_assignment(shared, maximize=True)[1]])


def fit_clusters(sums: Matrix, classes: int, seed: int) -> Centres:
    return Centres(KMeans(classes, n_init=4, random_state=seed).fit(sums).cluster_centers_)


def fit_centroids(sums: Matrix, labels: Labels, classes: int) -> Centres:
    """A class with no fragment, as in a corpus of very short documents, gets the overall mean."""
    members = [sums[labels == label] for label in range(classes)]
    return Centres(np.stack([(own if len(own) else sums).mean(axis=0) for own in members]))


def assign(scores: Matrix) -> list[int]:
    """The best order under (fragment, class) scores. A position between two classes blends both."""
    size, classes = scores.shape
    distances = np.abs(np.linspace(0, classes - 1, size)[:, None] - np.arange(classes))
    _, order = linear_sum_assignment((1 - distances).clip(0) @ scores.T, maximize=True)
    return [int(place) for place in order]


@dataclass(frozen=True)
class Transitions:
    """A logistic regression on two concatenated sums: its log-odds are f(first) + g(second)."""

    first: Matrix
    second: Matrix
    bias: float

    def log_odds(self, sums: Matrix) -> Matrix:
        return np.add.outer(sums @ self.first, sums @ self.second) + self.bias

    def likeliest(self, sums: Matrix) -> list[int]:
        return by_neighbours(log_expit(self.log_odds(sums)))

    def by_all_pairs(self, sums: Matrix) -> list[int]:
        return by_all_pairs(self.log_odds(sums))

    def by_adjacent_odds(self, sums: Matrix) -> list[int]:
        """Summed over neighbours, log-odds depend on the two ends alone: the middle is left."""
        ends = -np.add.outer(sums @ self.second, sums @ self.first)
        np.fill_diagonal(ends, -np.inf)
        head, tail = divmod(int(ends.argmax()), len(sums))
        middle = (place for place in range(len(sums)) if place not in (head, tail))
        return list(dict.fromkeys([head, *middle, tail]))


def fit_transitions(ordered: Sequence[Matrix]) -> Transitions:
    """Each pair of neighbours is an example, and its reverse a counterexample."""
    earlier = np.concatenate([sums[:-1] for sums in ordered])
    later = np.concatenate([sums[1:] for sums in ordered])
    pairs = np.block([[earlier, later], [later, earlier]])
    scaler, regression = StandardScaler(), LogisticRegression(max_iter=2000)
    make_pipeline(scaler, regression).fit(pairs, np.repeat([1, 0], len(earlier)))
    weights = regression.coef_[0] / scaler.scale_
    first, second = np.split(weights, 2)
    return Transitions(first, second, float(regression.intercept_[0] - weights @ scaler.mean_))
