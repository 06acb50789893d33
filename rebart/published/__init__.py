"""The numbers that the paper and the poster print, with a note on each doubtful cell."""

from functools import cache
from pathlib import Path

import pandas as pd

from rebart.corpora.names import CATEGORIES, CORPORA, SPLITS
from rebart.metrics import METRICS

SIND_SIZES = 40_155, 4_990, 5_055  # its official split; Table 1 repeats the sizes of ROCStories
POSTER_MODELS = {
    "naive-bayes": "Naive Bayes",
    "clusters": "Unsupervised K-means",
    "centroids": "Supervised K-means",
    "transitions": "Logistic Regression",
}


class Published(float):
    """A published score, on our scale. Tables show it with the decimals that it has in print."""

    decimals = 2


class WholePercent(Published):
    decimals = 0


@cache
def published_table(name: str) -> pd.DataFrame:
    """`table1` to `table7`, `poster` or `claims`, as printed."""
    return pd.read_csv(Path(__file__).with_name(f"{name}.csv"))


def published_by_corpus(name: str) -> pd.DataFrame:
    """A table with a `dataset` column, indexed by our names for the corpora."""
    table = published_table(name)
    ours = {label: corpus for corpus, label in CORPORA.items()}
    return table.set_index(table["dataset"].map(ours).rename("corpus"))


def published_sizes(corpus: str) -> dict[str, int]:
    """The documents in each of the paper's splits: Table 1's, but for its misprint."""
    printed = published_by_corpus("table1").loc[corpus, ["train", "dev", "test"]]
    return dict(zip(SPLITS, map(int, SIND_SIZES if corpus == "sind" else printed), strict=True))


@cache
def published_documents_seen(corpus: str) -> int:
    """The documents that the paper trained on: Table 1's, times Table 2's epochs."""
    epochs = published_by_corpus("table2").loc[corpus, "epochs"]
    return published_sizes(corpus)["train"] * int(epochs)


def published_score(method: str, corpus: str, metric: str) -> float | None:
    """One cell of Table 3, or None where it is empty."""
    return published_value("table3", metric, method=method, dataset=CORPORA[corpus])


@cache
def published_value(name: str, metric: str, **labels: str) -> float | None:
    """One cell of Tables 3 to 7, on our scale, or None. Their accuracy is the pooled one."""
    table, wanted = (
        published_table(name),
        pd.Series({"metric": metric.removesuffix("_pooled")} | labels),
    )
    cells = table.loc[(table[wanted.index] == wanted).all(axis=1), "value"].dropna()
    return None if cells.empty else Published(cells.item() / (1 if metric == "tau" else 100))


def published_row(name: str, **labels: str) -> dict[str, float | None]:
    """A table's row: the three metrics from one of Tables 3 to 6, by that table's columns."""
    return {label: published_value(name, metric, **labels) for metric, label in METRICS.items()}


def published_poster() -> dict[tuple[str, str, str, str], float]:
    """The poster's table by our names of category, model, split and metric, on our scale."""
    ours = {theirs: name for name, theirs in (CATEGORIES | POSTER_MODELS).items()}
    ours |= {"acc": "acc_pooled", "tau_x100": "tau"}
    return {
        (ours[row.category], ours[row.model], row.split, ours[row.metric]): (
            Published if row.metric == "tau_x100" else WholePercent
        )(row.value / 100)
        for row in published_table("poster").itertuples()
    }


def published_scores(method: str, corpus: str) -> dict[str, float | None]:
    """A system's row of Table 3."""
    return published_row("table3", method=method, dataset=CORPORA[corpus])
