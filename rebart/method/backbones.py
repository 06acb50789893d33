"""Loading a pretrained BART or T5, or making a tiny untrained one that needs no download."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import try_to_load_from_cache
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForSeq2SeqLM, AutoTokenizer

from rebart.corpora.built_in import toy_words
from rebart.errors import UserError, is_out_of_memory, summarize
from rebart.files import digest, file_digest
from rebart.method.formats import NUM_MARKERS, Format
from rebart.method.recipe import Recipe

TINY: dict[str, dict[str, Any]] = {
    "tiny-bart": {
        "model_type": "bart",
        "d_model": 64,
        "init_std": 0.15,  # with the usual 0.02, attention stays uniform for thousands of steps
        **{f"{side}_layers": 2 for side in ("encoder", "decoder")},
        **{f"{side}_attention_heads": 4 for side in ("encoder", "decoder")},
        **{f"{side}_ffn_dim": 128 for side in ("encoder", "decoder")},
    },
    "tiny-t5": {
        "model_type": "t5",
        "d_model": 64,
        "d_kv": 16,
        "d_ff": 128,
        "num_layers": 2,
        "num_heads": 4,
        "decoder_start_token_id": 1,
    },
}
BACKBONE_SUFFIXES = (".safetensors", ".bin", ".json", ".model", ".txt")
NO_CONVERSION = "DISABLE_SAFETENSORS_CONVERSION"
DROPOUTS = {
    "bart": ("dropout", "attention_dropout", "activation_dropout"),
    "t5": ("dropout_rate",),
}


def load_backbone(recipe: Recipe, dtype: torch.dtype = torch.float32) -> tuple[Any, Format]:
    """The transformers model, and the recipe's format on its tokenizer."""
    backbone, tokenizer = (_tiny if recipe.backbone in TINY else _pretrained)(recipe, dtype)
    vocab_size = len(backbone.get_input_embeddings().weight)
    return backbone, Format(recipe, tokenizer, vocab_size, backbone.config.decoder_start_token_id)


def backbone_files(recipe: Recipe) -> list[str]:
    """The hash of each file of a backbone that is a folder, by which its changes are noticed."""
    folder = Path(recipe.backbone)
    files = [] if recipe.backbone in TINY else sorted(folder.glob("[!.]*"))
    return [file_digest(file) for file in files if file.suffix in BACKBONE_SUFFIXES]


def resolved_revision(recipe: Recipe) -> str | None:
    """The commit of a backbone that has been loaded from the hub, or the hash of a folder."""
    if recipe.backbone in TINY:
        return None
    if Path(recipe.backbone).is_dir():
        return digest(backbone_files(recipe))
    config = try_to_load_from_cache(recipe.backbone, "config.json", revision=recipe.revision)
    return Path(config).parent.name if isinstance(config, str) else recipe.revision


def _pretrained(recipe: Recipe, dtype: torch.dtype) -> tuple[Any, Any]:
    name = recipe.backbone
    is_folder = Path(name).is_dir()
    if is_folder and recipe.revision and recipe.revision != (found := resolved_revision(recipe)):
        raise UserError(
            f"The backbone in {name} has changed: its files have the hash {found}, and the "
            f"revision should be {recipe.revision}. Restore them, or train a new model on them."
        )
    try:
        with _quiet_transformers():
            return _load_whole(recipe, dtype)
    except Exception as error:  # torch and tokenizers raise all kinds for a damaged file
        if isinstance(error, UserError) or is_out_of_memory(error):
            raise
        remedy = (
            "Check that the folder has whole weights, a config and a tokenizer"
            if is_folder
            else "Check the name and the network, since its first use downloads it from the "
            "Hugging Face hub. If the download is damaged, delete it from the hub's cache"
        )
        cause = summarize(error)
        raise UserError(f"Cannot load the backbone {name!r} ({cause}). {remedy}.") from None


def _load_whole(recipe: Recipe, dtype: torch.dtype) -> tuple[Any, Any]:
    """transformers makes up what it cannot find: random weights, or a tokenizer with no words."""
    name = recipe.backbone
    origin: dict[str, Any] = {"revision": recipe.revision, "trust_remote_code": False}
    config = _with_dropout(AutoConfig.from_pretrained(name, **origin), recipe)
    tokenizer: Any = AutoTokenizer.from_pretrained(name, **origin)
    if tokenizer.encode("0") == tokenizer.encode("1"):
        raise ValueError("its tokenizer's files are missing")
    network, report = AutoModelForSeq2SeqLM.from_pretrained(
        name,
        config=config,
        dtype=dtype,
        weights_only=True,
        use_kernels=False,  # or a GPU would download compiled code from the hub, and run it
        ignore_mismatched_sizes=True,  # so that the report names them
        output_loading_info=True,
        **origin,
    )
    if drawn := [*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])]:
        raise ValueError(f"{len(drawn)} weights are missing or misshapen, such as {min(drawn)}")
    return network, tokenizer


@contextmanager
def _quiet_transformers() -> Iterator[None]:
    """It would report the unused classifier of -mnli, and have the hub convert a .bin file."""
    verbosity, was_set = transformers.logging.get_verbosity(), NO_CONVERSION in os.environ
    transformers.logging.set_verbosity_error()
    os.environ.setdefault(NO_CONVERSION, "1")
    try:
        yield
    finally:
        transformers.logging.set_verbosity(verbosity)
        if not was_set:
            os.environ.pop(NO_CONVERSION, None)


def _with_dropout(config: Any, recipe: Recipe) -> Any:
    """Set the main dropout to the recipe's, and cap the others at it."""
    if config.model_type not in DROPOUTS:
        raise UserError(f"{recipe.backbone!r} is a {config.model_type} model: use a BART or a T5.")
    main, *others = DROPOUTS[config.model_type]
    setattr(config, main, recipe.dropout)
    for name in others:
        setattr(config, name, min(getattr(config, name), recipe.dropout))
    return config


def _tiny(recipe: Recipe, dtype: torch.dtype) -> tuple[Any, Any]:
    splitter = pre_tokenizers.Whitespace()
    words = sorted({word for word, _ in splitter.pre_tokenize_str(toy_words())})
    special = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
    entries = [*special.values(), *map(str, range(NUM_MARKERS)), *words]
    core = Tokenizer(models.WordLevel({entry: i for i, entry in enumerate(entries)}, "<unk>"))
    core.pre_tokenizer = splitter
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=core, **special)
    config = AutoConfig.for_model(**TINY[recipe.backbone], vocab_size=len(tokenizer))
    # Drawn in fp32, since some versions of torch draw other numbers in bf16.
    return AutoModelForSeq2SeqLM.from_config(_with_dropout(config, recipe)).to(dtype), tokenizer
