"""Recording what the book shows of a model's insides: attention maps and projections."""

import time
import warnings
from collections.abc import Sequence
from typing import Any

import torch
from datasets import Dataset
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA

from rebart.corpora.built_in import SHOWN_STORY
from rebart.corpora.names import CATEGORIES
from rebart.corpora.splits import documents, fingerprint, sample_rows
from rebart.documents import Document, Puzzle, chunks, shuffle
from rebart.experiments.introspection import attention_norms, sentence_vectors, text_loss
from rebart.experiments.provenance import current_provenance
from rebart.experiments.records import (
    LAYOUTS_FILE,
    STORIES_FILE,
    AttentionMap,
    AttentionReport,
    Files,
    Point,
    ProbedStory,
    ProbeRecord,
    Provenance,
    Showcase,
    UmapLayout,
    checksums_of,
    packed_lines,
    projection_file,
)
from rebart.experiments.runs import Evaluation, Probe
from rebart.experiments.selection import Corpora, evaluation_documents
from rebart.files import digest
from rebart.method.backbones import resolved_revision
from rebart.method.decoding import constrained_decode
from rebart.method.formats import ADDED_TOKENS
from rebart.method.recipe import Recipe
from rebart.ordering.queries import Query
from rebart.ordering.search import Search
from rebart.progress import progress_bar
from rebart.runtime.batched_decoding import in_batches
from rebart.runtime.hardware import Hardware
from rebart.runtime.loading import load_model
from rebart.runtime.model import Model

PROBE_BATCH = 16
CLUSTERS = 5
SHOWN_FRAGMENTS = 5


def map_attention(
    model: Model, story: Sequence[str], provenance: Provenance
) -> tuple[AttentionReport, bytes]:
    """Figure 7: where a trained model looks as it orders one story."""
    form, puzzle = model.format, shuffle(Document("story", tuple(story)))
    source, size = form.source(puzzle.sentences), form.vocab_size
    order = in_batches(constrained_decode, model, [source])[0].order
    attention = AttentionMap(
        tokens=[
            ADDED_TOKENS[token - size] if token >= size else form.tokenizer.decode(token).strip()
            for token in source.input_ids
        ],
        gold=list(puzzle.gold),
        predicted=order,
        norms=attention_norms(model, source, order).double().round(decimals=3).tolist(),
    )
    content = packed_lines([attention])
    report = AttentionReport(story=tuple(story), provenance=provenance, checksum=digest(content))
    return report, content


def make_showcase(
    model: Model, articles: int, corpora: Corpora, provenance: Provenance
) -> tuple[Showcase, Files]:
    """A mixture's order for a built-in story, and its projection of each Wikipedia category."""
    distributed, files = model.hardware.distributed, {}
    for category in list(CATEGORIES)[distributed.rank :: distributed.size]:
        split = evaluation_documents(Evaluation(category, units=SHOWN_FRAGMENTS), corpora)
        files[projection_file(category)] = packed_lines(_project(model, split, articles))
    files = dict(sorted(item for part in distributed.gather(files) for item in part.items()))
    [result] = Search(model, "fast")([Query(SHOWN_STORY, {})])
    showcase = Showcase(
        articles=articles,
        story=SHOWN_STORY,
        order=result.order,
        probability=float(f"{result.probability:.6g}"),
        files=checksums_of(files),
        provenance=provenance,
    )
    return showcase, files


def probe_backbone(run: Probe, split: Dataset, hardware: Hardware) -> tuple[ProbeRecord, Files]:
    """Figure 3: UMAP projections of an untuned backbone's sentence vectors, and their clusters."""
    started, settings = time.monotonic(), run.settings
    recipe = Recipe(backbone=settings.backbone, revision=settings.revision)
    model = load_model(recipe, hardware)
    puzzles = [shuffle(d) for d in documents(split, sample_rows(len(split), settings.documents))]
    vectors, stories = [], list[ProbedStory]()
    with progress_bar("encoding", len(puzzles), "doc") as bar:
        for batch in chunks(puzzles, PROBE_BATCH):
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
        provenance=current_provenance(hardware.describe(), "umap-learn", "scikit-learn"),
        files=checksums_of(files),
    )
    return record, files


def _story(model: Model, puzzle: Puzzle, weighed: bool) -> ProbedStory:
    source = model.format.source(puzzle.sentences)
    orders = {"true_loss": puzzle.gold, "copy_loss": range(source.num_sentences)} if weighed else {}
    losses = {name: round(text_loss(model, source, order), 2) for name, order in orders.items()}
    return ProbedStory(id=puzzle.id, gold=list(puzzle.gold), **losses)


def _layout(vectors: Any, seed: int) -> UmapLayout:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ImportWarning)  # of TensorFlow, which is not needed
        from umap.umap_ import UMAP

    umap = UMAP(random_state=seed, n_jobs=1, compatibility_layout=True)  # as in the paper's day
    points = umap.fit_transform(vectors).astype(float).round(2)
    clusters = KMeans(CLUSTERS, n_init=10, random_state=seed).fit_predict(points)
    x, y = points.T.tolist()
    return UmapLayout(x=x, y=y, clusters=clusters.tolist())


def _project(model: Model, split: Dataset, articles: int) -> list[Point]:
    """The first two principal components of the encoder's vectors for shuffled fragments."""
    vectors, labels = [], []
    for puzzle in map(shuffle, documents(split, sample_rows(len(split), articles))):
        vectors += sentence_vectors(model, [model.format.source(puzzle.sentences)]).tolist()
        labels += [(puzzle.gold.index(i), len(f.split())) for i, f in enumerate(puzzle.sentences)]
    points = PCA(2, svd_solver="full").fit_transform(vectors).round(3).tolist()
    return [
        Point(x=x, y=y, position=position, words=words)
        for (x, y), (position, words) in zip(points, labels, strict=True)
    ]
