"""Fine-tuning: AdamW, a linear schedule, gradient clipping, and a checkpoint every few minutes.

Under `torchrun`, the processes divide each step's documents between them. The global batch, and so
the result, does not depend on how many processes there are.
"""

import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean

import torch
from datasets import Dataset
from torch import Tensor
from torch.nn.utils import clip_grad_norm_

from rebart.errors import UserError
from rebart.files import digest
from rebart.models.checkpoints import History, load_checkpoint, save_checkpoint
from rebart.models.formats import Example
from rebart.models.network import ReBart
from rebart.models.sampler import plan_steps, puzzles_for, schedule_steps
from rebart.progress import progress_bar, say

CHECKPOINT_SECONDS = 120.0
TRAINING_TO_SAVING_TIME = 50  # a slow save stretches the interval to this multiple of it


def train(
    model: ReBart,
    split: Dataset,
    checkpoint: Path,
    callbacks: Sequence[tuple[int, Callable[[], object]]] = (),
) -> History:
    """Train `model` in place by its recipe, resuming from `checkpoint` if that file exists.

    A callback `(percent, function)` is called once that percentage of the steps is done.
    """
    recipe, distributed = model.recipe, model.hardware.distributed
    steps, scheduled = plan_steps(split, recipe), schedule_steps(len(split), recipe)
    optimizer = make_optimizer(model)
    history = History()
    if checkpoint.exists():
        history = load_checkpoint(checkpoint, model, optimizer)
        say(f"Resuming training after step {len(history.losses)} of {len(steps)}.")
    model.train()
    next_save = time.monotonic() + CHECKPOINT_SECONDS

    def examples_of(step: int) -> list[Example]:
        puzzles = puzzles_for(steps[step], split, recipe) if step < len(steps) else []
        return [model.format.example(puzzle) for puzzle in puzzles]

    upcoming = examples_of(len(history.losses))
    with progress_bar("training", len(steps), "step", len(history.losses)) as bar:
        for step in range(len(history.losses), len(steps)):
            started = time.monotonic()
            # Seeded at each step, so that a resumed run gets the same dropout.
            torch.manual_seed(int(digest([recipe.seed, step, distributed.rank]), 16))
            for group in optimizer.param_groups:
                group["lr"] = group["peak_lr"] * lr_multiplier(step, scheduled, recipe.warmup)
            own_loss, norm = take_step(model, optimizer, upcoming)
            examples, upcoming = upcoming, examples_of(step + 1)  # while a GPU is still at work
            loss = sum(distributed.gather(own_loss.item()))
            if not math.isfinite(loss + norm.item()):
                raise UserError(
                    f"The loss or its gradient is not finite at step {step + 1}: "
                    "lower `learning_rate` in the profile, or use precision fp32."
                )
            history.add_step(examples, loss, seconds=time.monotonic() - started)

            for percent, callback in callbacks:
                if step + 1 == math.ceil(percent * len(steps) / 100):
                    callback()
                    model.train()
            if distributed.is_main and (now := time.monotonic()) >= next_save:
                save_checkpoint(checkpoint, model, optimizer, history)
                saving = time.monotonic() - now
                next_save = now + max(CHECKPOINT_SECONDS, TRAINING_TO_SAVING_TIME * saving)
            bar.set_postfix(loss=f"{fmean(history.losses[-10:]):.3f}", refresh=False)
            bar.update()
    return history


def take_step(
    model: ReBart, optimizer: torch.optim.Optimizer, examples: list[Example]
) -> tuple[Tensor, Tensor]:
    """Descend on the mean loss per target token. Returns that loss, and the gradient's norm.

    No value is read from the device, so Python can run ahead of a GPU.
    """
    distributed = model.hardware.distributed
    target_tokens = sum(len(target) for _, target in examples)
    share = examples[distributed.rank :: distributed.size]  # all, unless there are many processes
    loss = (model.runtime.accumulate or accumulate)(model, share, target_tokens)
    weights = [weight for group in optimizer.param_groups for weight in group["params"]]
    distributed.sum_gradients(weights)
    norm = clip_grad_norm_(weights, model.recipe.max_gradient_norm)
    optimizer.step()
    optimizer.zero_grad(set_to_none=not model.runtime.accumulate)  # graphs need the same tensors
    return loss, norm


def accumulate(model: ReBart, examples: Sequence[Example], divisor: int) -> Tensor:
    """The loss over `divisor`, backpropagated in as few passes as the token budget allows."""
    budget, sources = model.runtime.training, [source for source, _ in examples]

    def passes() -> Tensor:
        total = torch.zeros((), device=model.hardware.device)
        for rows in budget.batches(sources):
            loss = model(model.collate([examples[row] for row in rows])) / divisor
            loss.backward()
            total += loss.detach()
        return total

    return budget.fit_in_memory(passes, sources, undo=model.zero_grad)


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
