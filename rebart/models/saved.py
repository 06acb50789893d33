"""A trained model's folder: its card, and the weights that were trained."""

from pathlib import Path

from rebart.models.cards import WEIGHTS, Card, read_card, write_card
from rebart.models.checkpoints import load_weights, save_weights
from rebart.models.hardware import choose_hardware
from rebart.models.network import ReBart
from rebart.models.settings import Precision, Recipe


def save_model(folder: Path, model: ReBart, recipe: Recipe) -> None:
    save_weights(folder / WEIGHTS, model)
    write_card(folder, Card(recipe=recipe))


def load_model(folder: Path, device: str = "auto", precision: Precision = "auto") -> ReBart:
    recipe = read_card(folder).recipe
    model = ReBart(recipe, choose_hardware(device, precision, frozen=bool(recipe.lora_rank)))
    load_saved_weights(folder, model)
    return model


def load_saved_weights(folder: Path, model: ReBart) -> None:
    load_weights(folder / WEIGHTS, model, remedy="restore it, or train it again")
