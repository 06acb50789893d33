"""A corpus's row of Table 1, from its recorded histograms."""

from collections import Counter
from collections.abc import Mapping

from rebart.corpora.names import SPLITS
from rebart.experiments.records import CorpusStatsRecord


def sentence_counts(stats: CorpusStatsRecord) -> Counter[int]:
    """How many documents there are of each length, over the three splits."""
    return sum((Counter(stats.splits[s].sentences_per_document) for s in SPLITS), Counter())


def table1_row(stats: CorpusStatsRecord) -> dict[str, float]:
    """The keys are the columns of the published table."""
    sentences = sentence_counts(stats)
    words: Counter[int] = sum(
        (Counter(stats.splits[s].words_per_sentence) for s in SPLITS), Counter()
    )
    train, dev, test = (stats.splits[split].documents for split in SPLITS)
    return {
        "train": train,
        "dev": dev,
        "test": test,
        "sentences_max": max(sentences),
        "sentences_avg": _mean(sentences),
        "tokens_per_sentence_max": max(words),
        "tokens_per_sentence_avg": _mean(words),
    }


def _mean(histogram: Mapping[int, int]) -> float:
    return sum(length * count for length, count in histogram.items()) / sum(histogram.values())
