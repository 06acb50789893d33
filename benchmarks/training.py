"""Training speed on a CPU: our LoRA recipe, beside the authors' on stock transformers.

python benchmarks/training.py DATA > book/development/measured/training.md
"""

import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from reporting import CPU, markdown_table, measured_on
from timing import Work, time_in_turns
from transformers import AutoModelForSeq2SeqLM

from rebart.corpora.names import CORPORA
from rebart.corpora.splits import as_split, documents, load_split, sample_rows
from rebart.documents import Document, chunks, shuffle
from rebart.experiments.profiles import load_profile
from rebart.method.backbones import load_backbone
from rebart.method.formats import Format, Source
from rebart.method.network import PADDING
from rebart.method.recipe import Recipe
from rebart.runtime.fitting import fit
from rebart.runtime.hardware import choose_hardware
from rebart.runtime.loading import load_model
from rebart.runtime.options import Precision, RunOptions

OUR_DOCUMENTS = {"rocstories": 320, "movie_plots": 48}
AUTHORS_BATCH, AUTHORS_ACCUMULATION = 4, 8  # they are timed on one step


@dataclass(frozen=True)
class Sample:
    document: Document
    stock_tokens: list[int]
    target: list[int]


def ours(recipe: Recipe, precision: Precision) -> Work:
    model = load_model(recipe, choose_hardware(RunOptions(device="cpu", precision=precision)))

    def work(samples: Sequence[Sample]) -> None:
        split = as_split(sample.document for sample in samples)
        with tempfile.TemporaryDirectory() as scratch:
            model.recipe = replace(recipe, documents=len(split))
            model.format = replace(model.format, recipe=model.recipe)
            fit(model, split, Path(scratch) / "checkpoint")

    return work


def authors(recipe: Recipe) -> Work:
    origin: dict[str, Any] = {"revision": recipe.revision, "dtype": torch.float32}
    model = AutoModelForSeq2SeqLM.from_pretrained(recipe.backbone, **origin).train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-6, weight_decay=0.0, fused=True)
    bos, pad = model.config.bos_token_id, model.config.pad_token_id

    def step(samples: Sequence[Sample]) -> None:
        for batch in chunks(samples, AUTHORS_BATCH):
            ids = _pad([sample.stock_tokens for sample in batch], pad)
            labels = _pad([[bos, *sample.target] for sample in batch], PADDING)
            loss = model(input_ids=ids, attention_mask=(ids != pad).long(), labels=labels).loss
            (loss / AUTHORS_ACCUMULATION).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()

    return step


def _pad(rows: list[list[int]], filler: int) -> torch.Tensor:
    tensors = [torch.tensor(row) for row in rows]
    return torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True, padding_value=filler)


def stock_tokens(form: Format, source: Source) -> list[int]:
    """The input, with a word of the backbone's own in place of each added token."""
    size = form.vocab_size
    return [t if t < size else form.marker_init_ids[t - size] for t in source.input_ids]


def draw_samples(recipe: Recipe, corpus: str, data: Path) -> list[Sample]:
    split, (_, form), samples = load_split(corpus, "train", data), load_backbone(recipe), []
    for document in documents(split, sample_rows(len(split), 1024)):
        source, target, _ = form.example(shuffle(document))
        samples.append(Sample(document, stock_tokens(form, source), target))
    return samples


def main(data: Path) -> None:
    hardware, rows = CPU, []
    precisions: list[Precision] = [hardware.precision, "int8"]
    for corpus, count in OUR_DOCUMENTS.items():
        recipe = load_profile("cpu").recipes[corpus]
        samples, speeds = draw_samples(recipe, corpus, data), []
        one_step = AUTHORS_BATCH * AUTHORS_ACCUMULATION
        systems = [("the authors', fp32", partial(authors, recipe), AUTHORS_BATCH, one_step)]
        systems += [(f"ours, {p}", partial(ours, recipe, p), count // 4, count) for p in precisions]
        for name, loader, warm_up, timed in systems:  # one at a time, for their memory
            timing = time_in_turns({name: loader}, samples[-warm_up:], samples[:timed])[name]
            speeds.append(sum(len(s.stock_tokens) for s in samples[:timed]) / timing.seconds)
            rows.append(
                {
                    "Corpus": CORPORA[corpus],
                    "Recipe": name,
                    "Tokens/s": f"{speeds[-1]:,.0f}",
                    "Ratio": f"{speeds[-1] / speeds[0]:.1f}",
                    "GB": f"{timing.gigabytes:.1f}",
                }
            )
    print(markdown_table(rows))
    print(measured_on(hardware))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
