"""Making a model that is ready for use on its hardware."""

from dataclasses import asdict, replace
from importlib.metadata import version
from itertools import chain
from pathlib import Path

import torch

from rebart.errors import UserError
from rebart.files import digest, file_digest
from rebart.models import cpu, gpu
from rebart.models.backbones import resolved_revision
from rebart.models.cards import WEIGHTS, read_card
from rebart.models.checkpoints import load_weights
from rebart.models.cpu.rounded import restore_rounded_layers
from rebart.models.hardware import Hardware, choose_hardware
from rebart.models.network import ReBart
from rebart.models.settings import Precision, Recipe
from rebart.models.weight_cache import Tensors, cached_weights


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


def load_folder(folder: Path, device: str = "auto", precision: Precision = "auto") -> ReBart:
    """The model in a folder that `rebart train` or `rebart export` wrote, for inference."""
    recipe = read_card(folder).recipe
    hardware = choose_hardware(device, precision, frozen=bool(recipe.lora_rank))
    if recipe.lora_rank and hardware.device.type == "cpu":
        return _load_through_cache(recipe, hardware, folder / WEIGHTS)
    return load_model(recipe, hardware, folder / WEIGHTS, inference_only=True)


def _load_through_cache(recipe: Recipe, hardware: Hardware, weights: Path) -> ReBart:
    """`load_model` for inference, without the seconds that a CPU takes to merge and to round."""

    def prepare() -> Tensors:
        return _tensors(load_model(recipe, hardware, weights, inference_only=True))

    cpu.use_one_thread_if_forked()
    # Without adapters, the backbone's file is only mapped into memory, so this is quick.
    model = ReBart(replace(recipe, lora_rank=None), hardware).requires_grad_(False).eval()
    model.recipe = recipe
    prepared = cached_weights(_cache_key(recipe, hardware, weights), prepare)
    restore_rounded_layers(model, prepared)
    for name, tensor in _tensors(model).items():
        tensor.data = prepared[name]
    cpu.optimize(model, inference_only=True)
    return model


def _cache_key(recipe: Recipe, hardware: Hardware, weights: Path) -> str:
    """A hash of all that decides the prepared weights."""
    model = [asdict(recipe), resolved_revision(recipe), file_digest(weights)]
    processor = [dict(torch.cpu.get_capabilities()), torch.backends.cpu.get_cpu_capability()]
    code = [file_digest(file) for file in sorted(Path(__file__).parent.rglob("*.py"))]
    libraries = [version(name) for name in ("torch", "transformers", "peft")]
    return digest([model, hardware.precision, processor, code, libraries])


def _tensors(model: ReBart) -> Tensors:
    """Unlike `state_dict`, this names a tied weight only once."""
    return dict(chain(model.named_parameters(), model.named_buffers()))
