"""Speed and memory on a GPU, with random weights of BART-large's shape and random words.

    python benchmarks/gpu.py

Neither depends on what the weights or the words are, so this needs no download and no corpus.
"""

import random
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import torch
from reporting import markdown_table, measured_on
from transformers import BartConfig, BartForConditionalGeneration

from rebart.data.corpora import as_split
from rebart.data.documents import Document
from rebart.data.toy import toy_words
from rebart.experiments.profiles import load_profile
from rebart.models.backbones import load_backbone
from rebart.models.hardware import Hardware, choose_hardware
from rebart.models.inference import predict_orders
from rebart.models.loading import load_model
from rebart.models.settings import Recipe
from rebart.models.training import train

STEPS = 20
# By the corpus whose batches they are taken in: sentences, words in each, documents to order.
SHAPES = {"rocstories": (5, 10, 4096), "movie_plots": (40, 24, 256)}


def save_random_backbone(folder: Path) -> None:
    BartForConditionalGeneration(BartConfig()).save_pretrained(folder)  # its defaults are -large's
    load_backbone(Recipe(backbone="tiny-bart"), torch.float32)[1].save_pretrained(folder)


def random_documents(count: int, sentences: int, length: int) -> list[Document]:
    words, draw = [word for word in toy_words().split() if word.isalpha()], random.Random(count)
    return [
        Document(str(i), tuple(" ".join(draw.choices(words, k=length)) for _ in range(sentences)))
        for i in range(count)
    ]


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """The seconds and the peak GB of a second pass."""
    work()
    torch.cuda.synchronize()
    torch.cuda.reset_peak_memory_stats()
    started = time.perf_counter()
    work()
    torch.cuda.synchronize()
    return time.perf_counter() - started, torch.cuda.max_memory_allocated() / 1e9


def measure(recipe: Recipe, corpus: str, hardware: Hardware) -> dict[str, str]:
    sentences, length, count = SHAPES[corpus]
    seen = STEPS * recipe.batch_size * recipe.accumulation
    model = load_model(replace(recipe, documents=seen), hardware)
    split = as_split(random_documents(seen, sentences, length))

    def train_afresh() -> None:
        with tempfile.TemporaryDirectory() as scratch:  # or it could resume from an earlier pass
            train(model, split, Path(scratch) / "checkpoint")

    training, training_peak = timed(train_afresh)
    model.merge_lora()
    sources = [model.format.source(d.sentences) for d in random_documents(count, sentences, length)]
    ordering, ordering_peak = timed(lambda: predict_orders(model, sources))
    tokens = len(sources[0].input_ids)
    return {
        "Document": f"{sentences} sentences, {tokens:,} tokens",
        "Batch": f"{recipe.batch_size} × {recipe.accumulation}",
        "Training, tokens/s": f"{seen * tokens / training:,.0f}",
        "Training, GB": f"{training_peak:.1f}",
        "Ordering, documents/s": f"{count / ordering:,.0f}",
        "Ordering, GB": f"{ordering_peak:.1f}",
    }


def main(scratch: Path) -> None:
    hardware, rows = choose_hardware("cuda"), []
    save_random_backbone(scratch)
    for profile in ("paper", "cpu"):
        for corpus in SHAPES:
            recipe = load_profile(profile).recipes[corpus]
            recipe = replace(recipe, backbone=str(scratch), revision=None)
            rows.append({"Recipe": f"`{profile}`"} | measure(recipe, corpus, hardware))
    print(markdown_table(rows))
    print(measured_on(hardware))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
