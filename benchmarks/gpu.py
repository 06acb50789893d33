"""The paper's training steps on a GPU: plain, as CUDA graphs, and by transformers' own trainer.

    python benchmarks/gpu.py > book/development/measured/gpu.md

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
from typing import Any

from datasets import Dataset
from reporting import markdown_table, measured_on
from training import stock_tokens
from transformers import (
    BartConfig,
    BartForConditionalGeneration,
    DataCollatorForSeq2Seq,
    Seq2SeqTrainer,
    Seq2SeqTrainingArguments,
    TrainerCallback,
)

from rebart.corpora.names import CORPORA
from rebart.corpora.splits import as_split
from rebart.documents import Document
from rebart.experiments.costs import TOKENS_PER_WORD
from rebart.experiments.profiles import load_profile
from rebart.experiments.records import CorpusStatsRecord
from rebart.experiments.store import Store
from rebart.method.backbones import load_backbone
from rebart.method.formats import NUM_MARKERS
from rebart.method.recipe import Recipe
from rebart.method.training import training_steps
from rebart.runtime.cuda_graphs import GraphedPasses
from rebart.runtime.fitting import fit
from rebart.runtime.hardware import choose_hardware
from rebart.runtime.loading import load_model
from rebart.runtime.model import Model
from rebart.runtime.options import RunOptions

STEPS = {"neurips": 30, "rocstories": 30, "movie_plots": 12}
Work = Callable[[], float]  # trains, and returns the seconds that its steps took


class Clock(TrainerCallback):
    """Leaves out the trainer's set-up, as our own count of seconds does ours."""

    started = 0.0

    def on_train_begin(self, *_: Any, **__: Any) -> None:
        self.started = time.perf_counter()


def save_random_backbone(folder: Path) -> None:
    BartForConditionalGeneration(BartConfig()).save_pretrained(folder)  # its defaults are -large's
    load_backbone(Recipe(backbone="tiny-bart"))[1].tokenizer.save_pretrained(folder)


def random_documents(corpus: str, count: int) -> Dataset:
    counted, draw = Store(load_profile("cpu")).read(f"census-{corpus}"), random.Random(0)
    assert isinstance(counted, CorpusStatsRecord)
    sizes = counted.splits["train"]

    def sample(histogram: dict[int, int]) -> int:
        return draw.choices(list(histogram), list(histogram.values()))[0]

    def sentence() -> str:
        tokens = round(TOKENS_PER_WORD * sample(sizes.words_per_sentence))
        return " ".join(str(draw.randrange(NUM_MARKERS)) for _ in range(tokens))

    lengths = (sample(sizes.sentences_per_document) for _ in range(count))
    return as_split(Document("", tuple(sentence() for _ in range(n))) for n in lengths)


def stock_rows(model: Model, split: Dataset) -> list[dict[str, list[int]]]:
    """Our steps' documents in their order, with a token of the backbone's for each marker."""
    form = model.format
    return [
        {"input_ids": stock_tokens(form, example.source), "labels": [*form.bos, *example.target]}
        for step in training_steps(form, split)
        for example in step.examples
    ]


def stock_training(model: Model, rows: list[dict[str, list[int]]], scratch: Path) -> Work:
    """It shares our backbone, and so our attention, which is spared cuDNN's slow planning."""
    settings = Seq2SeqTrainingArguments(
        str(scratch),
        per_device_train_batch_size=model.recipe.step_size,
        learning_rate=model.recipe.learning_rate,
        num_train_epochs=1,
        bf16=model.hardware.precision == "bf16",
        use_cpu=model.device.type == "cpu",
        optim="adamw_torch_fused",
        train_sampling_strategy="sequential",
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    collator = DataCollatorForSeq2Seq(model.format.tokenizer, model.backbone)
    clock = Clock()
    trainer = Seq2SeqTrainer(model.backbone, settings, collator, rows, callbacks=[clock])

    def work() -> float:
        with redirect_stdout(sys.stderr):
            trainer.train()  # it reads its last loss, so the GPU has finished
        return time.perf_counter() - clock.started

    return work


def measure(model: Model, corpus: str, scratch: Path) -> dict[str, str]:
    split = random_documents(corpus, model.recipe.documents or 0)
    rows, on_gpu = stock_rows(model, split), model.device.type == "cuda"
    tokens = sum(len(row["input_ids"]) for row in rows)

    def ours() -> float:
        with tempfile.TemporaryDirectory() as folder:  # or it could resume from an earlier pass
            return fit(model, split, Path(folder) / "checkpoint").seconds

    def speed(work: Work) -> tuple[float, float]:
        """Tokens a second once the same steps have been taken before, and what that first added."""
        first, second = work(), work()
        return tokens / second, first - second

    plain, _ = speed(ours)
    model.graphs = graphs = GraphedPasses() if on_gpu else None
    graphed, capturing = speed(ours)
    assert model.graphs is graphs, "memory ran out"
    model.graphs = None  # to free their memory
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
    hardware, rows = choose_hardware(RunOptions(device="cpu" if rehearse else "cuda")), []
    if rehearse:
        STEPS.update(dict.fromkeys(STEPS, 1))
    else:
        save_random_backbone(scratch)
    for corpus, steps in STEPS.items():
        recipe = load_profile("paper").recipes[corpus]
        backbone, seen = str(scratch), steps * recipe.step_size
        recipe = replace(recipe, backbone="tiny-bart" if rehearse else backbone, documents=seen)
        rows.append(measure(load_model(replace(recipe, revision=None), hardware), corpus, scratch))
        print(rows[-1], file=sys.stderr)
    print(markdown_table(rows))
    print("Only the graphs group a step's documents by length, so they also pad less.")
    print(measured_on(hardware))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), rehearse=sys.argv[1:] == ["--rehearse"])
