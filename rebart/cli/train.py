"""`rebart train`: fine-tuning on a user's documents, with a score before and after."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from rebart.cli.shared import BatchTokensOption, DeviceOption, OutOption, reads_documents
from rebart.corpora.own_corpus import read_own_corpus
from rebart.documents import Document, shuffle, text_key
from rebart.errors import UserError, explained_faults
from rebart.files import exclusive
from rebart.method.recipe import Recipe
from rebart.metrics import score_document
from rebart.ordering.folders import (
    CARD,
    WEIGHTS,
    Card,
    check_vacant,
    load_folder,
    read_card,
    write_card,
)
from rebart.ordering.queries import UNITS_PER_PASS
from rebart.progress import say
from rebart.readers.user_files import ReadOptions
from rebart.resources import RELEASED_MODEL
from rebart.runtime.options import UNFINISHED, RunOptions
from rebart.statistics import score_interval

if TYPE_CHECKING:
    from rebart.runtime.model import Model

FEWEST_DOCUMENTS = 10
HELD_OUT_SHARE, MOST_HELD_OUT = 0.1, 500
DEFAULT_EPOCHS, DEFAULT_DOCUMENTS = 3, 10_000  # whichever is less
RELEASED_RATE = 2e-4  # the learning rate that suited further training of the released model
FROM_A_BACKBONE = Recipe(
    backbone="",
    lora_rank=16,
    marker_start="numbers",
    dropout=0.0,
    reshuffle=True,
    group_by_length=True,
    learning_rate=4e-4,
    marker_learning_rate=2.5e-4,
    warmup=0.08,
)


@reads_documents
def train(
    data: Annotated[Path, Argument(help="Documents in their right order, as for `order`.")],
    out: OutOption,
    model: Annotated[Path | None, Option(help="Go on from this trained model.")] = None,
    backbone: Annotated[str | None, Option(help="Start from this untuned BART or T5.")] = None,
    documents: Annotated[int | None, Option(min=1, help="How many documents to train on.")] = None,
    batch_size: Annotated[int, Option(min=1, help="Documents in a step.")] = 8,
    learning_rate: Annotated[
        float | None, Option(min=1e-9, max=1, help="The peak learning rate.")
    ] = None,
    seed: Annotated[int, Option(min=0, max=2**32 - 1, help="The training's seed.")] = 0,
    batch_tokens: BatchTokensOption = None,
    device: DeviceOption = "auto",
    *,
    reading: ReadOptions,
) -> None:
    """Fine-tune the released model, or another, on your own documents."""
    if model and backbone:
        raise UserError("A model has its own backbone: give --model or --backbone, not both.")
    _check_out(out, data)
    held_out, kept = _hold_out(data, reading)
    say(f"Training on {len(kept):,} documents, with {len(held_out):,} held out.")
    recipe, start = _start(model, backbone)
    recipe = replace(
        recipe,
        documents=documents or min(DEFAULT_EPOCHS * len(kept), DEFAULT_DOCUMENTS),
        batch_size=batch_size,
        accumulation=1,
        learning_rate=learning_rate or recipe.learning_rate,
        seed=seed,
    )

    from rebart.corpora.splits import as_split
    from rebart.method.backbones import resolved_revision
    from rebart.runtime.fitting import fitted, training_key
    from rebart.runtime.hardware import choose_hardware
    from rebart.runtime.loading import load_model

    with (
        explained_faults("training", str(out), "a smaller backbone, or more memory"),
        exclusive(out, lock=out / UNFINISHED / "lock"),
    ):
        _check_out(out, data)  # another command may have finished there meanwhile
        options = RunOptions(device=device, batch_tokens=batch_tokens)
        hardware = choose_hardware(options, frozen=bool(recipe.lora_rank))
        say(f"Starting on {hardware}.")
        network, split = load_model(recipe, hardware, start), as_split(kept)
        before = _scores(network, held_out)
        with fitted(network, split, training_key(recipe, split, start), out / WEIGHTS):
            write_card(out, Card(recipe=replace(recipe, revision=resolved_revision(recipe))))
        del network  # to make room for the saved one
        after = _scores(load_folder(out, device), held_out)
    print(f"{len(held_out):,} held-out documents, with 95% intervals")
    print(f"before  {before}\nafter   {after}")


def _start(model: Path | None, backbone: str | None) -> tuple[Recipe, Path | None]:
    """The recipe and the weights to go on from."""
    if backbone:
        folder = Path(backbone).expanduser()
        name = str(folder.absolute()) if folder.is_dir() else backbone
        return replace(FROM_A_BACKBONE, backbone=name), None
    recipe = read_card(model := model or RELEASED_MODEL).recipe
    if model == RELEASED_MODEL:
        recipe = replace(recipe, learning_rate=RELEASED_RATE, marker_learning_rate=None)
    return recipe, model / WEIGHTS


def _scores(model: "Model", documents: list[Document]) -> str:
    from rebart.method.decoding import constrained_decode
    from rebart.runtime.batched_decoding import in_batches

    puzzles = [shuffle(document) for document in documents]
    sources = [model.format.source(puzzle.sentences) for puzzle in puzzles]
    scored = [
        score_document(puzzle.gold, found.order, sentences=puzzle.sentences)
        for puzzle, found in zip(
            puzzles, in_batches(constrained_decode, model, sources), strict=True
        )
    ]
    means = {metric: score_interval(scored, metric) for metric in ("acc", "pmr", "tau")}
    return "  ".join(f"{m} {e.value:6.3f} [{e.low:.3f}, {e.high:.3f}]" for m, e in means.items())


def _check_out(out: Path, data: Path) -> None:
    if data.is_dir() and out.resolve().is_relative_to(data.resolve()):
        raise UserError(f"{out} is among the documents in {data}: choose another --out.")
    resumable = (out / UNFINISHED).is_dir() and not (out / CARD).exists()
    if not resumable:
        check_vacant(out)


def _hold_out(data: Path, reading: ReadOptions) -> tuple[list[Document], list[Document]]:
    """(held out, training): the files' own split, or else one by a hash of the text.

    Long documents are cut into parts only afterwards.
    """
    by_split, count = defaultdict[str, dict[bytes, Document]](dict), 0
    for item in read_own_corpus(data, reading):
        count += 1
        if len(units := item.document.sentences) > 1:
            by_split[item.split or "train"].setdefault(text_key(units), item.document)
    unseen = by_split["validation"] | by_split["test"]
    kept = [by_split["train"][key] for key in sorted(by_split["train"]) if key not in unseen]
    if len(kept) < FEWEST_DOCUMENTS:
        raise UserError(
            f"{data} has {len(kept)} different documents of two or more units to train on: "
            f"training needs {FEWEST_DOCUMENTS}, each in its right order."
        )
    if left_out := count - len(kept) - len(unseen):
        say(f"Left out, as repeats or as having one unit: {left_out:,} of the documents.")
    if unseen:
        split = "validation" if by_split["validation"] else "test"
        say(f"Only the training split of {data} is trained on, and its {split} split is scored.")
        held_out = [by_split[split][key] for key in sorted(by_split[split])[:MOST_HELD_OUT]]
    else:
        size = min(MOST_HELD_OUT, ceil(HELD_OUT_SHARE * len(kept)))
        held_out, kept = kept[:size], kept[size:]
    return list(_excerpts(held_out)), list(_excerpts(kept))


def _excerpts(documents: list[Document]) -> Iterator[Document]:
    for document in documents:
        size = len(document.sentences)
        parts = ceil(size / UNITS_PER_PASS)
        for part in range(parts):
            units = document.sentences[part * size // parts : (part + 1) * size // parts]
            yield Document(document.id, units)
