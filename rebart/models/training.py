"""Fine-tuning: AdamW, linear decay, clipping, and a checkpoint every few minutes."""

import math
import time
from collections.abc import Sequence
from pathlib import Path

import torch
from datasets import Dataset

from rebart.data.documents import Puzzle
from rebart.errors import UserError
from rebart.models.checkpoints import History, load_checkpoint, save_checkpoint
from rebart.models.network import ReBart
from rebart.models.schedule import chunks, plan_steps, puzzles_for
from rebart.models.settings import Recipe
from rebart.progress import progress_bar, say

CHECKPOINT_SECONDS = 120.0
# Saving all of BART-large takes a while, so a slow save stretches the interval.
TRAINING_PER_SAVE = 50


def train(model: ReBart, split: Dataset, recipe: Recipe, checkpoint: Path) -> History:
    """Train `model` in place, going on from `checkpoint` if it is there."""
    steps = plan_steps(split, recipe)
    optimizer = _make_optimizer(model, recipe)
    history = History()
    if checkpoint.exists():
        history = load_checkpoint(checkpoint, model, optimizer)
        say(f"Resuming training after step {len(history.losses)} of {len(steps)}.")
    model.train()
    done, next_save = len(history.losses), time.monotonic() + CHECKPOINT_SECONDS
    with progress_bar("training", len(steps), "step", done) as bar:
        for step in range(done, len(steps)):
            started = time.monotonic()
            torch.manual_seed(recipe.seed << 32 | step)  # dropout does not depend on a restart
            for group in optimizer.param_groups:
                group["lr"] = group["peak"] * rate_share(step, len(steps), recipe.warmup)
            _take_step(model, optimizer, puzzles_for(steps[step], split, recipe), recipe, history)
            ended = time.monotonic()
            history.seconds += ended - started
            if ended >= next_save:
                save_checkpoint(checkpoint, model, optimizer, history)
                saving = time.monotonic() - ended
                next_save = ended + max(CHECKPOINT_SECONDS, TRAINING_PER_SAVE * saving)
            recent = history.losses[-10:]
            bar.set_postfix(loss=f"{sum(recent) / len(recent):.3f}", refresh=False)
            bar.update()
    return history


def rate_share(step: int, steps: int, warmup: float) -> float:
    """The learning rate as a share of its peak: linearly up, then linearly down."""
    rising = round(warmup * steps)
    return (step + 1) / rising if step < rising else (steps - step) / (steps - rising)


def _make_optimizer(model: ReBart, recipe: Recipe) -> torch.optim.AdamW:
    others = [weight for weight in model.trainable().values() if weight is not model.markers]
    groups = [
        {"params": others, "peak": recipe.learning_rate},
        {"params": [model.markers], "peak": recipe.marker_learning_rate or recipe.learning_rate},
    ]
    return torch.optim.AdamW(groups, weight_decay=0.0, fused=True)


def _take_step(
    model: ReBart,
    optimizer: torch.optim.Optimizer,
    puzzles: Sequence[Puzzle],
    recipe: Recipe,
    history: History,
) -> None:
    examples = [(model.format.source(p.sentences), model.format.target(p.gold)) for p in puzzles]
    target_tokens = sum(len(target) for _, target in examples)
    loss = 0.0
    for batch in chunks(examples, recipe.batch_size):
        share = model(*zip(*batch, strict=True)) / target_tokens
        share.backward()
        loss += share.item()
    norm = torch.nn.utils.clip_grad_norm_(model.trainable().values(), recipe.max_gradient_norm)
    if not math.isfinite(loss + norm.item()):
        raise UserError(
            f"The loss or its gradient is not finite at step {len(history.losses) + 1}: "
            "lower `learning_rate` in the profile, or use precision fp32."
        )
    optimizer.step()
    optimizer.zero_grad()
    history.losses.append(round(loss, 4))
    history.documents += len(examples)
    history.source_tokens += sum(len(source.tokens) for source, _ in examples)
    history.target_tokens += target_tokens
    history.shortened += sum(source.shortened for source, _ in examples)
