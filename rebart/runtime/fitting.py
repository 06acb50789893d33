"""Running the training loop: within the memory there is, in any number of processes, resumably.

Under `torchrun`, the processes divide each step's documents between them. The global batch, and so
the result, does not depend on how many processes there are.
"""

import math
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from itertools import tee
from pathlib import Path
from statistics import fmean

import torch
from datasets import Dataset
from torch import Tensor

from rebart.corpora.splits import fingerprint
from rebart.documents import arrange
from rebart.errors import UserError
from rebart.files import digest, file_digest
from rebart.method.backbones import backbone_files
from rebart.method.formats import Example
from rebart.method.recipe import Recipe
from rebart.method.training import backpropagate, make_optimizer, train, training_steps
from rebart.progress import progress_bar, say
from rebart.runtime.checkpoints import History, load_checkpoint, save_checkpoint, save_weights
from rebart.runtime.model import Model
from rebart.runtime.options import UNFINISHED
from rebart.runtime.tracking import Log, no_log

CHECKPOINT_SECONDS = 120.0
TRAINING_TO_SAVING_TIME = 50  # a slow save stretches the interval to this multiple of it
Callbacks = Sequence[tuple[int, Callable[[], object]]]  # each is due at a percentage of the steps


def training_key(recipe: Recipe, split: Dataset, start: Path | None) -> str:
    """A hash of all that decides a training from the weights `start`."""
    inputs = [start and file_digest(start), fingerprint(split), backbone_files(recipe)]
    return digest([asdict(recipe), *inputs])


@contextmanager
def fitted(
    model: Model,
    split: Dataset,
    key: str,
    weights: Path,
    dtype: torch.dtype = torch.float32,
    callbacks: Callbacks = (),
    log: Log = no_log,
) -> Iterator[History]:
    """Train, or resume the training that has this `key`, and save `weights`.

    The checkpoint is kept until the block has written whatever else belongs with them.
    """
    unfinished, is_main = weights.with_name(UNFINISHED), model.hardware.distributed.is_main
    history = fit(model, split, unfinished / f"{key}.safetensors", callbacks, log)
    if is_main:
        save_weights(weights, model, dtype)
    yield history
    if is_main:
        shutil.rmtree(unfinished, ignore_errors=True)  # Windows cannot delete a lock that is held


def fit(
    model: Model, split: Dataset, checkpoint: Path, callbacks: Callbacks = (), log: Log = no_log
) -> History:
    """Train `model` in place by its recipe, resuming from `checkpoint` if that file exists."""
    recipe, distributed = model.recipe, model.hardware.distributed
    total = recipe.steps(len(split))
    optimizer, history = make_optimizer(model), History()
    if checkpoint.exists():
        history = load_checkpoint(checkpoint, model, optimizer)
        say(f"Resuming training after step {len(history.losses)} of {total}.")
    done, next_save = len(history.losses), time.monotonic() + CHECKPOINT_SECONDS
    steps, ahead = tee(training_steps(model.format, split, first=done))
    loop, upcoming = train(model, optimizer, steps, accumulate), next(ahead, None)
    with progress_bar("training", total, "step", done) as bar:
        while step := upcoming:
            started = time.monotonic()
            # Seeded at each step, so that a resumed run gets the same dropout.
            torch.manual_seed(int(digest([recipe.seed, done, distributed.rank]), 16))
            own_loss, norm = next(loop)
            done, upcoming = done + 1, next(ahead, None)  # tokenized while a GPU is still at work
            loss = sum(distributed.gather(own_loss.item()))
            if not math.isfinite(loss + norm.item()):
                raise UserError(
                    f"The loss or its gradient is not finite at step {done}: "
                    "lower `learning_rate` in the profile, or use precision fp32."
                )
            history.add_step(step.examples, loss, seconds=time.monotonic() - started)
            log({"loss": loss, "learning_rate": optimizer.param_groups[0]["lr"]}, done)

            for percent, callback in callbacks:
                if done == math.ceil(percent * total / 100):
                    callback()
                    model.train()
            if distributed.is_main and (now := time.monotonic()) >= next_save:
                save_checkpoint(checkpoint, model, optimizer, history)
                saving = time.monotonic() - now
                next_save = now + max(CHECKPOINT_SECONDS, TRAINING_TO_SAVING_TIME * saving)
            bar.set_postfix(loss=f"{fmean(history.losses[-10:]):.3f}", refresh=False)
            bar.update()
    return history


def accumulate(model: Model, examples: Sequence[Example], divisor: int) -> Tensor:
    """`backpropagate` this process's share, in as few passes as the token budget allows.

    No value is read from the device, so Python can run ahead of a GPU.
    """
    if model.graphs and (loss := model.graphs(model, examples, divisor)) is not None:
        return loss
    distributed, budget = model.hardware.distributed, model.training_budget
    share = examples[distributed.rank :: distributed.size]
    sources = [example.source for example in share]

    def passes() -> Tensor:
        losses = (backpropagate(model, arrange(share, r), divisor) for r in budget.batches(sources))
        return sum(losses, start=torch.zeros((), device=model.device))

    loss = budget.fit_in_memory(passes, sources, undo=model.zero_grad)
    distributed.sum_gradients(weight for weight in model.parameters() if weight.requires_grad)
    return loss
