"""Replaying a step's forward and backward passes as CUDA graphs.

A pass launches thousands of small kernels, so a GPU spends most of a plain step waiting for Python.
A graph launches them all at once, but only for tensors of one shape. So documents are padded to a
few shapes, and each shape is captured when it first occurs. Clipping and AdamW stay outside.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from rebart.errors import is_out_of_memory
from rebart.models.formats import Example
from rebart.models.network import PADDING, Batch, ReBart
from rebart.models.training import accumulate
from rebart.progress import say

# Two sizes in each doubling: padding then adds a sixth on average.
SIZES = sorted(base << power for base in (1, 3) for power in range(24))
# A pass costs about as much as so many more tokens. This is a guess, which no GPU has tuned.
PASS_TOKENS = 1024
Replay = Callable[[], Tensor]


class Shape(NamedTuple):
    rows: int
    source_length: int
    target_length: int


class GraphedPasses:
    """Takes the place of `training.accumulate`, until memory runs short."""

    def __init__(self) -> None:
        self.graphs: dict[Shape, tuple[Batch, Tensor, Replay]] = {}
        self.pool: object = None  # the graphs never run at once, so they share their memory

    def __call__(self, model: ReBart, examples: Sequence[Example], divisor: int) -> Tensor:
        try:
            passes = plan_passes(examples, model.runtime.training.tokens)
            return torch.stack([self._replay(model, *each, divisor) for each in passes]).sum()
        except Exception as error:
            if not is_out_of_memory(error):
                raise
        say("Memory ran out: going on without CUDA graphs.")
        model.runtime.accumulate = None
        self.graphs.clear()
        model.zero_grad()
        return accumulate(model, examples, divisor)

    def _replay(
        self, model: ReBart, shape: Shape, examples: Sequence[Example], divisor: int
    ) -> Tensor:
        batch = _padded(model.collate(examples), shape)
        if shape not in self.graphs:
            weight = torch.zeros((), device=model.hardware.device)  # so a warm-up adds nothing
            replay = self.capture(partial(_backward, model, batch, weight))
            self.graphs[shape] = batch, weight, replay
        inputs, weight, replay = self.graphs[shape]
        for fixed, new in zip(inputs, batch, strict=True):
            if fixed is not None and new is not None:
                fixed.copy_(new)
        weight.fill_(1 / divisor)
        return replay().clone()

    def capture(self, work: Replay) -> Replay:
        """Run `work` once, which makes the gradients' tensors, and then record its kernels."""
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        self.pool = self.pool or torch.cuda.graph_pool_handle()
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
    """Group documents of like length, for the least cost in padded tokens and in passes."""
    ordered = sorted(examples, key=lambda example: len(example[0].input_ids))
    cheapest: list[tuple[int, list[tuple[int, int]]]] = [(0, [])]  # for the first 0, 1, … of them
    for stop, (source, _) in enumerate(ordered, start=1):
        length, choices = _rounded(len(source.input_ids)), []
        for rows in SIZES:
            start = max(0, stop - rows)
            cost, groups = cheapest[start]
            choices.append((cost + PASS_TOKENS + rows * length, [*groups, (start, stop)]))
            if start == 0 or _rounded(rows + 1) * length > budget:
                break
        cheapest.append(min(choices))
    return [(_shape(ordered[start:stop]), ordered[start:stop]) for start, stop in cheapest[-1][1]]


def _shape(examples: Sequence[Example]) -> Shape:
    source = _rounded(max(len(source.input_ids) for source, _ in examples))
    target = max(len(target) for _, target in examples)
    return Shape(_rounded(len(examples)), source, min(source, max(8, 1 << target.bit_length())))


def _rounded(size: int) -> int:
    return next(each for each in SIZES if each >= size)


def _padded(batch: Batch, shape: Shape) -> Batch:
    def pad(ids: Tensor, length: int) -> Tensor:
        margins = (0, length - ids.shape[1], 0, shape.rows - len(ids))
        return torch.nn.functional.pad(ids, margins, value=PADDING)

    input_ids = pad(batch.input_ids, shape.source_length)
    input_ids[len(batch.input_ids) :, 0] = 0  # attention needs one token, even in an idle row
    text = None if batch.text_labels is None else pad(batch.text_labels, shape.source_length)
    return Batch(input_ids, pad(batch.labels, shape.target_length), text)


def _backward(model: ReBart, batch: Batch, weight: Tensor) -> Tensor:
    # Autocast would otherwise keep weights that it cast outside the graph.
    with torch.autocast(weight.device.type, enabled=False, cache_enabled=False):
        loss: Tensor = model(batch) * weight
    loss.backward()
    return loss.detach()
