"""Carrying out a probe: the projections of Figure 3, and their k-means clusters."""

import time
import warnings
from typing import Any

import torch
from datasets import Dataset

from rebart.data.corpora import documents, fingerprint
from rebart.data.documents import Puzzle, shuffle
from rebart.experiments.evaluation import sample_rows
from rebart.experiments.provenance import provenance
from rebart.experiments.records import (
    LAYOUTS_FILE,
    STORIES_FILE,
    Layout,
    ProbedStory,
    ProbeRecord,
    packed_lines,
)
from rebart.experiments.runs import Probe
from rebart.files import digest
from rebart.models.backbones import resolved_revision
from rebart.models.hardware import Hardware
from rebart.models.network import ReBart
from rebart.models.representations import sentence_vectors, text_loss
from rebart.models.schedule import chunks
from rebart.models.settings import Recipe
from rebart.progress import progress_bar

BATCH = 16
CLUSTERS = 5


def probe(run: Probe, split: Dataset, hardware: Hardware) -> tuple[ProbeRecord, dict[str, bytes]]:
    started, settings = time.monotonic(), run.settings
    recipe = Recipe(backbone=settings.backbone, revision=settings.revision)
    model = ReBart(recipe, hardware)
    puzzles = [shuffle(d) for d in documents(split, sample_rows(len(split), settings.documents))]
    vectors, stories = [], list[ProbedStory]()
    with progress_bar("encoding", len(puzzles), "doc") as bar:
        for batch in chunks(puzzles, BATCH):
            sources = [model.format.source(puzzle.sentences) for puzzle in batch]
            vectors.append(sentence_vectors(model, sources))
            for puzzle in batch:
                stories.append(_story(model, puzzle, len(stories) < settings.weighed))
            bar.update(len(batch))
    matrix = torch.cat(vectors).numpy()
    files = {
        STORIES_FILE: packed_lines(stories),
        LAYOUTS_FILE: packed_lines(_layout(matrix, seed) for seed in range(settings.seeds)),
    }
    record = ProbeRecord(
        name=run.name,
        corpus=run.corpus,
        toy=run.toy,
        settings=settings,
        backbone_revision=resolved_revision(recipe),
        fingerprint=fingerprint(split),
        seconds=round(time.monotonic() - started, 1),
        provenance=provenance(hardware.describe(), "umap-learn", "scikit-learn"),
        files={name: digest(content) for name, content in files.items()},
    )
    return record, files


def _story(model: ReBart, puzzle: Puzzle, weighed: bool) -> ProbedStory:
    source = model.format.source(puzzle.sentences)
    orders = {"true_loss": puzzle.gold, "copy_loss": range(source.sentences)} if weighed else {}
    losses = {name: round(text_loss(model, source, order), 2) for name, order in orders.items()}
    return ProbedStory(id=puzzle.id, gold=list(puzzle.gold), **losses)


def _layout(vectors: Any, seed: int) -> Layout:
    from sklearn.cluster import KMeans

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ImportWarning)  # of TensorFlow, which is not needed
        from umap.umap_ import UMAP

    umap = UMAP(random_state=seed, n_jobs=1, compatibility_layout=True)  # as in the paper's day
    points = umap.fit_transform(vectors).astype(float).round(2)
    clusters = KMeans(CLUSTERS, n_init=10, random_state=seed).fit_predict(points)
    x, y = points.T.tolist()
    return Layout(x=x, y=y, clusters=clusters.tolist())
