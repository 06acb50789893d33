"""A model's folder: its weights, and a card with their recipe and their calibration."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel, FiniteFloat, ValidationError

from rebart.errors import UserError, summarize
from rebart.files import write_atomically
from rebart.method.recipe import Recipe
from rebart.runtime.options import Precision, RunOptions

if TYPE_CHECKING:
    from rebart.runtime.model import Model

FORMAT_VERSION = 1
CARD, WEIGHTS = "model.json", "weights.safetensors"


class Calibration(BaseModel):
    """A logistic model of whether an order is exactly right."""

    intercept: FiniteFloat
    slopes: tuple[FiniteFloat, FiniteFloat]  # of `calibration_features`

    def __call__(self, probability: float, units: int) -> float:
        if units == 1:
            return 1.0
        terms = zip(self.slopes, calibration_features(probability, units), strict=True)
        log_odds = self.intercept + sum(slope * feature for slope, feature in terms)
        return 1 / (1 + math.exp(min(-log_odds, 700)))


class _Versioned(BaseModel):
    format: int


class Card(_Versioned):
    format: int = FORMAT_VERSION
    recipe: Recipe
    calibrations: dict[str, Calibration] = {}  # by decoding


def calibration_features(probability: float, units: int) -> tuple[float, float]:
    """The log-odds that the model gives its order, and the logarithm of the document's length."""
    held = min(max(probability, 1e-12), 1 - 1e-6)
    return math.log(held / (1 - held)), math.log(units)


def check_vacant(out: Path) -> None:
    if out.is_file() or any(out.glob("*")):
        raise UserError(f"{out} is not empty, and would be overwritten: choose another --out.")


def write_card(folder: Path, card: Card) -> None:
    """Call this after writing the weights, so that a folder with a card is complete."""
    write_atomically(folder / CARD, card.model_dump_json(indent=1).encode() + b"\n")


def read_card(folder: Path) -> Card:
    path = folder / CARD
    if not (path.is_file() and (folder / WEIGHTS).is_file()):
        raise UserError(f"{folder} holds no model: give a folder that `rebart train` has written.")
    try:
        version = _Versioned.model_validate_json(path.read_bytes()).format
        if version > FORMAT_VERSION:
            raise UserError(f"{path} has format {version}, newer than ours: upgrade rebart.")
        return Card.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise UserError(f"{path} is damaged ({summarize(error)}): restore it.") from None


def load_folder(folder: Path, device: str = "auto", precision: Precision = "auto") -> "Model":
    """The model in a folder that `rebart train` or `rebart export` wrote, for inference."""
    recipe, options = read_card(folder).recipe, RunOptions(device=device, precision=precision)
    from rebart.runtime.hardware import choose_hardware
    from rebart.runtime.loading import load_for_inference

    hardware = choose_hardware(options, frozen=bool(recipe.lora_rank))
    return load_for_inference(recipe, hardware, folder / WEIGHTS)
