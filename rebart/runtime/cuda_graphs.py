"""Replaying a step's forward and backward passes as CUDA graphs.

A pass launches thousands of small kernels, so a GPU spends most of a plain step waiting for Python.
A graph launches them all at once, but only for tensors of one shape. So documents are padded to a
few shapes, and each shape is captured when it first occurs. Clipping and AdamW stay outside.

A graph writes to fixed addresses. So every step gets the same tensors for its gradients, and since
the graphs share their memory, one's result must be copied before the next is replayed.
"""

import gc
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from rebart.errors import UserError, is_out_of_memory
from rebart.method.formats import Example
from rebart.method.network import PADDING, Batch, collate
from rebart.progress import say
from rebart.runtime.model import Model

# The sizes that are padded to: two in each doubling of the rows, and four in each of the length.
ROWS = sorted(base << power for base in (1, 3) for power in range(16))
LENGTHS = sorted(base << power for base in (16, 20, 24, 28) for power in range(12))
# A pass costs about as much as so many more tokens. This is a guess, which no GPU has tuned.
PASS_TOKENS = 1024
Replay = Callable[[], Tensor]


class Shape(NamedTuple):
    rows: int
    source_length: int
    target_length: int

    @property
    def text_length(self) -> int:
        """Room for any text of the source's, and with the decoder's prefix no longer than that."""
        return self.source_length - 2


class GraphedPasses:
    """Backpropagates a step, and returns its loss; or None, for good, if memory runs short."""

    def __init__(self) -> None:
        self.graphs: dict[Shape, tuple[Batch, Tensor, Replay]] = {}
        self.gradients: dict[Tensor, Tensor] = {}  # by weight
        self.pool: Any = None  # the graphs never run at once, so they share their memory
        self.stream: Any = None

    def __call__(self, model: Model, examples: Sequence[Example], divisor: int) -> Tensor | None:
        config = model.backbone.config
        if getattr(config, "encoder_layerdrop", 0) or getattr(config, "decoder_layerdrop", 0):
            raise UserError("A graph would always drop the same layers: leave out --cuda-graphs.")
        try:
            self._zero_gradients(model)
            passes = plan_passes(examples, model.training_budget.tokens)
            # Capturing and replaying use torch's current GPU, which need not be the model's.
            with torch.cuda.device_of(model.markers):
                return torch.stack([self._replay(model, *each, divisor) for each in passes]).sum()
        except Exception as error:
            if not is_out_of_memory(error):
                raise
        say("Memory ran out: going on without CUDA graphs.")
        model.graphs = None
        self.graphs.clear()
        model.zero_grad()
        return None

    def _zero_gradients(self, model: Model) -> None:
        if not self.gradients:
            self.gradients = {w: torch.zeros_like(w) for w in model.trainable().values()}
        torch._foreach_zero_(list(self.gradients.values()))
        for weight, gradient in self.gradients.items():
            weight.grad = gradient

    def _replay(
        self, model: Model, shape: Shape, examples: Sequence[Example], divisor: int
    ) -> Tensor:
        batch = _padded(collate(examples, model.device), shape)
        if shape not in self.graphs:
            scale = torch.zeros((), device=model.device)  # so a warm-up adds nothing
            replay = self.capture(partial(_backward, model, batch, scale))
            self.graphs[shape] = batch, scale, replay
        inputs, scale, replay = self.graphs[shape]
        for fixed, new in zip(inputs, batch, strict=True):
            if fixed is not None and new is not None:
                fixed.copy_(new)
        scale.fill_(1 / divisor)
        return replay().clone()

    def capture(self, work: Replay) -> Replay:
        """Run `work` once, to warm it up, and then record its kernels."""
        if self.pool is None:
            gc.collect()  # freeing an earlier model's graphs during a capture would break it
            # Graphs can only share a pool's memory if they are captured on one stream.
            self.pool, self.stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream()
        graph, stream = torch.cuda.CUDAGraph(), self.stream
        # The step's dropout must not depend on which shapes were met before: a resumed run's would.
        with torch.random.fork_rng(devices=[torch.cuda.current_device()]):
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                work()
            torch.cuda.current_stream().wait_stream(stream)
            with torch.cuda.graph(graph, self.pool, stream):
                result = work()

        def replay() -> Tensor:
            graph.replay()
            return result

        return replay


def plan_passes(examples: Sequence[Example], budget: int) -> list[tuple[Shape, Sequence[Example]]]:
    """Group documents of like length, for the least cost in padded tokens and in passes.

    By dynamic programming over the documents, shortest first: the last pass has some number of
    `ROWS`, and the documents before it are grouped as was cheapest for them.
    """
    ordered = sorted(examples, key=lambda example: len(example.source))
    cheapest: list[tuple[int, list[tuple[int, int]]]] = [(0, [])]  # for the first 0, 1, … of them
    for stop, (source, *_) in enumerate(ordered, start=1):
        length, choices = _rounded(len(source), LENGTHS), []
        for rows in ROWS:
            start = max(0, stop - rows)
            cost, groups = cheapest[start]
            choices.append((cost + PASS_TOKENS + rows * length, [*groups, (start, stop)]))
            if start == 0 or _rounded(rows + 1, ROWS) * length > budget:
                break
        cheapest.append(min(choices))
    return [(_shape(ordered[start:stop]), ordered[start:stop]) for start, stop in cheapest[-1][1]]


def _shape(examples: Sequence[Example]) -> Shape:
    source = _rounded(max(len(source) for source, *_ in examples), LENGTHS)
    target = max(len(example.target) for example in examples)
    # A list of numbers is short and cheap, so a power of two will do for its length.
    shape = Shape(_rounded(len(examples), ROWS), source, max(8, 1 << (target - 1).bit_length()))
    return shape._replace(target_length=min(shape.target_length, max(target, shape.text_length)))


def _rounded(size: int, sizes: list[int]) -> int:
    return next(each for each in sizes if each >= size)


def _padded(batch: Batch, shape: Shape) -> Batch:
    def pad(ids: Tensor, length: int) -> Tensor:
        margins = (0, length - ids.shape[1], 0, shape.rows - len(ids))
        return torch.nn.functional.pad(ids, margins, value=PADDING)

    input_ids = pad(batch.input_ids, shape.source_length)
    input_ids[len(batch.input_ids) :, 0] = 0  # attention needs one token, even in an idle row
    text = None if batch.text_labels is None else pad(batch.text_labels, shape.text_length)
    return Batch(input_ids, pad(batch.labels, shape.target_length), text)


def _backward(model: Model, batch: Batch, scale: Tensor) -> Tensor:
    # torch does not support autocast's cache of weights in a graph.
    with torch.autocast(scale.device.type, enabled=False, cache_enabled=False):
        loss: Tensor = model(batch) * scale
    loss.backward()
    return loss.detach()
