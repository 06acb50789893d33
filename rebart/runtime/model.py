"""The network, together with its tokenizer, its hardware, and the way that its work is batched."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

from rebart.method.backbones import load_backbone
from rebart.method.decoding import greedy_decode
from rebart.method.formats import Source
from rebart.method.network import Encoded, ReBart, pad
from rebart.method.recipe import Recipe
from rebart.runtime.batching import TokenBudget
from rebart.runtime.hardware import Hardware


class Model(ReBart):
    """An untrained RE-BART. `loading.load_model` also loads weights, and adds the speed-ups."""

    def __init__(self, recipe: Recipe, hardware: Hardware) -> None:
        with torch.random.fork_rng(devices=[]):  # the caller's random state is left as it was
            torch.default_generator.manual_seed(recipe.seed)
            stored_as = hardware.dtype if recipe.lora_rank else torch.float32
            backbone, form = load_backbone(recipe, stored_as)
            super().__init__(backbone, form, hardware.dtype)
        if hardware.options.gradient_checkpointing:
            backbone.activation_checkpointing_enable({"use_reentrant": False})
        self.to(hardware.device)
        self.format, self.hardware = form, hardware

        # These suit a GPU; `cpu.optimize` sets others.
        self.training_budget, self.decoding_budget = TokenBudget(16384), TokenBudget(32768)
        self.encoder_tokens: int | None = None  # it takes a decoding batch in parts of this size
        self.lanes = 1  # parts of each decoding batch, which `map_lanes` may run in parallel
        self.map_lanes: Callable[..., Iterable[Any]] = map
        self.greedy_decode: Callable[..., list[list[int]]] = greedy_decode
        self.text_losses: Callable[..., list[list[float]]] | None = None  # see `reranking`
        self.graphs: Callable[..., Tensor | None] | None = None  # see `cuda_graphs`

    def encode_sources(self, sources: Sequence[Source]) -> Encoded:
        return self.encode(pad([source.input_ids for source in sources], self.device))
