"""A model as a plain transformers checkpoint, which needs neither this package nor peft."""

import shutil
from pathlib import Path
from string import Template
from typing import Any

import torch
from transformers import AddedToken, GenerationConfig

from rebart.method.formats import ADDED_TOKENS
from rebart.method.recipe import Recipe
from rebart.ordering.queries import UNITS_PER_PASS
from rebart.runtime.hardware import choose_hardware
from rebart.runtime.loading import load_unoptimized
from rebart.runtime.model import Model
from rebart.runtime.options import RunOptions

MODEL_CARD = Path(__file__).with_name("stock_card.md")
NEVER = -1e4  # a logit's bias that rules its token out, and still fits fp16


def save_stock_checkpoint(recipe: Recipe, weights: Path, folder: Path) -> None:
    """Write the weights, the tokenizer and a model card."""
    hardware = choose_hardware(RunOptions(device="cpu", precision="fp32"))
    model = load_unoptimized(recipe, hardware, weights)
    form = model.format
    model.merge_lora()
    # `lstrip` drops the space before a marker, as `Format` has none there.
    form.tokenizer.add_tokens([AddedToken(t, lstrip=True, normalized=False) for t in ADDED_TOKENS])
    marker_ids = form.tokenizer.convert_tokens_to_ids(list(ADDED_TOKENS))
    _embed_markers(model, marker_ids)
    backbone = model.backbone
    backbone.generation_config = GenerationConfig(
        decoder_start_token_id=form.decoder_start_id,
        forced_bos_token_id=form.tokenizer.bos_token_id,
        eos_token_id=form.eos_id,
        pad_token_id=form.tokenizer.pad_token_id,
        suppress_tokens=marker_ids,
        max_new_tokens=len(form.bos) + 2 * UNITS_PER_PASS,
    )
    backbone.save_pretrained(folder)
    form.tokenizer.save_pretrained(folder)
    cut = recipe.max_sentence_tokens
    card = Template(MODEL_CARD.read_text(encoding="utf-8")).substitute(
        backbone=Path(recipe.backbone).name if Path(recipe.backbone).is_dir() else recipe.backbone,
        most_sentences=UNITS_PER_PASS,
        most_tokens=f"{recipe.max_source_tokens:,}",
        sentence_limit=f", and on sentences cut to {cut} tokens" if cut else "",
    )
    (folder / "README.md").write_text(card, encoding="utf-8")
    for file in folder.glob("*.safetensors"):  # safetensors makes its files private
        shutil.copymode(folder / "README.md", file)


@torch.no_grad()
def _embed_markers(model: Model, marker_ids: list[int]) -> None:
    """Move the markers into the backbone's embedding matrix.

    The output layer shares that matrix, and a marker's logit would then beat its number's. So the
    markers are suppressed in `generate`, and for BART also by the output layer's bias.
    """
    backbone: Any = model.backbone
    size = max(model.format.vocab_size, max(marker_ids) + 1)
    backbone.resize_token_embeddings(size, mean_resizing=False)
    embeddings = backbone.get_input_embeddings()
    embeddings.weight[marker_ids] = model.markers / getattr(embeddings, "embed_scale", 1.0)
    if model.is_bart:
        backbone.final_logits_bias[0, marker_ids] = NEVER
