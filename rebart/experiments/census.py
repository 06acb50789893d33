"""Carrying out a census: the lengths behind Table 1."""

import time
from collections import Counter

from datasets import Dataset, DatasetDict

from rebart.data.corpora import documents, fingerprint
from rebart.experiments.provenance import provenance
from rebart.experiments.records import CensusRecord, SplitCensus
from rebart.experiments.runs import Census


def take_census(run: Census, corpus: DatasetDict) -> CensusRecord:
    started = time.monotonic()
    splits = {name: _count(split) for name, split in corpus.items()}
    return CensusRecord(
        name=run.name,
        corpus=run.corpus,
        toy=run.toy,
        seconds=round(time.monotonic() - started, 1),
        provenance=provenance({}),
        splits=splits,
    )


def _count(split: Dataset) -> SplitCensus:
    sentences: Counter[int] = Counter()
    words: Counter[int] = Counter()
    for document in documents(split):
        sentences[len(document.sentences)] += 1
        words.update(len(sentence.split()) for sentence in document.sentences)
    return SplitCensus(
        fingerprint=fingerprint(split),
        sentences_per_document=dict(sorted(sentences.items())),
        words_per_sentence=dict(sorted(words.items())),
    )
