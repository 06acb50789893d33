"""Scores by document and by sentence, for the paper's section 6.

Invalid outputs are repaired first. Intervals resample whole documents, never sentences.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from rebart.analysis.estimates import Predictions, in_common, score_predictions
from rebart.experiments.records import Prediction
from rebart.metrics import Order, repair
from rebart.statistics import Estimate, NoEvidence, ratio_interval


def swaps(first: Order, second: Order) -> int:
    """The fewest swaps of any two items that turn one order into the other: n less the cycles."""
    following, cycles = dict(zip(first, second, strict=True)), 0
    while following:
        _, item = following.popitem()
        while item in following:
            item = following.pop(item)
        cycles += 1
    return len(first) - cycles


def by_document(predictions: Sequence[Prediction]) -> pd.DataFrame:
    """A row for each document. `shuffling` is the paper's d/n; `swaps_off` is the output's d."""
    rows = []
    for document, (p, scored) in enumerate(
        zip(predictions, score_predictions(predictions), strict=True)
    ):
        n = len(p.gold)
        rows.append(
            {
                "document": document,
                "sentences": n,
                "shuffling": swaps(range(n), p.gold) / n,
                "swaps_off": swaps(repair(p.predicted, n), p.gold),
                "acc": scored.acc,
                "pmr": float(scored.perfect),
                "tau": scored.tau,
            }
        )
    if not rows:
        raise NoEvidence
    return pd.DataFrame(rows)


def by_sentence(predictions: Sequence[Prediction]) -> pd.DataFrame:
    """A row for each sentence. `position` is i/n with i from 0, and `span` is i/(n − 1)."""
    rows = [
        (document, len(p.gold), i, place, float(place == written))
        for document, p in enumerate(predictions)
        for i, (place, written) in enumerate(
            zip(p.gold, repair(p.predicted, len(p.gold)), strict=True)
        )
    ]
    if not rows:
        raise NoEvidence
    frame = pd.DataFrame(rows, columns=["document", "sentences", "i", "place", "acc"])
    i, n = frame["i"], frame["sentences"]
    return frame.assign(
        position=i / n,
        span=i / (n - 1).clip(lower=1),
        displacement=(i - frame["place"]).abs() / n,
        head=i == 0,
        middle=(i > 0) & (i < n - 1),
        tail=i == n - 1,
    )


def tenths(values: pd.Series) -> pd.Series:
    """Round to one decimal, with halves rounded up."""
    return np.floor(values * 10 + 0.5 + 1e-9) / 10


def mean(frame: pd.DataFrame, column: str) -> Estimate:
    """The mean of a column of `by_document` or `by_sentence`."""
    return _over_documents(frame, frame[column], pd.Series(1.0, frame.index))


def curve(frame: pd.DataFrame, bins: pd.Series, column: str) -> pd.DataFrame:
    """The mean of `column` in each bin: x, value, low, high, and its number of documents."""
    return pd.DataFrame(
        {"x": x, **vars(mean(rows, column)), "documents": rows["document"].nunique()}
        for x, rows in frame.groupby(bins)
    )


def learning_curve(checks: Mapping[int, Sequence[Prediction]], column: str) -> pd.DataFrame:
    """A score against the percentage of training, on the documents common to all `checks`."""
    return pd.DataFrame(
        {
            "x": percent,
            **vars(mean(by_document(predictions), column)),
            "documents": len(predictions),
        }
        for percent, predictions in zip(checks, in_common(*checks.values()), strict=True)
    )


def slope(frame: pd.DataFrame, x: str, y: str, within: str | None = None) -> Estimate:
    """The least-squares slope. With `within`, only rows that agree in that column are compared."""
    groups = frame[[x, y]].groupby(frame[within] if within else np.zeros(len(frame)))
    centred = frame[[x, y]] - groups.transform("mean")
    return _over_documents(frame, centred[x] * centred[y], centred[x] ** 2)


def part_difference(sentences: pd.DataFrame, first: str, second: str) -> Estimate:
    """Accuracy at the head, middle or tail, minus that at another, where all three exist."""
    long = sentences[sentences["sentences"] > 2]
    one, other = (long[long[part]].groupby("document")["acc"].mean() for part in (first, second))
    return mean((one - other).reset_index(), "acc")


def _over_documents(frame: pd.DataFrame, top: pd.Series, base: pd.Series) -> Estimate:
    sums = pd.DataFrame({"top": top, "base": base}).groupby(frame["document"]).sum()
    sums = sums[sums["base"] > 1e-12]
    return ratio_interval(sums["top"], sums["base"])


def assigned(predictions: Predictions) -> list[Prediction]:
    """The predictions without their labels, so that the one-to-one assignment is scored."""
    return [p.model_copy(update={"labels": None}) for p in predictions]


def accuracy_after_the_first(predictions: Predictions) -> Estimate:
    """The accuracy on all fragments but each article's true first one."""
    right = []
    for p in predictions:
        labels = p.labels or [p.predicted.index(place) for place in range(len(p.gold))]
        right.append(sum(labels[place] == i for i, place in enumerate(p.gold) if i))
    return ratio_interval(right, [len(p.gold) - 1 for p in predictions])
