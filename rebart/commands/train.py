"""`rebart train`: fine-tuning on a user's documents, with a score before and after."""

import shutil
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING

from rebart.data.documents import Document, shuffle, text_key
from rebart.data.own_corpus import read_own_corpus
from rebart.data.user_files import ReadOptions
from rebart.errors import UserError, explained_faults
from rebart.experiments.profiles import load_profile
from rebart.files import digest, exclusive, file_digest
from rebart.metrics import DocumentScore, score_document
from rebart.models.cards import CARD, WEIGHTS, Card, check_vacant, read_card, write_card
from rebart.models.settings import UNITS_PER_PASS, Recipe
from rebart.progress import say
from rebart.resources import RELEASED_MODEL

if TYPE_CHECKING:
    from rebart.models.network import ReBart

FEWEST_DOCUMENTS = 10
HELD_OUT_SHARE, MOST_HELD_OUT = 0.1, 500
DEFAULT_EPOCHS, DEFAULT_DOCUMENTS = 3, 10_000  # whichever is less
RELEASED_RATE = 2e-4  # the learning rate that suited further training of the released model
UNFINISHED = ".unfinished"


@dataclass(frozen=True)
class TrainOptions:
    """Options of `rebart train`. None means the default."""

    model: Path | None = None
    backbone: str | None = None
    documents: int | None = None
    batch_size: int = 8
    learning_rate: float | None = None
    seed: int = 0
    batch_tokens: int | None = None


def train_on_files(
    data: Path, out: Path, read_options: ReadOptions, options: TrainOptions, device: str
) -> dict[str, list[DocumentScore]]:
    """Write the model to `out`. Returns the held-out documents' scores before and after."""
    if options.model and options.backbone:
        raise UserError("A model has its own backbone: give --model or --backbone, not both.")
    if not (options.model or options.backbone):
        options = replace(options, model=RELEASED_MODEL)
    _check_out(out, data)
    held_out, kept = _hold_out(data, read_options)
    say(f"Training on {len(kept):,} documents, with {len(held_out):,} held out.")

    from rebart.data.corpora import as_split, fingerprint
    from rebart.models.backbones import backbone_files, resolved_revision
    from rebart.models.checkpoints import save_weights
    from rebart.models.hardware import choose_hardware
    from rebart.models.loading import load_folder, load_model
    from rebart.models.training import train

    recipe, split = _recipe(options, len(kept)), as_split(kept)
    start, unfinished = options.model and options.model / WEIGHTS, out / UNFINISHED
    with (
        explained_faults("training", str(out), "a smaller backbone, or more memory"),
        exclusive(out, lock=unfinished / "lock"),
    ):
        _check_out(out, data)  # another command may have finished there meanwhile
        hardware = choose_hardware(
            device, frozen=bool(recipe.lora_rank), batch_tokens=options.batch_tokens
        )
        say(f"Starting on {hardware}.")
        model = load_model(recipe, hardware, start)
        before = _score(model, held_out)
        key = [asdict(recipe), start and file_digest(start), fingerprint(split)]
        train(model, split, unfinished / f"{digest([*key, *backbone_files(recipe)])}.safetensors")
        save_weights(out / WEIGHTS, model)
        write_card(out, Card(recipe=replace(recipe, revision=resolved_revision(recipe))))
        shutil.rmtree(unfinished, ignore_errors=True)  # Windows cannot delete a lock that is held
        del model  # to make room for the saved one
        return {"before": before, "after": _score(load_folder(out, device), held_out)}


def describe_scores(scores: dict[str, list[DocumentScore]]) -> str:
    from rebart.analysis.statistics import score_interval

    lines = [f"{len(scores['after']):,} held-out documents, with 95% intervals"]
    for when, scored in scores.items():
        estimates = {metric: score_interval(scored, metric) for metric in ("acc", "pmr", "tau")}
        cells = (f"{m} {e.value:6.3f} [{e.low:.3f}, {e.high:.3f}]" for m, e in estimates.items())
        lines.append(f"{when:<8}{'  '.join(cells)}")
    return "\n".join(lines)


def _check_out(out: Path, data: Path) -> None:
    if data.is_dir() and out.resolve().is_relative_to(data.resolve()):
        raise UserError(f"{out} is among the documents in {data}: choose another --out.")
    resumable = (out / UNFINISHED).is_dir() and not (out / CARD).exists()
    if not resumable:
        check_vacant(out)


def _hold_out(data: Path, read_options: ReadOptions) -> tuple[list[Document], list[Document]]:
    """(held out, training): the files' own split, or else one by a hash of the text.

    Long documents are cut into parts only afterwards.
    """
    by_split, count = defaultdict[str, dict[bytes, Document]](dict), 0
    for item in read_own_corpus(data, read_options):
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


def _recipe(options: TrainOptions, size: int) -> Recipe:
    recipe = (
        read_card(options.model).recipe
        if options.model
        else _backbone_recipe(str(options.backbone))
    )
    if options.model == RELEASED_MODEL:
        recipe = replace(recipe, learning_rate=RELEASED_RATE, marker_learning_rate=None)
    return replace(
        recipe,
        documents=options.documents or min(DEFAULT_EPOCHS * size, DEFAULT_DOCUMENTS),
        batch_size=options.batch_size,
        accumulation=1,
        learning_rate=options.learning_rate or recipe.learning_rate,
        seed=options.seed,
    )


def _backbone_recipe(backbone: str) -> Recipe:
    folder = Path(backbone).expanduser()
    return replace(
        load_profile("cpu").recipes["rocstories"],
        backbone=str(folder.absolute()) if folder.is_dir() else backbone,
        revision=None,
        max_sentence_tokens=None,
    )


def _score(model: "ReBart", documents: list[Document]) -> list[DocumentScore]:
    from rebart.models.inference import predict_orders

    puzzles = [shuffle(document) for document in documents]
    orders = predict_orders(model, [model.format.source(puzzle.sentences) for puzzle in puzzles])
    return [score_document(p.gold, order) for p, (order, _) in zip(puzzles, orders, strict=True)]
