"""Tidy frames of scores: by document, by sentence, and for tables.

Invalid outputs are repaired first. Intervals resample whole documents, never sentences.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rebart.analysis.estimates import Predictions, in_common, score_predictions
from rebart.experiments.records import Prediction
from rebart.metrics import Order, repair
from rebart.statistics import Estimate, ratio_interval


def swaps(first: Order, second: Order) -> int:
    """The fewest swaps of any two items that turn one order into the other: n less the cycles."""
    following, cycles = dict(zip(first, second, strict=True)), 0
    while following:
        _, item = following.popitem()
        while item in following:
            item = following.pop(item)
        cycles += 1
    return len(first) - cycles


def by_document(predictions: Predictions) -> pd.DataFrame:
    """A row for each document. `swaps` is the paper's d, and `swaps_off` is the output's."""
    rows = [
        (
            i,
            n,
            swaps(range(n), p.gold),
            swaps(repair(p.predicted, n), p.gold),
            s.acc,
            s.perfect,
            s.tau,
        )
        for i, (p, s) in enumerate(zip(predictions, score_predictions(predictions), strict=True))
        for n in [len(p.gold)]
    ]
    types: dict[str, type] = dict.fromkeys(("document", "sentences", "swaps", "swaps_off"), int)
    types |= dict.fromkeys(("acc", "pmr", "tau"), float)
    frame = pd.DataFrame(rows, columns=list(types)).astype(types)
    return frame.assign(shuffling=frame["swaps"] / frame["sentences"])


def by_sentence(predictions: Sequence[Prediction]) -> pd.DataFrame:
    """A row for each sentence. `position` is i/n with i from 0, and `span` is i/(n − 1)."""
    rows = [
        (document, len(p.gold), i, place, float(place == written))
        for document, p in enumerate(predictions)
        for i, (place, written) in enumerate(
            zip(p.gold, repair(p.predicted, len(p.gold)), strict=True)
        )
    ]
    frame = pd.DataFrame(rows, columns=["document", "sentences", "i", "place", "acc"], dtype=float)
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


def learning_curve(checks: Mapping[int, Predictions]) -> pd.DataFrame:
    """`by_document` at each `percent` of a training, on the documents common to all `checks`."""
    return stack(
        by_document, dict(zip(checks, in_common(*checks.values()), strict=True)), "percent"
    )


def stack(
    breakdown: Callable[[Any], pd.DataFrame], groups: Mapping[Any, Any], *names: str
) -> pd.DataFrame:
    """A breakdown of each group, in one tidy frame. The groups' keys become the columns `names`."""
    if not groups:
        return breakdown({}).assign(**dict.fromkeys(names, 0))
    frames = {key: breakdown(group) for key, group in groups.items()}
    return pd.concat(frames, names=list(names)).reset_index(list(names)).reset_index(drop=True)


def as_frame(rows: Mapping[Any, Mapping[str, Any]], *names: str) -> pd.DataFrame:
    """A table of scores, whose keys become an index with these `names`. Cells keep their types."""
    keys = [key if isinstance(key, tuple) else (key,) for key in rows]
    index = pd.DataFrame(keys, columns=list(names)).set_index(list(names)).index
    return pd.DataFrame(list(rows.values()), index=index, dtype=object)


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
