"""Fine-tuning: AdamW on the mean loss per target token, clipping, and a linear schedule."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from datasets import Dataset
from torch import Tensor
from torch.nn.utils import clip_grad_norm_

from rebart.method.formats import Example, Format
from rebart.method.network import ReBart, collate
from rebart.method.sampler import plan_steps, puzzles_for, schedule_steps


class Step(NamedTuple):
    examples: list[Example]
    lr_multiplier: float


def training_steps(form: Format, split: Dataset, first: int = 0) -> Iterator[Step]:
    """The steps that the format's recipe takes on `split`, from step `first` on."""
    recipe = form.recipe
    draws, scheduled = plan_steps(split, recipe), schedule_steps(len(split), recipe)
    for number in range(first, len(draws)):
        examples = [form.example(puzzle) for puzzle in puzzles_for(draws[number], split, recipe)]
        yield Step(examples, lr_multiplier(number, scheduled, recipe.warmup))


def backpropagate(model: ReBart, examples: Sequence[Example], divisor: int) -> Tensor:
    """Add the gradient of the examples' loss over `divisor`, and return that quotient."""
    loss: Tensor = model(collate(examples, model.device)) / divisor
    loss.backward()
    return loss.detach()


def train(
    model: ReBart,
    optimizer: torch.optim.Optimizer,
    steps: Iterable[Step],
    backpropagate: Callable[[Any, Sequence[Example], int], Tensor] = backpropagate,
) -> Iterator[tuple[Tensor, Tensor]]:
    """Take the steps, and yield each one's loss and the norm of its gradient."""
    weights = [weight for group in optimizer.param_groups for weight in group["params"]]
    model.train()
    for step in steps:
        for group in optimizer.param_groups:
            group["lr"] = group["peak_lr"] * step.lr_multiplier
        target_tokens = sum(len(example.target) for example in step.examples)
        loss = backpropagate(model, step.examples, target_tokens)
        norm = clip_grad_norm_(weights, model.recipe.max_gradient_norm)
        optimizer.step()
        optimizer.zero_grad()
        yield loss, norm


def make_optimizer(model: ReBart) -> torch.optim.AdamW:
    """AdamW with two groups, since the markers may have a learning rate of their own."""
    recipe = model.recipe
    backbone = [weight for weight in model.trainable().values() if weight is not model.markers]
    groups = [
        {"params": backbone, "peak_lr": recipe.learning_rate},
        {"params": [model.markers], "peak_lr": recipe.marker_learning_rate or recipe.learning_rate},
    ]
    return torch.optim.AdamW(groups, weight_decay=0.0, fused=True)


def lr_multiplier(step: int, steps: int, warmup: float) -> float:
    """The learning rate as a fraction of its peak: linear warm-up, then linear decay."""
    rising = round(warmup * steps)
    return (step + 1) / rising if step < rising else (steps - step) / (steps - rising)
