"""Predicting a split, in parts that are saved one by one so that a stopped evaluation resumes."""

import time
from collections.abc import Callable
from itertools import chain, count
from operator import gt
from pathlib import Path
from typing import Any

from datasets import Dataset
from pydantic import BaseModel

from rebart.corpora.built_in import REPEATING_STORY
from rebart.corpora.splits import documents, fingerprint, sample_rows
from rebart.documents import Document, Puzzle, arrange, chunks, permutation, shuffle
from rebart.experiments.records import (
    OUTPUT_CAPS,
    BanExample,
    CappedText,
    EvaluationReport,
    Prediction,
    Provenance,
    packed_lines,
)
from rebart.experiments.runs import Evaluation
from rebart.experiments.store import read_cached
from rebart.files import digest, write_atomically
from rebart.method.alignment import align, count_new_words
from rebart.method.formats import Format, Source
from rebart.ordering.queries import SUBSETS_ABOVE, Query
from rebart.ordering.search import Search
from rebart.progress import progress_bar, say
from rebart.runtime.batched_decoding import generate, predict
from rebart.runtime.distributed import Distributed
from rebart.runtime.model import Model

# Documents in a part: enough to fill batches, and few enough for processes to share a sample.
PART_SIZE, SEARCH_PART_SIZE, MANY_PASS_PART_SIZE = 256, 64, 8


class _Part(BaseModel):
    predictions: list[Prediction]
    source_tokens: int
    seconds: float
    provenance: Provenance


def evaluate(
    get_model: Callable[[], Model],
    evaluation: Evaluation,
    split: Dataset,
    cache: Path,
    provenance: Provenance,
    distributed: Distributed,
) -> tuple[EvaluationReport, bytes]:
    """The report and the file of predictions. The model is only loaded if a part is left to do."""
    name, split_fingerprint, size = evaluation.name, fingerprint(split), _part_size(evaluation)
    folder = cache / f"{name}-{digest([evaluation.sample, split_fingerprint, size])}"
    rows = sample_rows(len(split), evaluation.sample)
    part_rows = {folder / f"{i}.json": part for i, part in enumerate(chunks(rows, size))}
    left = distributed.broadcast([path for path in part_rows if not read_cached(path, _Part)])
    done = len(rows) - sum(len(part_rows[path]) for path in left)
    if left and done:
        say(f"Resuming {name} after {done} of {len(rows)} documents.")
    with progress_bar(f"predicting {name}", len(rows), "doc", done, hidden=not left) as bar:
        for paths in chunks(left, distributed.size):  # one for each process
            if distributed.rank < len(paths):
                path, model, started = paths[distributed.rank], get_model(), time.monotonic()
                puzzles = [shuffle(document) for document in documents(split, part_rows[path])]
                predictions, tokens = _predict(model, puzzles, evaluation)
                part = _Part(
                    predictions=predictions,
                    source_tokens=tokens,
                    seconds=time.monotonic() - started,
                    provenance=provenance,
                )
                write_atomically(path, part.model_dump_json().encode())
            bar.update(sum(len(part_rows[path]) for path in paths))
    distributed.barrier()

    parts = [_Part.model_validate_json(path.read_bytes()) for path in part_rows]
    content = packed_lines(prediction for part in parts for prediction in part.predictions)
    ban = evaluation.no_repeat_ngram_size
    report = EvaluationReport(
        settings=evaluation,
        fingerprint=split_fingerprint,
        documents=len(rows),
        source_tokens=sum(part.source_tokens for part in parts),
        seconds=round(sum(part.seconds for part in parts), 1),
        provenances=list({repr(part.provenance): part.provenance for part in parts}.values()),
        checksum=digest(content),
        example=_ban_example(get_model(), ban) if ban else None,
    )
    return report, content


def _ban_example(model: Model, n: int) -> BanExample:
    source = model.format.source(shuffle(Document("story", REPEATING_STORY)).sentences)
    outputs = generate(model, [source]) + generate(model, [source], n)
    free, banned = (model.format.tokenizer.decode(tokens).strip() for tokens in outputs)
    return BanExample(story=REPEATING_STORY, without_ban=free, with_ban=banned)


def _repeats_ngram(ids: list[int], n: int) -> bool:
    ngrams = [tuple(ids[start : start + n]) for start in range(len(ids) - n + 1)]
    return len(set(ngrams)) < len(ngrams)


def _part_size(evaluation: Evaluation) -> int:
    if evaluation.decoding is None:
        return PART_SIZE
    return SEARCH_PART_SIZE if (evaluation.units or 0) <= SUBSETS_ABOVE else MANY_PASS_PART_SIZE


def _predict(
    model: Model, puzzles: list[Puzzle], evaluation: Evaluation
) -> tuple[list[Prediction], int]:
    """The predictions, and the number of source tokens that they took."""
    if evaluation.decoding == "contrast":
        return _contrast(model, puzzles)
    if evaluation.decoding:
        orders = Search(model, evaluation.decoding)([Query(p.sentences, {}) for p in puzzles])
        return [
            Prediction(
                id=puzzle.id,
                gold=list(puzzle.gold),
                predicted=found.order,
                confidence=float(f"{found.probability:.6g}"),
                shortened=any(source.truncated for source in found.sources),
            )
            for puzzle, found in zip(puzzles, orders, strict=True)
        ], sum(len(source) for found in orders for source in found.sources)
    sources = [model.format.source(puzzle.sentences) for puzzle in puzzles]
    ban = evaluation.no_repeat_ngram_size
    if model.recipe.output == "text":
        written = zip(sources, generate(model, sources, ban), strict=True)
        outputs = [read_text(model.format, source, tokens) for source, tokens in written]
    else:
        outputs = [
            {"predicted": free, "constrained": o.order, "confidence": round(o.probability, 4)}
            for free, o in predict(model, sources, ban)
        ]
    return [
        Prediction(
            id=puzzle.id,
            gold=list(puzzle.gold),
            shortened=source.truncated,
            blocked=_repeats_ngram(model.format.target(source, puzzle.gold), ban) if ban else None,
            **output,
        )
        for puzzle, source, output in zip(puzzles, sources, outputs, strict=True)
    ], sum(len(source) for source in sources)


def read_text(form: Format, source: Source, tokens: list[int]) -> dict[str, Any]:
    """What a record keeps of a generated text, which is none of its words.

    A greedy output under a cap is the start of the whole one, so the caps need no further decoding.
    """

    def read(length: int) -> CappedText:
        places, copies, verbatim = align(tokens[:length], source.sentence_ids, form.ends_sentence)
        return CappedText(predicted=places, copies=copies, verbatim=verbatim)

    given = form.tokenizer.decode(list(chain(*source.sentence_ids)), skip_special_tokens=True)
    text = form.tokenizer.decode(tokens, skip_special_tokens=True)
    return dict(read(len(tokens))) | {
        "new_words": count_new_words(text, given),
        "capped": {cap: read(cap) for cap in OUTPUT_CAPS if cap < len(tokens)},
    }


def _contrast(model: Model, puzzles: list[Puzzle]) -> tuple[list[Prediction], int]:
    """Predict the true order if it is likelier than a random wrong one, and otherwise that one."""
    search, rivals = Search(model, "fast"), list(map(_wrong_order, puzzles))
    sentences = [puzzle.sentences for puzzle in puzzles]
    true = search.log_probabilities([arrange(p.sentences, p.gold) for p in puzzles])
    wrong = search.log_probabilities(list(map(arrange, sentences, rivals)))
    return [
        Prediction(id=p.id, gold=list(p.gold), predicted=list(p.gold) if wins else rival)
        for p, rival, wins in zip(puzzles, rivals, map(gt, true, wrong), strict=True)
    ], 2 * sum(len(model.format.source(units)) for units in sentences)


def _wrong_order(puzzle: Puzzle) -> list[int]:
    """A random order that gives another text than the true one. There must be such an order."""
    sentences, text = puzzle.sentences, arrange(puzzle.sentences, puzzle.gold)
    draws = (permutation(len(sentences), "contrast", draw, sentences) for draw in count())
    return next(order for order in draws if arrange(sentences, order) != text)
