"""Fine-tuning: AdamW, linear decay, clipping, and a checkpoint every few minutes.

Several processes split each step's documents between them, so the global batch, and with it the
result, does not depend on how many there are.
"""

import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from torch.nn.utils import clip_grad_norm_

from rebart.errors import UserError
from rebart.files import digest
from rebart.models.checkpoints import History, load_checkpoint, save_checkpoint
from rebart.models.formats import Example
from rebart.models.hardware import memory_is_scarce, release_freed_memory
from rebart.models.network import ReBart
from rebart.models.schedule import chunks, plan_steps, puzzles_for
from rebart.models.settings import Recipe
from rebart.models.team import Team
from rebart.progress import progress_bar, say

CHECKPOINT_SECONDS = 120.0
# Saving all of BART-large takes a while, so a slow save stretches the interval.
TRAINING_PER_SAVE = 50
STEPS_PER_RELEASE = 10
# A CPU gains nothing from a larger batch, so one is taken in pieces, for the same gradient.
# 4,096 tokens of long documents would take 12 GB in fp32, and 9 GB in bf16, in each process.
CPU_BATCH_TOKENS = {torch.bfloat16: 2048, torch.float32: 1024}


def train(
    model: ReBart,
    split: Dataset,
    recipe: Recipe,
    checkpoint: Path,
    midway: Sequence[tuple[int, Callable[[], object]]] = (),
) -> History:
    """Train `model` in place, going on from `checkpoint` if it is there.

    Each job of `midway` is done once its percentage of the steps is, before the next checkpoint.
    """
    steps = plan_steps(split, recipe)
    optimizer = _make_optimizer(model, recipe)
    history = History()
    if checkpoint.exists():
        history = load_checkpoint(checkpoint, model, optimizer)
        say(f"Resuming training after step {len(history.losses)} of {len(steps)}.")
    team, on_cpu = model.hardware.team, model.hardware.device.type == "cpu"
    replica = team.replicate(model.train())
    done, next_save = len(history.losses), time.monotonic() + CHECKPOINT_SECONDS
    with progress_bar("training", len(steps), "step", done) as bar:
        for step in range(done, len(steps)):
            started = time.monotonic()
            # Seeded anew, so that dropout does not depend on a restart.
            torch.manual_seed(int(digest([recipe.seed, step, team.rank]), 16))
            for group in optimizer.param_groups:
                group["lr"] = group["peak"] * rate_share(step, len(steps), recipe.warmup)
            puzzles = puzzles_for(steps[step], split, recipe)
            examples = [model.format.example(puzzle) for puzzle in puzzles]
            at_once = recipe.batch_size
            if on_cpu:
                longest = max(len(source.tokens) for source, _ in examples)
                at_once = max(1, min(at_once, CPU_BATCH_TOKENS[model.hardware.floats] // longest))
            loss = _find_gradients(replica, examples, at_once, team)
            norm = clip_grad_norm_(model.trainable().values(), recipe.max_gradient_norm)
            if not math.isfinite(loss + norm.item()):
                raise UserError(
                    f"The loss or its gradient is not finite at step {step + 1}: "
                    "lower `learning_rate` in the profile, or use precision fp32."
                )
            optimizer.step()
            optimizer.zero_grad()
            if on_cpu and ((step + 1) % STEPS_PER_RELEASE == 0 or memory_is_scarce()):
                release_freed_memory()
            history.add_step(examples, loss)
            history.seconds += time.monotonic() - started
            for percent, job in midway:
                if step + 1 == math.ceil(percent * len(steps) / 100):
                    job()
                    model.train()
            ended = time.monotonic()
            if team.leads and ended >= next_save:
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


def _find_gradients(replica: Any, examples: list[Example], batch_size: int, team: Team) -> float:
    """Backpropagate the mean loss per target token, and return it."""
    own = examples[team.rank :: team.size]
    # A process with no document still has to take part in the averaging.
    weight = bool(own) / sum(len(target) for _, target in examples)
    batches = chunks(own or examples[:1], batch_size)
    loss = 0.0
    for batch in batches:
        with team.hold_gradients(replica, hold=batch is not batches[-1]):
            share = replica(*zip(*batch, strict=True)) * weight
            (share * team.size).backward()
        loss += share.item()
    return sum(team.gather(loss))
