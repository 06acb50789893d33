"""The systems that `speed.py` times. Each loads its model and returns the work to be timed.

All get the same tokens. The weights are not fine-tuned, so the ordering systems are told how many
numbers to write: one fewer than there are sentences, as the last one is forced.
"""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, GenerationConfig

from rebart.data.corpora import as_split
from rebart.data.documents import Document
from rebart.models.formats import Source
from rebart.models.hardware import choose_hardware
from rebart.models.inference import predict_orders
from rebart.models.loading import load_model
from rebart.models.network import PADDING
from rebart.models.sampler import chunks
from rebart.models.settings import Precision, Recipe
from rebart.models.training import train

BATCH = 32
AUTHORS_BATCH, AUTHORS_ACCUMULATION = 4, 8


@dataclass(frozen=True)
class Sample:
    document: Document
    source: Source
    stock_tokens: list[int]  # a word of the backbone's own in place of each added token
    target: list[int]


Work = Callable[[list[Sample]], object]


def our_training(recipe: Recipe, precision: Precision) -> Work:
    model = load_model(recipe, choose_hardware("cpu", precision))

    def work(samples: list[Sample]) -> None:
        split = as_split(sample.document for sample in samples)
        with tempfile.TemporaryDirectory() as scratch:
            model.recipe = replace(recipe, documents=len(split))
            train(model, split, Path(scratch) / "checkpoint")

    return work


def our_ordering(recipe: Recipe, precision: Precision) -> Work:
    model = load_model(recipe, choose_hardware("cpu", precision), inference_only=True)
    return lambda samples: predict_orders(model, [sample.source for sample in samples])


def stock_training(recipe: Recipe) -> Work:
    model = _stock_model(recipe, torch.float32).train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-6, weight_decay=0.0, fused=True)

    def work(samples: list[Sample]) -> None:
        for step in chunks(samples, AUTHORS_BATCH * AUTHORS_ACCUMULATION):
            for batch in chunks(step, AUTHORS_BATCH):
                labels = _pad([[model.config.bos_token_id, *s.target] for s in batch], PADDING)
                inputs = _inputs(model, [sample.stock_tokens for sample in batch])
                (model(**inputs, labels=labels).loss / AUTHORS_ACCUMULATION).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()

    return work


def stock_ordering(recipe: Recipe, dtype: torch.dtype, batch_size: int) -> Work:
    model = _stock_model(recipe, dtype).eval()
    config = model.config
    model.generation_config = GenerationConfig(
        decoder_start_token_id=config.decoder_start_token_id, pad_token_id=config.pad_token_id
    )

    def work(samples: list[Sample]) -> None:
        for tokens, steps in _batches(samples, batch_size):
            prompt = [[config.decoder_start_token_id, config.bos_token_id]] * len(tokens)
            written = model.generate(
                **_inputs(model, tokens),
                decoder_input_ids=torch.tensor(prompt),
                max_new_tokens=steps,
            )
            assert written.shape[1] == len(prompt[0]) + steps

    return work


def convert_for_ctranslate2(recipe: Recipe, folder: Path) -> None:
    from ctranslate2.converters import TransformersConverter

    converter = TransformersConverter(recipe.backbone, revision=recipe.revision)
    converter.convert(str(folder), quantization="int8")


def ctranslate2_ordering(recipe: Recipe, folder: Path, workers: int = 1) -> Work:
    from ctranslate2 import Translator

    threads = {"inter_threads": workers, "intra_threads": torch.get_num_threads() // workers}
    translator = Translator(str(folder), compute_type="int8", **threads)
    tokenizer = AutoTokenizer.from_pretrained(recipe.backbone, revision=recipe.revision)

    def work(samples: list[Sample]) -> None:
        pending = []
        for tokens, steps in _batches(samples, BATCH):
            results = translator.translate_batch(
                [tokenizer.convert_ids_to_tokens(row) for row in tokens],
                target_prefix=[[tokenizer.bos_token]] * len(tokens),
                beam_size=1,
                min_decoding_length=1 + steps,
                max_decoding_length=1 + steps,
                asynchronous=True,
            )
            pending += [(result, steps) for result in results]
        lengths = [(len(result.result().hypotheses[0]), steps) for result, steps in pending]
        assert all(length == 1 + steps for length, steps in lengths)

    return work


def _batches(samples: list[Sample], size: int) -> list[tuple[list[list[int]], int]]:
    """Of like length, each with the number of steps that its longest document needs."""
    ranked = sorted(samples, key=lambda sample: len(sample.stock_tokens))
    return [
        ([s.stock_tokens for s in batch], max(1, *(s.source.num_sentences - 1 for s in batch)))
        for batch in chunks(ranked, size)
    ]


def _stock_model(recipe: Recipe, dtype: torch.dtype) -> Any:
    return AutoModelForSeq2SeqLM.from_pretrained(
        recipe.backbone, revision=recipe.revision, dtype=dtype
    )


def _inputs(model: Any, rows: list[list[int]]) -> dict[str, torch.Tensor]:
    tokens = _pad(rows, model.config.pad_token_id)
    return {"input_ids": tokens, "attention_mask": (tokens != model.config.pad_token_id).long()}


def _pad(rows: list[list[int]], filler: int) -> torch.Tensor:
    tensors = [torch.tensor(row) for row in rows]
    return torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True, padding_value=filler)
