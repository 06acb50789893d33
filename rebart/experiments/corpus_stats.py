"""Counting a corpus's documents, sentences and words, for Table 1."""

import re
import time
from collections import Counter
from collections.abc import Iterator

from datasets import Dataset, DatasetDict

from rebart.corpora.splits import documents, fingerprint
from rebart.experiments.provenance import current_provenance
from rebart.experiments.records import (
    HEADERS_FILE,
    CorpusStatsRecord,
    Files,
    Headers,
    SplitStats,
    checksums_of,
    packed_lines,
)
from rebart.experiments.runs import CorpusStats

# Many of NSF's abstracts open with a header: an award's number, or the word "Abstract".
HEADER, HEADER_WORDS = re.compile(r"\d{7}|\babstract\b", re.IGNORECASE), 10


def count_corpus(run: CorpusStats, corpus: DatasetDict) -> tuple[CorpusStatsRecord, Files]:
    started = time.monotonic()
    splits = {name: _count(split) for name, split in corpus.items()}
    files = {HEADERS_FILE: packed_lines(_headers(corpus["test"]))} if run.corpus == "nsf" else {}
    record = CorpusStatsRecord(
        name=run.name,
        corpus=run.corpus,
        toy=run.toy,
        seconds=round(time.monotonic() - started, 1),
        provenance=current_provenance({}),
        splits=splits,
        files=checksums_of(files),
    )
    return record, files


def _headers(split: Dataset) -> Iterator[Headers]:
    for document in documents(split):
        openings = (" ".join(sentence.split()[:HEADER_WORDS]) for sentence in document.sentences)
        if positions := [i for i, opening in enumerate(openings) if HEADER.search(opening)]:
            yield Headers(id=document.id, positions=positions)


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
