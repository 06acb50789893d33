"""The documents that a mixture is trained on and examined with."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from datasets import Dataset, DatasetDict

from rebart.data.corpora import as_split, documents
from rebart.data.documents import Document, permutation
from rebart.data.fragments import cut
from rebart.data.names import CATEGORIES
from rebart.errors import UserError
from rebart.experiments.runs import Exam
from rebart.files import digest
from rebart.models.settings import ONE_PASS, Stage

HELD_OUT_ARTICLES = 10  # one in so many
FRAGMENTS = (2, 3, 4, 5, 5, 5, 5, 5, 5, 5, 5, 6, 8, 10)  # mostly the poster's five
# Whole fragments cost many tokens for each order learnt, so most are trained on by their ends.
FRAGMENT_ENDS = (1, 2, None)


def split_of(corpora: Mapping[str, DatasetDict], corpus: str, name: str) -> Dataset:
    """Wikipedia comes with no validation split, so it is taken from the training articles.

    It goes by their ids, so an article is held out of every category that has it.
    """
    if corpus in CATEGORIES and name in ("train", "validation"):
        whole = corpora[corpus]["train"]
        held = np.array([int(digest(page), 16) % HELD_OUT_ARTICLES == 0 for page in whole["id"]])
        return whole.select(np.flatnonzero(held == (name == "validation")))
    if name not in corpora[corpus]:
        raise UserError(f"{corpus}/{name}.jsonl.gz is needed: add that file to the data folder.")
    return corpora[corpus][name]


def mix(stage: Stage, earlier: Sequence[Stage], corpora: Mapping[str, DatasetDict]) -> Dataset:
    """Each corpus is read on from where the `earlier` stages left it, and round again."""
    mixed = []
    for corpus, count in sorted(stage.draws.items()):
        split = split_of(corpora, corpus, "train")
        start = sum(other.draws.get(corpus, 0) for other in earlier)
        rows = permutation(len(split), "mixture", corpus)
        drawn = documents(split, (rows[i % len(rows)] for i in range(start, start + count)))
        rng = np.random.RandomState(int(digest([corpus, start]), 16) % 2**32)
        mixed += [_varied(document, corpus in CATEGORIES, stage, rng) for document in drawn]
    return as_split(mixed)


def exam_documents(exam: Exam, corpora: Mapping[str, DatasetDict]) -> Dataset:
    split = split_of(corpora, exam.corpus, exam.split)
    if exam.units is None:
        return split
    kept = list(_in_fragments(split, exam.units, exam.unit_length))
    if not kept:
        raise UserError(f"No document is long enough for the exam {exam.name}: lower its `units`.")
    return as_split(kept)


def _in_fragments(split: Dataset, count: int, length: int | None) -> Iterator[Document]:
    for document in documents(split):
        if len(document.sentences) >= count * (length or 1):
            part = document.sentences[: length and count * length]
            yield from filter(None, [cut(Document(document.id, part), count)])


def _varied(
    document: Document, is_article: bool, stage: Stage, rng: np.random.RandomState
) -> Document:
    size = len(document.sentences)
    excerpted = rng.rand() < (stage.articles_excerpted if is_article else stage.excerpted)
    if is_article and not excerpted:
        count, ends = min(size, rng.choice(FRAGMENTS)), rng.randint(len(FRAGMENT_ENDS))
        document = cut(document, int(count), FRAGMENT_ENDS[ends]) or document
    elif size > 2 and (excerpted or size > ONE_PASS):
        length = rng.randint(2, min(size, ONE_PASS) + 1)
        start = 0 if rng.rand() < 0.5 else rng.randint(size - length + 1)
        document = Document(document.id, document.sentences[start : start + length])
    if rng.rand() < stage.lowered:
        return replace(document, sentences=tuple(map(str.lower, document.sentences)))
    return document
