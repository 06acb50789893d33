"""RE-BART: a sequence-to-sequence backbone with a small table of marker embeddings beside it.

The markers only ever appear in the input, so they need no logits, and the backbone's large tied
embedding matrix is neither resized nor, under LoRA, trained.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from rebart.errors import UserError
from rebart.models.attention import LEAN
from rebart.models.backbones import load_backbone
from rebart.models.formats import Format, Source
from rebart.models.hardware import Hardware
from rebart.models.lora import AdaptedLinear, add_lora
from rebart.models.settings import Recipe

IGNORED = -100
MARKER_DEVIATION = 0.02
RIVALS = 4


class ReBart(nn.Module):
    def __init__(self, recipe: Recipe, hardware: Hardware) -> None:
        super().__init__()
        if hardware.precision == "int8" and not recipe.lora_rank:
            raise UserError("Precision int8 is for frozen weights: set lora_rank, or use auto.")
        torch.manual_seed(recipe.seed)
        dtype = hardware.floats if recipe.lora_rank else torch.float32
        self.backbone, tokenizer = load_backbone(recipe, dtype)
        self.is_bart = self.backbone.config.model_type == "bart"
        if hardware.device.type == "cpu":
            self.backbone.set_attn_implementation(LEAN if self.is_bart else "eager")
        self.hardware = hardware

        words = self.backbone.get_input_embeddings().weight
        start = self.backbone.config.decoder_start_token_id
        self.format = Format(recipe, tokenizer, vocabulary_size=len(words), decoder_start=start)
        self.markers = nn.Parameter(words[self.format.namesakes].detach().float())
        if recipe.marker_start == "normal":
            nn.init.normal_(self.markers, std=MARKER_DEVIATION)
        if recipe.lora_rank:
            add_lora(self.backbone, recipe.lora_rank, int8=hardware.precision == "int8")
        if hardware.gradient_checkpointing:
            self.backbone.activation_checkpointing_enable({"use_reentrant": False})
        self.to(hardware.device)

    def forward(self, sources: Sequence[Source], targets: Sequence[list[int]]) -> Tensor:
        """The cross-entropy over the whole vocabulary, summed over the targets' tokens."""
        prompt = self.format.prompt
        given = self.pad([prompt + target[:-1] for target in targets], self.format.end)
        outputs, _ = self.decode(given, *self.encode(sources))
        labels = self.pad(targets, IGNORED)
        logits = self.logits(outputs[:, len(prompt) - 1 :][labels != IGNORED])
        return nn.functional.cross_entropy(logits, labels[labels != IGNORED], reduction="sum")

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
        """The decoder's output at each of `tokens`, and the cache to go on from."""
        with self.hardware.autocast():
            output = self.backbone.get_decoder()(
                input_ids=tokens,
                encoder_hidden_states=states,
                encoder_attention_mask=mask,
                cache=cache,
                use_cache=not torch.is_grad_enabled(),
            )
        outputs = output.last_hidden_state
        if getattr(self.backbone.config, "scale_decoder_outputs", False):  # T5's tied embeddings
            outputs = outputs * outputs.shape[-1] ** -0.5
        return outputs, output.cache

    def logits(self, outputs: Tensor) -> Tensor:
        """Of the whole vocabulary."""
        with self.hardware.autocast():
            return nn.functional.linear(outputs, *self._head()).float()

    def logits_of(self, tokens: Tensor, outputs: Tensor) -> Tensor:
        """Of a few tokens for each output. In fp32, as bf16 logits are coarse enough to tie."""
        weight, bias = self._head()
        logits = (weight[tokens].float() @ outputs.float()[..., None])[..., 0]
        logits = logits if bias is None else logits + bias[tokens]
        if not logits.isfinite().all():
            raise UserError("The model's scores are not finite: check its weights and backbone.")
        return logits

    def likeliest(self, outputs: Tensor) -> Tensor:
        """The best token of the vocabulary. The closest rivals are compared in fp32."""
        rivals = self.logits(outputs).topk(RIVALS).indices
        return rivals.gather(1, self.logits_of(rivals, outputs).argmax(dim=1, keepdim=True))[:, 0]

    def _head(self) -> tuple[Tensor, Tensor | None]:
        bias = getattr(self.backbone, "final_logits_bias", None)
        return self.backbone.get_output_embeddings().weight, None if bias is None else bias[0]

    def pad(self, rows: Sequence[list[int]], filler: int) -> Tensor:
        width = max(map(len, rows))
        padded = [row + [filler] * (width - len(row)) for row in rows]
        return torch.tensor(padded, device=self.hardware.device)

    def finish(self) -> None:
        """Fold LoRA into the backbone, which then predicts faster and can learn no more."""
        for module in self.modules():
            if isinstance(module, AdaptedLinear) and not module.merged:
                module.merge()

    def trainable(self) -> dict[str, nn.Parameter]:
        return {name: weight for name, weight in self.named_parameters() if weight.requires_grad}
