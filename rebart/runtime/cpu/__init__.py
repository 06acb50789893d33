"""Speed-ups for a CPU. They change results only by rounding, and a GPU gets none of them.

The book's page on performance gives the reason for each.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import torch

from rebart.runtime.cpu.attention import UncachedCrossAttention
from rebart.runtime.cpu.int8 import pack_frozen_layers
from rebart.runtime.cpu.packed import text_losses
from rebart.runtime.cpu.rounded import round_frozen_layers
from rebart.runtime.cpu.speculative import speculative_decode
from rebart.runtime.model import Model

# A CPU gains nothing from a larger micro-batch, and 4,096 tokens would take 12 GB in fp32.
TRAINING_TOKENS = {torch.bfloat16: 2048, torch.float32: 1024}
ENCODER_TOKENS = 512  # small enough to fit the processor's cache
DECODER_TOKENS = 4096  # each takes 100 to 200 kB of cached keys and values
UNCACHED_DECODER_TOKENS = 16384
LANES = 2  # more would wait for Python's lock
_IMPORTING_PROCESS = os.getpid()


def optimize(model: Model, inference_only: bool) -> None:
    """Speed up `model` in place. If `inference_only`, its weights must never change again."""
    speculates = inference_only and model.is_bart and model.recipe.output == "text"
    # On a CPU, the fused attention kernel only pays for a BART whose activations are fp32.
    if speculates or model.dtype == torch.bfloat16 or not model.is_bart:
        model.backbone.set_attn_implementation("eager")
    model.training_budget.tokens = TRAINING_TOKENS[model.dtype]
    model.decoding_budget.tokens, model.encoder_tokens = DECODER_TOKENS, ENCODER_TOKENS
    model.lanes, model.map_lanes = (
        LANES if torch.get_num_threads() % LANES == 0 else 1,
        map_in_lanes,
    )
    if inference_only and model.is_bart and model.hardware.precision == "int8":
        round_frozen_layers(model)
    elif model.recipe.lora_rank and model.hardware.precision != "fp32":
        pack_frozen_layers(model)
    if speculates:
        model.greedy_decode = speculative_decode
    elif inference_only and model.is_bart:
        for layer in model.backbone.get_decoder().layers:
            layer.encoder_attn = UncachedCrossAttention(layer.encoder_attn)
        model.decoding_budget.tokens = UNCACHED_DECODER_TOKENS
        model.text_losses = text_losses


def use_one_thread_if_forked() -> None:
    """A forked process inherits thread pools without their threads, and would wait for ever."""
    if os.getpid() != _IMPORTING_PROCESS:
        torch.set_num_threads(1)


def map_in_lanes(work: Callable[[Any], Any], batches: Sequence[Any]) -> Iterable[Any]:
    """Decode two batches at a time, each with half of torch's threads.

    Threads that share each small operation keep passing its data between their caches.
    """
    use_one_thread_if_forked()
    threads = torch.get_num_threads()
    if len(batches) == 1 or threads % LANES:
        return map(work, batches)
    return _lanes(threads).map(work, batches)


@cache
def _lanes(threads: int) -> ThreadPoolExecutor:
    def start() -> None:
        torch.get_num_threads()  # a thread's first call would otherwise undo the next line
        torch.set_num_threads(threads // LANES)
        # `set_num_threads` also sets the global default: restore that from another thread.
        with ThreadPoolExecutor(1) as other:
            other.submit(torch.set_num_threads, threads)

    return ThreadPoolExecutor(LANES, initializer=start)
