"""Training and ordering speed on a CPU, beside stock transformers and CTranslate2 (Linux).

    python benchmarks/speed.py DATA > book/guide/measured/speed.md

Each system gets a process of its own, with the same threads, and warms up on other documents.
Close rivals are timed in turns, so that a machine's slow minute does not fall on one of them.
"""

import re
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any, TypeVar

import contestants
import torch
from contestants import Sample, Work
from reporting import markdown_table, measured_on
from transformers import AutoConfig, AutoTokenizer

from rebart.data.corpora import documents, load_corpus
from rebart.data.documents import shuffle
from rebart.data.names import CORPORA
from rebart.experiments.evaluation import sample_rows
from rebart.experiments.profiles import load_profile
from rebart.models.formats import Format
from rebart.models.hardware import choose_hardware
from rebart.models.settings import Precision, Recipe
from rebart.progress import say

T = TypeVar("T")
BATCH_SIZES = {"rocstories": 16, "movie_plots": 4}
ROUNDS = 3
_warm: list[Work] = []  # the system that a worker process has loaded


@dataclass(frozen=True)
class Entry:
    task: str
    system: str
    precision: str
    start: Callable[[], Work]
    documents: tuple[int, int]  # timed, for each corpus
    passes: int = 1  # over the weights: forward, back to the inputs, and to the weights


def entries(recipe: Recipe, converted: Path) -> list[Entry]:
    """The first of a task is its baseline."""
    c, fp32, bf16 = contestants, torch.float32, torch.bfloat16
    stock, generate = partial(c.stock_training, recipe), partial(c.stock_ordering, recipe)
    translator = partial(c.ctranslate2_ordering, recipe, converted)
    in_parallel = partial(translator, torch.get_num_threads())
    ours: list[Precision] = [choose_hardware("cpu").precision, "int8"]
    found = [Entry("training", "the authors' recipe", "fp32", stock, (32, 32), passes=3)]
    for p in ours:
        start = partial(c.our_training, recipe, p)
        found += [Entry("training", "ours", p, start, (320, 48), passes=2)]
    found += [
        Entry("ordering", "CTranslate2, batch 32", "int8", translator, (256, 64)),
        Entry("ordering", "CTranslate2, a worker a thread", "int8", in_parallel, (256, 64)),
        Entry("ordering", "`generate`, one by one", "fp32", partial(generate, fp32, 1), (24, 8)),
    ]
    if "bf16" in ours:
        start = partial(generate, bf16, c.BATCH)
        found += [Entry("ordering", "`generate`, batch 32", "bf16", start, (256, 64))]
    for p in ours:
        found += [Entry("ordering", "ours", p, partial(c.our_ordering, recipe, p), (256, 64))]
    return found


def draw_samples(recipe: Recipe, config: Any, corpus: str, data: Path) -> list[Sample]:
    tokenizer = AutoTokenizer.from_pretrained(recipe.backbone, revision=recipe.revision)
    form = Format(recipe, tokenizer, config.vocab_size, config.decoder_start_token_id)
    split, samples = load_corpus(corpus, data)["train"], []
    for document in documents(split, sample_rows(len(split), 1024)):
        source, target = form.example(shuffle(document))
        size = form.vocab_size
        stock = [t if t < size else form.marker_init_ids[t - size] for t in source.input_ids]
        samples.append(Sample(document, source, stock, target))
    return samples


def operations(config: Any, sample: Sample, task: str) -> float:
    """Of a plain forward pass, without padding. Shortcuts are not taken off."""
    width, read = config.d_model, len(sample.stock_tokens)
    written = len(sample.target) + 1 if task == "training" else sample.source.num_sentences
    encoder = read * (4 * width + 2 * config.encoder_ffn_dim + 2 * read)
    decoder = written * (6 * width + 2 * config.decoder_ffn_dim + 2 * (read + written))
    layers = config.encoder_layers * encoder + config.decoder_layers * (decoder + read * 2 * width)
    return float(2 * width * (layers + written * config.vocab_size))


def peak(precision: str) -> float:
    """Operations a second in the best of some large matrix products."""
    dtype = {"fp32": torch.float32, "bf16": torch.bfloat16, "int8": torch.int8}[precision]
    first, second = (torch.randint(-9, 9, (2048, 2048)).to(dtype) for _ in range(2))
    multiply = torch._int_mm if precision == "int8" else torch.mm
    return 2 * 2048**3 / min(_seconds(lambda: multiply(first, second.T)) for _ in range(30))


def measure(
    rivals: list[Entry], samples: list[Sample], column: int
) -> dict[Entry, tuple[float, float]]:
    """For each, its median seconds and its process's peak memory in GB."""
    with ExitStack() as stack:
        processes = {entry: stack.enter_context(_process()) for entry in rivals}
        for entry, process in processes.items():
            count = 4 if entry.precision == "fp32" else entry.documents[column] // 4
            process.submit(_warm_up, entry, samples[-count:]).result()
        seconds: dict[Entry, list[float]] = {entry: [] for entry in rivals}
        for entry in rivals * (ROUNDS if len(rivals) > 1 else 1):
            timed = samples[: entry.documents[column]]
            seconds[entry].append(processes[entry].submit(_time, timed).result())
        return {e: (median(seconds[e]), processes[e].submit(_memory).result()) for e in rivals}


def _warm_up(entry: Entry, samples: list[Sample]) -> None:
    _warm.append(entry.start())
    _time(samples)


def _time(samples: list[Sample]) -> float:
    return _seconds(lambda: _warm[0](samples))


def _memory() -> float:
    [kilobytes] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) * 1024 / 1e9


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, get_context("spawn"))


def _apart(work: Callable[..., T], *arguments: object) -> T:
    with _process() as process:
        return process.submit(work, *arguments).result()


def main(data: Path, converted: Path) -> None:
    recipe = load_profile("cpu").recipes["rocstories"]
    config = AutoConfig.from_pretrained(recipe.backbone, revision=recipe.revision)
    conditions = measured_on(choose_hardware("cpu"), f"CTranslate2 {version('ctranslate2')}")
    _apart(contestants.convert_for_ctranslate2, recipe, converted)
    precisions = dict.fromkeys(entry.precision for entry in entries(recipe, converted))
    peaks = {precision: _apart(peak, precision) for precision in precisions}
    for column, (corpus, batch_size) in enumerate(BATCH_SIZES.items()):
        samples = draw_samples(recipe, config, corpus, data)
        rows: list[dict[str, str]] = []
        baselines: dict[str, float] = {}
        systems = entries(replace(recipe, batch_size=batch_size), converted)
        rivals = [e for e in systems if (e.task, e.precision) == ("ordering", "int8")]
        measured = measure(rivals, samples, column)
        for entry in systems:
            timed = samples[: entry.documents[column]]
            seconds, memory = measured.get(entry) or measure([entry], samples, column)[entry]
            speed = sum(len(sample.stock_tokens) for sample in timed) / seconds
            done = entry.passes * sum(operations(config, sample, entry.task) for sample in timed)
            row = {
                CORPORA[corpus]: entry.task,
                "System": f"{entry.system}, {entry.precision}",
                "Documents/s": f"{len(timed) / seconds:.2f}",
                "Tokens/s": f"{speed:,.0f}",
                "Ratio": f"{speed / baselines.setdefault(entry.task, speed):.2f}",
                "Of peak": f"{done / seconds / peaks[entry.precision]:.0%}",
                "GB": f"{memory:.2f}",
            }
            say(" | ".join(row.values()))
            rows.append(row)
        print(markdown_table(rows))
    listed = ", ".join(f"{rate / 1e9:,.0f} in {precision}" for precision, rate in peaks.items())
    print(f"{conditions} Peaks, in billions of operations a second: {listed}.")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch) / "converted")
