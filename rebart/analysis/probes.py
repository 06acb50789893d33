"""Measures of a model's insides: the projections of Figure 3, and the attention of Figure 7."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import stats
from sklearn.neighbors import NearestNeighbors

from rebart.experiments.records import AttentionMap, ProbedStory, UmapLayout
from rebart.method.formats import ADDED_TOKENS
from rebart.statistics import Estimate, mean_interval

NEIGHBOURS = 10


@dataclass(frozen=True)
class Probed:
    """A probe's stories, and a projection of their sentences for each seed."""

    stories: Sequence[ProbedStory]
    layouts: Sequence[UmapLayout]

    @property
    def places(self) -> list[int]:
        """Each sentence's place in its shuffled input."""
        return [place for story in self.stories for place in range(len(story.gold))]

    @property
    def positions(self) -> list[int]:
        """Each sentence's position in its true text."""
        return [s.gold.index(place) for s in self.stories for place in range(len(s.gold))]


def purity(clusters: ArrayLike, labels: ArrayLike) -> float:
    """The mean, over clusters, of the share that a cluster's commonest label has in it."""
    counts = pd.crosstab(np.asarray(clusters), np.asarray(labels))
    return float((counts.max(axis=1) / counts.sum(axis=1)).mean())


def purity_over_seeds(probed: Probed, labels: ArrayLike) -> Estimate:
    """The mean, with Student's interval over the seeds of UMAP and k-means."""
    purities = [purity(layout.clusters, labels) for layout in probed.layouts]
    value, margin = np.mean(purities), stats.t.ppf(0.975, len(purities) - 1) * stats.sem(purities)
    return Estimate(float(value), float(value - margin), float(value + margin))


def place_cluster(probed: Probed, place: int) -> Estimate:
    """For the sentences at one place of their input, the fraction of neighbours at it too."""
    layout, there = probed.layouts[0], np.array(probed.places) == place
    search = NearestNeighbors(n_neighbors=NEIGHBOURS).fit(np.column_stack([layout.x, layout.y]))
    return mean_interval(there[search.kneighbors(return_distance=False)[there]].mean(axis=1))


def prefers_the_truth(probed: Probed) -> list[bool]:
    """For each shuffled story with stored losses: is the true order likelier than the input's?"""
    return [
        story.true_loss < story.copy_loss
        for story in probed.stories
        if story.true_loss is not None
        and story.copy_loss is not None
        and story.gold != sorted(story.gold)
    ]


def attention_shares(attention: AttentionMap, tokens: ArrayLike) -> NDArray[np.float64]:
    """The fraction of attention norm that falls on the mask `tokens`: (layer, head)."""
    norms = np.array(attention.norms)
    on_them = (norms * np.asarray(tokens)).sum(axis=(2, 3))
    return np.asarray(on_them / norms.sum(axis=(2, 3)).clip(min=1e-9))


def token_kinds(attention: AttentionMap) -> dict[str, NDArray[np.bool_]]:
    """A mask of the input for each kind of token. `[shuffled]` and `[orig]` count as markers."""
    markers = np.isin(attention.tokens, ADDED_TOKENS)
    frame = np.isin(attention.tokens, ("<s>", "</s>"))
    text, near = ~markers & ~frame, np.convolve(markers, [1, 1, 1], "same") > 0
    return {"markers": markers, "neighbours": text & near, "other": text & ~near, "frame": frame}


def sentence_being_named(attention: AttentionMap) -> NDArray[np.bool_]:
    """A mask (step, token) of the marker and the sentence that each step predicts."""
    place = np.cumsum(np.isin(attention.tokens, ADDED_TOKENS)) - 2  # [shuffled] comes first
    return np.asarray(place == np.array(attention.predicted)[:, None])
