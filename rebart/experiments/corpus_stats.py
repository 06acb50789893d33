"""Counting a corpus's documents, sentences and words, for Table 1."""

import time
from collections import Counter

from datasets import Dataset, DatasetDict

from rebart.corpora.splits import documents, fingerprint
from rebart.experiments.provenance import current_provenance
from rebart.experiments.records import CorpusStatsRecord, SplitStats
from rebart.experiments.runs import CorpusStats


def count_corpus(run: CorpusStats, corpus: DatasetDict) -> CorpusStatsRecord:
    started = time.monotonic()
    splits = {name: _count(split) for name, split in corpus.items()}
    return CorpusStatsRecord(
        name=run.name,
        corpus=run.corpus,
        toy=run.toy,
        seconds=round(time.monotonic() - started, 1),
        provenance=current_provenance({}),
        splits=splits,
    )


def _count(split: Dataset) -> SplitStats:
    sentences: Counter[int] = Counter()
    words: Counter[int] = Counter()
    for document in documents(split):
        sentences[len(document.sentences)] += 1
        words.update(len(sentence.split()) for sentence in document.sentences)
    return SplitStats(
        fingerprint=fingerprint(split),
        sentences_per_document=dict(sorted(sentences.items())),
        words_per_sentence=dict(sorted(words.items())),
    )
