"""Making a model that is ready for use on its hardware."""

from dataclasses import asdict, replace
from importlib.metadata import version
from itertools import chain
from pathlib import Path

import torch

from rebart.errors import UserError
from rebart.files import digest, file_digest
from rebart.method.backbones import resolved_revision
from rebart.method.recipe import Recipe
from rebart.runtime import cpu, cuda
from rebart.runtime.checkpoints import load_weights
from rebart.runtime.cpu.rounded import restore_rounded_layers
from rebart.runtime.hardware import Hardware
from rebart.runtime.model import Model
from rebart.runtime.weight_cache import Tensors, cached_weights


def load_model(
    recipe: Recipe, hardware: Hardware, weights: Path | None = None, inference_only: bool = False
) -> Model:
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
        cuda.optimize(model)
    if tokens := hardware.options.batch_tokens:
        model.training_budget.tokens = model.decoding_budget.tokens = tokens
    return model


def load_unoptimized(recipe: Recipe, hardware: Hardware, weights: Path | None) -> Model:
    """The network on stock transformers and peft, with none of the speed-ups."""
    model = Model(recipe, hardware)
    if weights:
        load_weights(weights, model, remedy="restore it, or train it again")
    return model


def load_for_inference(recipe: Recipe, hardware: Hardware, weights: Path) -> Model:
    """`load_model` for inference. On a CPU, the merged and rounded weights come from a cache."""
    if not (recipe.lora_rank and hardware.device.type == "cpu"):
        return load_model(recipe, hardware, weights, inference_only=True)

    def prepare() -> Tensors:
        return _tensors(load_model(recipe, hardware, weights, inference_only=True))

    cpu.use_one_thread_if_forked()
    # Without adapters, the backbone's file is only mapped into memory, so this is quick.
    model = Model(replace(recipe, lora_rank=None), hardware).requires_grad_(False).eval()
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
    folders = (Path(__file__).parents[1] / name for name in ("method", "runtime"))
    code = [file_digest(file) for folder in folders for file in sorted(folder.rglob("*.py"))]
    libraries = [version(name) for name in ("torch", "transformers", "peft")]
    return digest([model, hardware.precision, processor, code, libraries])


def _tensors(model: Model) -> Tensors:
    """Unlike `state_dict`, this names a tied weight only once."""
    return dict(chain(model.named_parameters(), model.named_buffers()))
