"""`rebart train`: fine-tuning on a user's documents, with a score before and after."""

import shutil
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING

from rebart.analysis.metrics import Outcome, judge
from rebart.data.documents import Document, shuffle, text_key
from rebart.data.entries import ReadOptions
from rebart.data.user_files import read_documents
from rebart.errors import UserError
from rebart.experiments.faults import explained_faults
from rebart.experiments.profiles import load_profile
from rebart.files import digest, exclusive, file_digest
from rebart.models.cards import CARD, WEIGHTS, check_vacant, read_card
from rebart.models.settings import ONE_PASS, Recipe
from rebart.progress import say
from rebart.resources import RELEASED_MODEL

if TYPE_CHECKING:
    from rebart.models.network import ReBart

FEWEST_DOCUMENTS = 10
HELD_OUT_SHARE, MOST_HELD_OUT = 0.1, 500
DEFAULT_EPOCHS, DEFAULT_DOCUMENTS = 3, 10_000  # whichever is less
RELEASED_RATE = 2e-4  # as in the trials that went on from it; its own is only its last stage's
UNFINISHED = ".unfinished"


@dataclass(frozen=True)
class Wishes:
    """None leaves a choice to us."""

    model: Path | None = None
    backbone: str | None = None
    documents: int | None = None
    batch_size: int = 8
    learning_rate: float | None = None
    seed: int = 0


def train_own(
    data: Path, out: Path, reading: ReadOptions, wishes: Wishes, device: str
) -> dict[str, list[Outcome]]:
    """Write the model to `out`. Returns how the held-out documents went before and after."""
    if wishes.model and wishes.backbone:
        raise UserError("A model has its own backbone: give --model or --backbone, not both.")
    if not (wishes.model or wishes.backbone):
        wishes = replace(wishes, model=RELEASED_MODEL)
    _check_out(out, data)
    held_out, kept = _hold_out(data, reading)
    say(f"Training on {len(kept):,} documents, with {len(held_out):,} held out.")

    from rebart.data.corpora import as_split, fingerprint
    from rebart.models.backbones import backbone_files, resolved_revision
    from rebart.models.hardware import choose_hardware
    from rebart.models.network import ReBart
    from rebart.models.saved import load_saved_weights, save_model
    from rebart.models.training import train

    recipe, split = _recipe(wishes, len(kept)), as_split(kept)
    unfinished = out / UNFINISHED
    with (
        explained_faults("training", str(out), "a smaller --batch-size"),
        exclusive(out, lock=unfinished / "lock"),
    ):
        _check_out(out, data)  # another command may have finished there meanwhile
        model = ReBart(recipe, choose_hardware(device, frozen=bool(recipe.lora_rank)))
        if wishes.model:
            load_saved_weights(wishes.model, model)
        before = _try(model, held_out)
        start = wishes.model and file_digest(wishes.model / WEIGHTS)
        key = digest([asdict(recipe), start, fingerprint(split), *backbone_files(recipe)])
        train(model, split, recipe, unfinished / f"{key}.safetensors")
        save_model(out, model, replace(recipe, revision=resolved_revision(recipe)))
        shutil.rmtree(unfinished, ignore_errors=True)  # Windows cannot delete a lock that is held
        model.finish()
        return {"before": before, "after": _try(model, held_out)}


def _check_out(out: Path, data: Path) -> None:
    if data.is_dir() and out.resolve().is_relative_to(data.resolve()):
        raise UserError(f"{out} is among the documents in {data}: choose another --out.")
    resumable = (out / UNFINISHED).is_dir() and not (out / CARD).exists()
    if not resumable:
        check_vacant(out)


def _hold_out(data: Path, reading: ReadOptions) -> tuple[list[Document], list[Document]]:
    """Whole documents are held out, by their text, before long ones are cut up."""
    texts, count = dict[bytes, Document](), 0
    for entry in read_documents(data, reading):
        count += 1
        if len(entry.units) > 1:
            texts.setdefault(text_key(entry.in_order), Document(entry.id, tuple(entry.in_order)))
    if len(texts) < FEWEST_DOCUMENTS:
        raise UserError(
            f"{data} has {len(texts)} different documents of two or more units: training needs "
            f"{FEWEST_DOCUMENTS}, each in its right order."
        )
    if count > len(texts):
        say(f"Left out, as repeats or as having one unit: {count - len(texts):,} of the documents.")
    drawn = [texts[key] for key in sorted(texts)]
    size = min(MOST_HELD_OUT, ceil(HELD_OUT_SHARE * len(drawn)))
    return list(_excerpts(drawn[:size])), list(_excerpts(drawn[size:]))


def _excerpts(documents: list[Document]) -> Iterator[Document]:
    for document in documents:
        size = len(document.sentences)
        parts = ceil(size / ONE_PASS)
        for part in range(parts):
            units = document.sentences[part * size // parts : (part + 1) * size // parts]
            yield Document(document.id, units)


def _recipe(wishes: Wishes, size: int) -> Recipe:
    recipe = read_card(wishes.model).recipe if wishes.model else _fresh(str(wishes.backbone))
    if wishes.model == RELEASED_MODEL:
        recipe = replace(recipe, learning_rate=RELEASED_RATE, marker_learning_rate=None)
    return replace(
        recipe,
        documents=wishes.documents or min(DEFAULT_EPOCHS * size, DEFAULT_DOCUMENTS),
        batch_size=wishes.batch_size,
        accumulation=1,
        learning_rate=wishes.learning_rate or recipe.learning_rate,
        seed=wishes.seed,
    )


def _fresh(backbone: str) -> Recipe:
    folder = Path(backbone).expanduser()
    return replace(
        load_profile("cpu").recipes["rocstories"],
        backbone=str(folder.absolute()) if folder.is_dir() else backbone,
        revision=None,
        max_sentence_tokens=None,
    )


def _try(model: "ReBart", documents: list[Document]) -> list[Outcome]:
    from rebart.models.decoding import constrain

    puzzles = [shuffle(document) for document in documents]
    found = constrain(model, [model.format.source(puzzle.sentences) for puzzle in puzzles])
    return [judge(p.gold, each.order) for p, each in zip(puzzles, found, strict=True)]
