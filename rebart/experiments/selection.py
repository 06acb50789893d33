"""Selecting the documents that a run trains on and is evaluated on."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from datasets import Dataset, DatasetDict

from rebart.corpora.names import CATEGORIES
from rebart.corpora.splits import as_split, documents
from rebart.documents import Document, arrange, permutation
from rebart.errors import UserError
from rebart.experiments.runs import Evaluation, Stage, Training
from rebart.files import digest
from rebart.ordering.queries import SUBSETS_ABOVE, UNITS_PER_PASS
from rebart.poster.fragments import cut, in_fragments

HELD_OUT_ARTICLES = 10  # one in so many
FRAGMENTS = (2, 3, 4, 5, 5, 5, 5, 5, 5, 5, 5, 6, 8, 10)  # mostly the poster's five
# To save tokens, most training fragments keep only their first and last 1 or 2 sentences.
FRAGMENT_ENDS = (1, 2, None)
SUBSET_SIZES, LONGEST_DIVIDED = (12, SUBSETS_ABOVE), 300  # in sentences
ROUGHNESS = (0.02, 0.2)  # a rough position's mean error, as a share of the document's length
Corpora = Mapping[str, DatasetDict]


def training_documents(run: Training, stage_number: int, corpora: Corpora) -> Dataset:
    *earlier, stage = run.stages[:stage_number]
    return mix(stage, earlier, corpora) if stage.draws else corpora[run.corpus]["train"]


def splits_read(run: Training, corpora: Corpora) -> list[tuple[str, str]]:
    """Each corpus and split that a run's documents come from."""
    read = {(corpus, "train") for corpus in run.trained_corpora}
    read |= {(each.corpus, each.split) for each in run.evaluations}
    read |= {(category, "test") for category in CATEGORIES if run.showcase}
    return sorted({(c, split if split in corpora[c] else "train") for c, split in read})


def split_of(corpora: Corpora, corpus: str, name: str) -> Dataset:
    """A corpus's split. Wikipedia has none for validation, so training articles are held out.

    They are chosen by their ids, so an article is held out of every category that has it.
    """
    if corpus in CATEGORIES and name in ("train", "validation"):
        whole = corpora[corpus]["train"]
        held = np.array([int(digest(page), 16) % HELD_OUT_ARTICLES == 0 for page in whole["id"]])
        return whole.select(np.flatnonzero(held == (name == "validation")))
    if name not in corpora[corpus]:
        raise UserError(f"{corpus}/{name}.jsonl.gz is needed: add that file to the data folder.")
    return corpora[corpus][name]


def mix(stage: Stage, earlier: Sequence[Stage], corpora: Corpora) -> Dataset:
    """A stage's draws. Each corpus continues where `earlier` stages stopped, and wraps around."""
    mixed = []
    for corpus, count in sorted(stage.draws.items()):
        split = split_of(corpora, corpus, "train")
        start = sum(other.draws.get(corpus, 0) for other in earlier)
        rows = permutation(len(split), "mixture", corpus)
        drawn = documents(split, (rows[i % len(rows)] for i in range(start, start + count)))
        rng = np.random.RandomState(int(digest([corpus, start]), 16) % 2**32)
        mixed += [_augment(document, corpus in CATEGORIES, stage, rng) for document in drawn]
    return as_split(mixed)


def evaluation_documents(evaluation: Evaluation, corpora: Corpora) -> Dataset:
    split = split_of(corpora, evaluation.corpus, evaluation.split)
    if evaluation.units is None and evaluation.decoding != "contrast":
        return split
    whole, units = documents(split), evaluation.units
    kept = list(in_fragments(whole, units, evaluation.unit_length) if units else whole)
    if evaluation.decoding == "contrast":  # it needs a wrong order, and a probability in one pass
        kept = [d for d in kept if len(set(d.sentences)) > 1 and len(d.sentences) <= UNITS_PER_PASS]
    if not kept:
        raise UserError(
            f"No document is long enough for the evaluation {evaluation.name}: lower its `units`."
        )
    return as_split(kept)


def _augment(
    document: Document, is_article: bool, stage: Stage, rng: np.random.RandomState
) -> Document:
    """The document, perhaps as a subset, as an excerpt, in fragments, or in lower case."""
    size = len(document.sentences)
    # Without subsets, no number is drawn for them: recorded stages must get the same documents.
    divided = stage.subsets and size > SUBSETS_ABOVE and rng.rand() < stage.subsets
    excerpted = rng.rand() < (stage.articles_excerpted if is_article else stage.excerpted)
    if divided:
        document = Document(document.id, tuple(arrange(document.sentences, _subset(size, rng))))
    elif is_article and not excerpted:
        count, ends = min(size, rng.choice(FRAGMENTS)), rng.randint(len(FRAGMENT_ENDS))
        document = cut(document, int(count), FRAGMENT_ENDS[ends]) or document
    elif size > 2 and (excerpted or size > UNITS_PER_PASS):
        length = rng.randint(2, min(size, UNITS_PER_PASS) + 1)
        start = 0 if rng.rand() < 0.5 else rng.randint(size - length + 1)
        document = Document(document.id, document.sentences[start : start + length])
    if rng.rand() < stage.lowered:
        return replace(document, sentences=tuple(map(str.lower, document.sentences)))
    return document


def _subset(size: int, rng: np.random.RandomState) -> list[int]:
    """Positions in a long document, as `ordering.long_documents` puts them together.

    Half of the time they are scattered, as in its rounds. Otherwise they are a window of a rough
    order, as in its sweeps: neighbours, with some strays.
    """
    length = min(size, rng.randint(SUBSETS_ABOVE, LONGEST_DIVIDED) + 1)
    start = 0 if rng.rand() < 0.5 else rng.randint(size - length + 1)
    errors = rng.laplace(scale=rng.uniform(*ROUGHNESS) * length, size=length)
    order = rng.permutation(length) if rng.rand() < 0.5 else np.argsort(np.arange(length) + errors)
    count = rng.randint(SUBSET_SIZES[0], SUBSET_SIZES[1] + 1)
    first = np.clip(rng.randint(length) - count // 2, 0, length - count)  # the ends get their share
    return sorted((start + order[first : first + count]).tolist())
