"""Making a model that is ready for use on its hardware."""

from dataclasses import replace
from pathlib import Path

from rebart.errors import UserError
from rebart.models import cpu, gpu
from rebart.models.cards import WEIGHTS, read_card
from rebart.models.checkpoints import load_weights
from rebart.models.hardware import Hardware, choose_hardware
from rebart.models.network import ReBart
from rebart.models.settings import Precision, Recipe


def load_model(
    recipe: Recipe, hardware: Hardware, weights: Path | None = None, inference_only: bool = False
) -> ReBart:
    """A model with `weights`, or an untrained one. `inference_only` trades learning for speed."""
    if hardware.precision == "int8" and not recipe.lora_rank:
        raise UserError("Precision int8 is for frozen weights: set lora_rank, or use auto.")
    cpu.use_one_thread_if_forked()
    model = load_unoptimized(recipe, hardware, weights)
    if inference_only:
        model.merge_lora()
        model.eval()
    if hardware.device.type == "cpu":
        cpu.optimize(model, inference_only)
    elif hardware.device.type == "cuda":
        gpu.optimize(model)
    if hardware.batch_tokens:
        model.runtime.training.tokens = model.runtime.decoding.tokens = hardware.batch_tokens
    return model


def load_unoptimized(recipe: Recipe, hardware: Hardware, weights: Path | None) -> ReBart:
    """The network on stock transformers and peft, with none of the speed-ups."""
    model = ReBart(recipe, hardware)
    if weights:
        load_weights(weights, model, remedy="restore it, or train it again")
    return model


def load_folder(
    folder: Path, device: str = "auto", precision: Precision = "auto", brief: bool = False
) -> ReBart:
    """The model in a folder that `rebart train` or `rebart export` wrote, for inference.

    For a `brief` job, a CPU reads the backbone's fp32 file in place, since converting, merging and
    packing the weights would take longer than the job itself.
    """
    recipe = read_card(folder).recipe
    hardware = choose_hardware(device, precision, frozen=bool(recipe.lora_rank))
    if brief and precision == "auto" and hardware.device.type == "cpu":
        return load_model(recipe, replace(hardware, precision="fp32"), folder / WEIGHTS).eval()
    return load_model(recipe, hardware, folder / WEIGHTS, inference_only=True)
