"""Executing a `BaselineFit`: fitting the poster's four models on one corpus, and predicting."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from datasets import Dataset, DatasetDict
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

from rebart.corpora.splits import documents, fingerprint
from rebart.documents import Document, Puzzle, permutation, shuffle
from rebart.errors import UserError
from rebart.experiments.provenance import current_provenance
from rebart.experiments.records import (
    PROJECTION_FILE,
    BaselineRecord,
    Coverage,
    Files,
    Point,
    Prediction,
    checksums_of,
    packed_lines,
    predictions_file,
)
from rebart.experiments.runs import BaselineFit
from rebart.poster import baselines
from rebart.poster.baselines import Labels
from rebart.poster.fragments import cut
from rebart.poster.sequence_search import Matrix
from rebart.poster.vectors import Vectors
from rebart.progress import progress_bar

PROJECTED_FRAGMENTS = 1500
MOST_TRAINING_WORDS = 10_000_000  # the models hold their training split in memory


@dataclass(frozen=True)
class FragmentSet:
    """A split's shuffled fragments, a row each."""

    puzzles: list[Puzzle]
    fragments: list[str]
    sums: Matrix
    words: Labels
    too_short: int

    def by_document(self, rows: Matrix) -> Iterator[tuple[Puzzle, Matrix]]:
        edges = np.cumsum([len(puzzle.gold) for puzzle in self.puzzles])[:-1]
        return zip(self.puzzles, np.split(rows, edges), strict=True)

    def labels(self, classes: int) -> Labels:
        return np.concatenate([baselines.position_classes(p.gold, classes) for p in self.puzzles])

    def coverage(self, counts: Any = None) -> Coverage:
        return Coverage(
            documents=len(self.puzzles),
            too_short=self.too_short,
            fragments=len(self.fragments),
            without_vector=int((self.words == 0).sum()),
            without_ngram=None if counts is None else int((counts.sum(axis=1) == 0).sum()),
        )


def fit_baselines(
    run: BaselineFit, corpus: DatasetDict, vectors: Vectors
) -> tuple[BaselineRecord, Files]:
    started, settings = time.monotonic(), run.settings
    splits = {"train": _sample_words(corpus["train"], MOST_TRAINING_WORDS), "test": corpus["test"]}
    scored = ("train", "test") if run.in_fragments else ("test",)

    def fragment_sets(count: Callable[[Document], int]) -> dict[str, FragmentSet]:
        return {
            name: _fragment_set(run, name, split, count, vectors) for name, split in splits.items()
        }

    with progress_bar(run.name, 2, "approach") as bar:
        positional = fragment_sets(lambda _: settings.fragments)
        predictions, coverage = _predict_by_position(run, positional, scored)
        bar.update()
        length = settings.fragment_length
        transitional = (
            fragment_sets(lambda d: len(d.sentences) // length) if run.in_fragments else positional
        )
        predictions |= _predict_by_transition(run, transitional, scored)
        coverage |= {f"transitional.{name}": p.coverage() for name, p in transitional.items()}
        bar.update()

    files = {predictions_file(name): packed_lines(rows) for name, rows in predictions.items()}
    if run.in_fragments:
        files[PROJECTION_FILE] = packed_lines(_project(positional["train"], settings.fragments))
    record = BaselineRecord(
        name=run.name,
        corpus=run.corpus,
        toy=run.toy,
        settings=settings,
        seconds=round(time.monotonic() - started, 1),
        provenance=current_provenance({}, "scikit-learn", "scipy"),
        fingerprints={name: fingerprint(corpus[name]) for name in splits},
        vectors_fingerprint=vectors.fingerprint,
        vectors_shape=(len(vectors.words), vectors.values.shape[1]),
        coverage=coverage,
        files=checksums_of(files),
    )
    return record, files


def _sample_words(split: Dataset, most: int) -> Dataset:
    """A fixed random sample of the documents, with `most` words at most; all, if they fit."""
    words = np.array([sum(len(s.split()) for s in d.sentences) for d in documents(split)])
    rows = np.array(permutation(len(split), "sample"))
    return split.select(np.sort(rows[words[rows].cumsum() <= most]))


def _fragment_set(
    run: BaselineFit, name: str, split: Dataset, count: Callable[[Document], int], vectors: Vectors
) -> FragmentSet:
    kept = (cut(d, count(d)) if run.in_fragments else d for d in documents(split))
    puzzles = [shuffle(document) for document in kept if document]
    fragments = [fragment for puzzle in puzzles for fragment in puzzle.sentences]
    too_few_to_cluster = name == "train" and len(fragments) < run.settings.fragments
    if too_few_to_cluster or len(fragments) == len(puzzles):
        raise UserError(
            f"The documents of {run.corpus}/{name} are too short to order: "
            "lower `fragments` or `fragment_length`."
        )
    sums, words = baselines.vector_sums(fragments, vectors)
    return FragmentSet(puzzles, fragments, sums, words, too_short=len(split) - len(puzzles))


def _predict_by_position(
    run: BaselineFit, sets: dict[str, FragmentSet], scored: Iterable[str]
) -> tuple[dict[str, list[Prediction]], dict[str, Coverage]]:
    settings, train = run.settings, sets["train"]
    classes, labels = settings.fragments, train.labels(settings.fragments)
    counter = baselines.ngram_counter(settings.ngram_order)
    counts = {"train": counter.fit_transform(train.fragments)}
    counts["test"] = counter.transform(sets["test"].fragments)
    naive_bayes = baselines.fit_naive_bayes(counts["train"], labels, classes)
    clusters = baselines.fit_clusters(train.sums, classes, settings.seed)
    on_sums = {
        "clusters": clusters.matched(train.sums, labels),
        "centroids": baselines.fit_centroids(train.sums, labels, classes),
    }
    unit = baselines.fit_centroids(normalize(train.sums), labels, classes)
    predictions = {}
    for split in scored:
        split_set = sets[split]
        scores = {name: model(split_set.sums) for name, model in on_sums.items()}
        if run.in_fragments:
            scores["clusters-as-numbered"] = clusters(split_set.sums)
            scores["centroids-unit"] = unit(normalize(split_set.sums))
        for method, rows in {"naive-bayes": naive_bayes(counts[split]), **scores}.items():
            predictions[f"{method}.{split}"] = [
                Prediction(
                    id=puzzle.id,
                    gold=list(puzzle.gold),
                    predicted=baselines.assign(document_rows),
                    labels=document_rows.argmax(axis=1).tolist() if run.in_fragments else None,
                )
                for puzzle, document_rows in split_set.by_document(rows)
            ]
    return predictions, {f"positional.{name}": p.coverage(counts[name]) for name, p in sets.items()}


def _predict_by_transition(
    run: BaselineFit, sets: dict[str, FragmentSet], scored: Iterable[str]
) -> dict[str, list[Prediction]]:
    train = sets["train"]
    model = baselines.fit_transitions(
        [document_rows[list(p.gold)] for p, document_rows in train.by_document(train.sums)]
    )
    searches = {"transitions": model.likeliest}
    if run.in_fragments:
        searches["transitions-all-pairs"] = model.by_all_pairs
        searches["transitions-odds"] = model.by_adjacent_odds
    return {
        f"{method}.{split}": [
            Prediction(id=puzzle.id, gold=list(puzzle.gold), predicted=search(sums))
            for puzzle, sums in sets[split].by_document(sets[split].sums)
        ]
        for split in scored
        for method, search in searches.items()
    }


def _project(split_set: FragmentSet, classes: int) -> list[Point]:
    """The first two principal components of all the sums, for a sample of them."""
    points, labels = (
        PCA(2, svd_solver="full").fit_transform(split_set.sums),
        split_set.labels(classes),
    )
    return [
        Point(x=x, y=y, position=int(labels[row]), words=int(split_set.words[row]))
        for row in permutation(len(points), "projection")[:PROJECTED_FRAGMENTS]
        for x, y in [points[row].round(2).tolist()]
    ]
