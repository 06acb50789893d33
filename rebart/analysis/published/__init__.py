"""The numbers that the paper and the poster print, with a note on each doubtful cell."""

from pathlib import Path

import pandas as pd

from rebart.data.names import CATEGORIES, CORPORA

# The authors' scorer pools accuracy over sentences, and the paper prints it and PMR in percent.
_METRICS = {"acc": "acc_pooled", "pmr": "pmr", "tau": "tau"}
POSTER_MODELS = {
    "naive-bayes": "Naive Bayes",
    "clusters": "Unsupervised K-means",
    "centroids": "Supervised K-means",
    "transitions": "Logistic Regression",
}


def published(name: str) -> pd.DataFrame:
    """`table1` to `table7`, `poster` or `claims`, as printed."""
    return pd.read_csv(Path(__file__).with_name(f"{name}.csv"))


def published_by_corpus(name: str) -> pd.DataFrame:
    """A table with a `dataset` column, indexed by our names for the corpora."""
    table = published(name)
    ours = {label: corpus for corpus, label in CORPORA.items()}
    return table.set_index(table["dataset"].map(ours).rename("corpus"))


def published_scores() -> pd.DataFrame:
    """Table 3 with our metrics' names and scale: columns corpus, method, metric, value, status."""
    table = published_by_corpus("table3").reset_index()
    table["value"] = table["value"].where(table["metric"] == "tau", table["value"] / 100)
    table["metric"] = table["metric"].map(_METRICS)
    return table[["corpus", "method", "metric", "value", "status"]]


def published_score(method: str, corpus: str, metric: str) -> float | None:
    """One cell of Table 3, or None where it is empty."""
    value = published_scores().set_index(["method", "corpus", "metric"])["value"]
    cell = value[method, corpus, metric]
    return None if pd.isna(cell) else float(cell)


def published_value(name: str, metric: str, **labels: str) -> float | None:
    """One cell of Tables 4 to 7, on our scale, or None where there is none."""
    table = published(name).replace({"metric": _METRICS})
    wanted = pd.Series({"metric": metric, **labels})
    cells = table.loc[(table[wanted.index] == wanted).all(axis=1), "value"].dropna()
    return None if cells.empty else float(cells.item()) / (1 if metric == "tau" else 100)


def published_poster() -> dict[tuple[str, str, str, str], float]:
    """The poster's table by our names of category, model, split and metric, on our scale."""
    ours = {theirs: name for name, theirs in (CATEGORIES | POSTER_MODELS).items()}
    ours |= {"acc": "acc_pooled", "tau_x100": "tau"}
    return {
        (ours[row.category], ours[row.model], row.split, ours[row.metric]): row.value / 100
        for row in published("poster").itertuples()
    }
