"""The paper's training steps on a GPU: plain, as CUDA graphs, and by transformers' own trainer.

    python benchmarks/gpu.py > book/guide/measured/gpu.md

It needs no download and no corpus: the weights are random, in BART-large's shape, and the documents
are random words, with lengths drawn from the corpora's. `--rehearse` runs a tiny model on a CPU.
"""

import random
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path

import torch
from datasets import Dataset
from reporting import markdown_table, measured_on
from transformers import (
    BartConfig,
    BartForConditionalGeneration,
    DataCollatorForSeq2Seq,
    Seq2SeqTrainer,
    Seq2SeqTrainingArguments,
)

from rebart.data.corpora import as_split
from rebart.data.documents import Document
from rebart.data.names import CORPORA
from rebart.experiments.costs import TOKENS_PER_WORD
from rebart.experiments.profiles import load_profile
from rebart.experiments.records import CorpusStatsRecord
from rebart.experiments.store import Store
from rebart.models.backbones import load_backbone
from rebart.models.cuda_graphs import GraphedPasses
from rebart.models.formats import NUM_MARKERS
from rebart.models.hardware import choose_hardware
from rebart.models.loading import load_model
from rebart.models.network import ReBart
from rebart.models.sampler import plan_steps, puzzles_for
from rebart.models.settings import Recipe
from rebart.models.training import train

STEPS = {"neurips": 40, "rocstories": 40, "movie_plots": 20}
Work = Callable[[], object]


def save_random_backbone(folder: Path) -> None:
    BartForConditionalGeneration(BartConfig()).save_pretrained(folder)  # its defaults are -large's
    load_backbone(Recipe(backbone="tiny-bart"), torch.float32)[1].save_pretrained(folder)


def random_documents(corpus: str, count: int) -> Dataset:
    census, draw = Store(load_profile("cpu")).read(f"census-{corpus}"), random.Random(0)
    assert isinstance(census, CorpusStatsRecord)
    sizes = census.splits["train"]

    def sample(histogram: dict[int, int]) -> int:
        return draw.choices(list(histogram), list(histogram.values()))[0]

    def sentence() -> str:
        tokens = round(TOKENS_PER_WORD * sample(sizes.words_per_sentence))
        return " ".join(str(draw.randrange(NUM_MARKERS)) for _ in range(tokens))

    lengths = (sample(sizes.sentences_per_document) for _ in range(count))
    return as_split(Document("", tuple(sentence() for _ in range(n))) for n in lengths)


def stock_rows(model: ReBart, split: Dataset) -> list[dict[str, list[int]]]:
    """Our steps' documents in their order, with a token of the backbone's for each marker."""
    form, size = model.format, model.format.vocab_size
    steps = (puzzles_for(draws, split, model.recipe) for draws in plan_steps(split, model.recipe))
    return [
        {
            "input_ids": [t if t < size else form.marker_init_ids[t - size] for t in s.input_ids],
            "labels": [*form.bos, *target],
        }
        for puzzles in steps
        for s, target in map(form.example, puzzles)
    ]


def stock_training(model: ReBart, rows: list[dict[str, list[int]]], scratch: Path) -> Work:
    """It shares our backbone, and so our attention, which is spared cuDNN's slow planning."""
    settings = Seq2SeqTrainingArguments(
        str(scratch),
        per_device_train_batch_size=model.recipe.batch_size * model.recipe.accumulation,
        learning_rate=model.recipe.learning_rate,
        num_train_epochs=1,
        bf16=model.hardware.precision == "bf16",
        use_cpu=model.hardware.device.type == "cpu",
        optim="adamw_torch_fused",
        train_sampling_strategy="sequential",
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    collator = DataCollatorForSeq2Seq(model.format.tokenizer, model.backbone)
    return Seq2SeqTrainer(model.backbone, settings, collator, rows).train


def seconds_of(work: Work) -> float:
    """Both trainers read their last loss, so the GPU has finished when they return."""
    started = time.perf_counter()
    with redirect_stdout(sys.stderr):
        work()
    return time.perf_counter() - started


def measure(model: ReBart, corpus: str, scratch: Path) -> dict[str, str]:
    split = random_documents(corpus, model.recipe.documents or 0)
    rows, on_gpu = stock_rows(model, split), model.hardware.device.type == "cuda"
    tokens = sum(len(row["input_ids"]) for row in rows)

    def ours() -> None:
        with tempfile.TemporaryDirectory() as folder:  # or it could resume from an earlier pass
            train(model, split, Path(folder) / "checkpoint")

    def speed(work: Work) -> tuple[float, float]:
        """Tokens a second once the same steps have been taken before, and what that first added."""
        first, second = seconds_of(work), seconds_of(work)
        return tokens / second, first - second

    plain, _ = speed(ours)
    model.runtime.accumulate = graphs = GraphedPasses() if on_gpu else None
    graphed, capturing = speed(ours)
    assert model.runtime.accumulate is graphs, "memory ran out"
    stock, _ = speed(stock_training(model, rows, scratch))
    return {
        "Step": f"{CORPORA[corpus]}, {len(rows) // STEPS[corpus]} documents",
        "Plain, tokens/s": f"{plain:,.0f}",
        "CUDA graphs": f"{graphed:,.0f}",
        "Seq2SeqTrainer": f"{stock:,.0f}",
        "Graphs over trainer": f"{graphed / stock:.1f}",
        "Capturing": f"{len(graphs.graphs)} shapes, {capturing:.0f} s" if graphs else "no GPU",
    }


def main(scratch: Path, rehearse: bool) -> None:
    hardware, rows = choose_hardware("cpu" if rehearse else "cuda"), []
    if rehearse:
        STEPS.update(dict.fromkeys(STEPS, 1))
    else:
        save_random_backbone(scratch)
    for corpus, steps in STEPS.items():
        recipe = load_profile("paper").recipes[corpus]
        backbone, seen = str(scratch), steps * recipe.batch_size * recipe.accumulation
        recipe = replace(recipe, backbone="tiny-bart" if rehearse else backbone, documents=seen)
        rows.append(measure(load_model(replace(recipe, revision=None), hardware), corpus, scratch))
    print(markdown_table(rows))
    print(measured_on(hardware))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), rehearse=sys.argv[1:] == ["--rehearse"])
