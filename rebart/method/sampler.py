"""Which documents each training step sees. It depends on the recipe and the corpus alone.

So a resumed run goes on exactly where it stopped, and runs that differ in backbone or format see
the same documents in the same order.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from datasets import Dataset
from numpy.typing import NDArray

from rebart.corpora.splits import documents
from rebart.documents import Puzzle, permutation, shuffle
from rebart.errors import UserError
from rebart.method.recipe import Recipe

Draws = NDArray[np.int64]  # indices of examples, as epoch * corpus size + row
STEPS_SORTED_TOGETHER = 50
ROUGH_TOKEN = re.compile(r"'?\w{1,12}|\S")


def plan_steps(split: Dataset, recipe: Recipe) -> list[Draws]:
    """The draws of each optimizer step."""
    size, total = len(split), recipe.documents_seen(len(split))
    rng = np.random.RandomState(recipe.seed)  # the generator whose stream NumPy never changes
    epochs = range(-(-total // size))
    draws = np.concatenate([epoch * size + rng.permutation(size) for epoch in epochs])[:total]
    if not recipe.group_by_length:
        return _cut(draws, recipe.step_size)
    lengths = np.fromiter((_rough_length(d.sentences) for d in documents(split)), dtype=np.int64)
    steps: list[Draws] = []
    for pool in _cut(draws, recipe.step_size * STEPS_SORTED_TOGETHER):
        similar = _cut(pool[np.argsort(lengths[pool % size], kind="stable")], recipe.step_size)
        steps += [similar[i] for i in rng.permutation(len(similar))]
    return steps


def schedule_steps(corpus_size: int, recipe: Recipe) -> int:
    """The steps that the learning-rate schedule spans: training's own, or `schedule_epochs`."""
    seen = recipe.documents_seen(corpus_size)
    scheduled = recipe.schedule_epochs * corpus_size if recipe.schedule_epochs else seen
    if scheduled < seen:
        raise UserError("The schedule ends before training does: raise `schedule_epochs`.")
    return -(-scheduled // recipe.step_size)


def puzzles_for(draws: Draws, split: Dataset, recipe: Recipe) -> list[Puzzle]:
    """The shuffled documents of one step."""
    epochs, rows = np.divmod(draws, len(split))
    puzzles = []
    for epoch, document in zip(epochs.tolist(), documents(split, rows.tolist()), strict=True):
        seed = f"train/{recipe.seed}/{epoch if recipe.reshuffle else 0}"
        puzzle = shuffle(document, seed, anew=recipe.reshuffle)
        if recipe.targets == "shuffled":
            arbitrary = permutation(len(puzzle.gold), "target", recipe.seed, puzzle.sentences)
            puzzle = replace(puzzle, gold=tuple(arbitrary))
        puzzles.append(puzzle)
    return puzzles


def _cut(draws: Draws, size: int) -> list[Draws]:
    return np.split(draws, range(size, len(draws), size))


def _rough_length(sentences: Sequence[str]) -> int:
    """About the number of tokens, without depending on a tokenizer."""
    return sum(1 + len(ROUGH_TOKEN.findall(sentence)) for sentence in sentences)
