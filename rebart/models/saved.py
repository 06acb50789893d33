"""A trained model's folder: `model.json` with its recipe, and the weights that were trained."""

import shutil
from pathlib import Path

from pydantic import BaseModel, ValidationError

from rebart.errors import UserError, summarize
from rebart.files import write_atomically
from rebart.models.checkpoints import load_weights, save_weights
from rebart.models.hardware import choose_hardware
from rebart.models.network import ReBart
from rebart.models.settings import Precision, Recipe

FORMAT_VERSION = 1
CARD, WEIGHTS = "model.json", "weights.safetensors"


class _Versioned(BaseModel):
    format: int


class _Card(_Versioned):
    recipe: Recipe


def save_model(folder: Path, model: ReBart, recipe: Recipe) -> None:
    """The card comes last, so a folder that has one is whole."""
    save_weights(folder / WEIGHTS, model)
    card = _Card(format=FORMAT_VERSION, recipe=recipe)
    write_atomically(folder / CARD, card.model_dump_json(indent=1).encode() + b"\n")
    shutil.copymode(folder / CARD, folder / WEIGHTS)  # safetensors makes its files private


def saved_recipe(folder: Path) -> Recipe:
    path = folder / CARD
    if not (path.is_file() and (folder / WEIGHTS).is_file()):
        raise UserError(f"{folder} holds no model: give a folder that `rebart train` has written.")
    try:
        version = _Versioned.model_validate_json(path.read_bytes()).format
        if version > FORMAT_VERSION:
            raise UserError(f"{path} has format {version}, newer than ours: upgrade rebart.")
        return _Card.model_validate_json(path.read_bytes()).recipe
    except ValidationError as error:
        raise UserError(f"{path} is damaged ({summarize(error)}): restore it.") from None


def load_model(folder: Path, device: str = "auto", precision: Precision = "auto") -> ReBart:
    recipe = saved_recipe(folder)
    model = ReBart(recipe, choose_hardware(device, precision, frozen=bool(recipe.lora_rank)))
    load_saved_weights(folder, model)
    return model


def load_saved_weights(folder: Path, model: ReBart) -> None:
    load_weights(folder / WEIGHTS, model, remedy="restore it, or train it again")
