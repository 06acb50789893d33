"""RE-BART: a sequence-to-sequence backbone with a small table of marker embeddings beside it.

The markers only ever appear in the input, so they need no logits, and the backbone's large tied
embedding matrix is neither resized nor, under LoRA, trained.
"""

from collections.abc import Sequence
from typing import Any

import torch
from peft import LoraConfig, inject_adapter_in_model
from peft.tuners.lora import LoraLayer
from torch import Tensor, nn

from rebart.errors import UserError
from rebart.models.backbones import load_backbone
from rebart.models.formats import Format, Source
from rebart.models.hardware import Hardware
from rebart.models.int8 import Int8Linear
from rebart.models.settings import Recipe

IGNORED = -100
MARKER_DEVIATION = 0.02


class ReBart(nn.Module):
    def __init__(self, recipe: Recipe, hardware: Hardware) -> None:
        super().__init__()
        if hardware.precision == "int8" and not recipe.lora_rank:
            raise UserError("Precision int8 is for frozen weights: set lora_rank, or use auto.")
        torch.manual_seed(recipe.seed)
        frozen_bf16 = recipe.lora_rank and hardware.precision == "bf16"
        # The fused attention's bf16 backward pass is slow on a CPU.
        attention = "eager" if hardware.device.type == "cpu" else None
        dtype = torch.bfloat16 if frozen_bf16 else torch.float32
        self.backbone, tokenizer = load_backbone(recipe, dtype, attention)
        self.hardware = hardware

        words = self.backbone.get_input_embeddings().weight
        start = self.backbone.config.decoder_start_token_id
        self.format = Format(recipe, tokenizer, vocabulary_size=len(words), decoder_start=start)
        self.markers = nn.Parameter(words[self.format.namesakes].detach().float())
        if recipe.marker_start == "normal":
            nn.init.normal_(self.markers, std=MARKER_DEVIATION)
        if recipe.lora_rank:
            _add_lora(self.backbone, recipe.lora_rank, int8=hardware.precision == "int8")
        if hardware.gradient_checkpointing:
            self.backbone.activation_checkpointing_enable({"use_reentrant": False})
        self.to(hardware.device)

    def forward(self, sources: Sequence[Source], targets: Sequence[list[int]]) -> Tensor:
        """The cross-entropy over the whole vocabulary, summed over the targets' tokens."""
        prompt = self.format.prompt
        given = self.pad([prompt + target[:-1] for target in targets], self.format.end)
        logits, _ = self.decode(given, *self.encode(sources))
        scored = logits[:, len(prompt) - 1 :].flatten(0, 1)
        labels = self.pad(targets, IGNORED).flatten()
        return nn.functional.cross_entropy(scored, labels, ignore_index=IGNORED, reduction="sum")

    def encode(self, sources: Sequence[Source]) -> tuple[Tensor, Tensor]:
        """The encoder's states, and the mask that tells them from padding."""
        tokens = self.pad([source.tokens for source in sources], IGNORED)
        mask, added = tokens != IGNORED, tokens - self.format.vocabulary_size
        words = self.backbone.get_input_embeddings()(tokens.where(mask & (added < 0), 0))
        markers = nn.functional.embedding(added.clamp_min(0), self.markers).to(words.dtype)
        embedded = markers.where(added[..., None] >= 0, words)
        with self.hardware.autocast():
            output = self.backbone.get_encoder()(inputs_embeds=embedded, attention_mask=mask)
        return output.last_hidden_state, mask

    def decode(
        self, tokens: Tensor, states: Tensor, mask: Tensor, cache: Any = None
    ) -> tuple[Tensor, Any]:
        """The logits that follow each of `tokens`, and the cache to go on from."""
        with self.hardware.autocast():
            output = self.backbone(
                encoder_outputs=(states,),
                attention_mask=mask,
                decoder_input_ids=tokens,
                cache=cache,
                use_cache=not torch.is_grad_enabled(),
            )
        return output.logits.float(), output.cache

    def pad(self, rows: Sequence[list[int]], filler: int) -> Tensor:
        width = max(map(len, rows))
        padded = [row + [filler] * (width - len(row)) for row in rows]
        return torch.tensor(padded, device=self.hardware.device)

    def trainable(self) -> dict[str, nn.Parameter]:
        return {name: weight for name, weight in self.named_parameters() if weight.requires_grad}


def _add_lora(backbone: Any, rank: int, int8: bool) -> None:
    head = backbone.get_output_embeddings()
    layers = {n: m for n, m in backbone.named_modules() if type(m) is nn.Linear and m is not head}
    backbone.requires_grad_(False)
    if int8:
        for name, layer in layers.items():
            backbone.set_submodule(name, Int8Linear(layer))
    config = LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=list(layers))
    inject_adapter_in_model(config, backbone)
    for module in backbone.modules():
        if isinstance(module, LoraLayer):
            # Small updates vanish in bf16, so the adapters are kept in fp32 and autocast for use.
            module.lora_A.float()
            module.lora_B.float()
            module.cast_input_dtype_enabled = False
