"""The network: a pretrained BART or T5, and a small table of embeddings for the markers.

Markers only appear in the input, so they need no logits. Keeping them in a table of their own means
that the backbone's large, tied embedding matrix is neither resized nor, under LoRA, trained.

A model that writes numbers can learn a second target, the ordered text, from the same encoder pass:

    numbers:  </s> <s>      1 0
    text:     </s> <s> <s>  Omar lost his keys. He called a locksmith.

That text is never generated: its likelihood is a second opinion on a proposed order.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from peft import LoraConfig, inject_adapter_in_model
from peft.tuners.lora import LoraLayer
from torch import Tensor, nn

from rebart.errors import UserError
from rebart.method.formats import Example, Format

PADDING = -100
MARKER_INIT_STD = 0.02
RESCORED_TOKENS = 4


class Batch(NamedTuple):
    """Token ids, with `PADDING` after each row's end."""

    input_ids: Tensor  # (batch, source length)
    labels: Tensor  # (batch, target length)
    text_labels: Tensor | None = None  # (batch, text length), if the text is a second target


def collate(examples: Sequence[Example], device: torch.device) -> Batch:
    input_ids = pad([example.source.input_ids for example in examples], device)
    labels = pad([example.target for example in examples], device)
    texts = [example.text for example in examples if example.text]
    return Batch(input_ids, labels, pad(texts, device) if texts else None)


def pad(rows: Sequence[list[int]], device: torch.device) -> Tensor:
    width = max(map(len, rows))
    padded = torch.tensor([row + [PADDING] * (width - len(row)) for row in rows])
    return padded.to(device, non_blocking=device.type == "cuda")


class Encoded(NamedTuple):
    """The encoder's output for a batch."""

    states: Tensor  # (batch, source length, hidden)
    mask: Tensor  # (batch, source length); False at padding

    def select(self, rows: Tensor) -> "Encoded":
        return Encoded(self.states[rows], self.mask[rows])


class ReBart(nn.Module):
    """It takes token ids, and computes in `dtype`. What it trains is kept in fp32."""

    def __init__(self, backbone: Any, form: Format, dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        self.backbone, self.recipe, self.dtype = backbone, form.recipe, dtype
        self.vocab_size, self.eos_id = form.vocab_size, form.eos_id
        self.decoder_prefix, self.text_prefix = form.decoder_prefix, form.text_prefix
        embeddings = backbone.get_input_embeddings().weight  # (vocabulary, hidden)
        self.markers = nn.Parameter(embeddings[form.marker_init_ids].detach().float())
        if self.recipe.marker_start == "normal":
            nn.init.normal_(self.markers, std=MARKER_INIT_STD)
        if self.recipe.lora_rank:
            self._add_lora(self.recipe.lora_rank)

    def forward(self, batch: Batch) -> Tensor:
        """The loss: teacher-forced cross-entropy, summed over the targets' tokens.

        It must be a sum, since `training.train` divides by a whole step's tokens.
        """
        encoded = self.encode(batch.input_ids)
        loss = self.losses(encoded, self.decoder_prefix, batch.labels)
        if batch.text_labels is not None:
            text_loss = self.losses(encoded, self.text_prefix, batch.text_labels)
            loss = loss + self.recipe.text_weight * text_loss
        return loss.sum()

    def losses(self, encoded: Encoded, prefix: list[int], labels: Tensor) -> Tensor:
        """The negative log-likelihood (batch,) of each row of `labels`, decoded after `prefix`."""
        given = labels.where(labels != PADDING, self.eos_id)[:, :-1]
        for token in reversed(prefix):
            given = nn.functional.pad(given, (1, 0), value=token)
        hidden, _ = self.decode(given, encoded)
        # Flattened first: on a slice of three dimensions, torch would copy the weight for each row.
        logits = self.logits(hidden[:, len(prefix) - 1 :].flatten(0, 1))  # (tokens, vocabulary)
        by_token = nn.functional.cross_entropy(
            logits, labels.flatten(), ignore_index=PADDING, reduction="none"
        )
        return by_token.view_as(labels).sum(dim=1)

    def encode(self, ids: Tensor) -> Encoded:
        """The encoder's output for `ids` (batch, source length)."""
        mask, is_marker = ids != PADDING, ids >= self.vocab_size
        words = self.backbone.get_input_embeddings()(ids.where(mask & ~is_marker, 0))
        markers = nn.functional.embedding((ids - self.vocab_size).clamp_min(0), self.markers)
        embedded = torch.where(is_marker[..., None], markers.to(words.dtype), words)
        with self.autocast():
            output = self.backbone.get_encoder()(inputs_embeds=embedded, attention_mask=mask)
        return Encoded(output.last_hidden_state, mask)

    def decode(self, ids: Tensor, encoded: Encoded, cache: Any = None) -> tuple[Tensor, Any]:
        """The decoder's states (batch, length, hidden) for `ids`, and its updated cache."""
        with self.autocast():
            output = self.backbone.get_decoder()(
                input_ids=ids,
                encoder_hidden_states=encoded.states,
                encoder_attention_mask=encoded.mask,
                cache=cache,
                use_cache=not torch.is_grad_enabled(),
            )
        hidden = output.last_hidden_state
        if getattr(self.backbone.config, "scale_decoder_outputs", False):  # T5's tied embeddings
            hidden = hidden * hidden.shape[-1] ** -0.5
        return hidden, output.cache

    def logits(self, hidden: Tensor) -> Tensor:
        """Logits over the vocabulary, in fp32: (..., hidden) to (..., vocabulary)."""
        with self.autocast():
            return nn.functional.linear(hidden, *self._output_layer()).float()

    def candidate_logits(self, hidden: Tensor, candidates: Tensor) -> Tensor:
        """Logits of the tokens in `candidates` (batch, k) alone, computed in fp32."""
        weight, bias = self._output_layer()
        logits = (weight[candidates].float() @ hidden.float()[..., None])[..., 0]  # (batch, k)
        logits = logits if bias is None else logits + bias[candidates]
        if not logits.isfinite().all():
            raise UserError("The model's scores are not finite: check its weights and backbone.")
        return logits

    def next_token_logits(self, hidden: Tensor) -> Tensor:
        """`logits` (batch, vocabulary), the top few recomputed in fp32, as bf16 ones can tie."""
        logits = self.logits(hidden)
        top = logits.topk(RESCORED_TOKENS).indices  # (batch, k)
        return logits.scatter_(1, top, self.candidate_logits(hidden, top))

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16)

    @property
    def device(self) -> torch.device:
        return self.markers.device

    @property
    def is_bart(self) -> bool:
        return bool(self.backbone.config.model_type == "bart")

    def trainable(self) -> dict[str, nn.Parameter]:
        return {name: weight for name, weight in self.named_parameters() if weight.requires_grad}

    def lora_layers(self) -> dict[str, Any]:
        return {name: m for name, m in self.named_modules() if isinstance(m, LoraLayer)}

    def merge_lora(self) -> None:
        """Fold the adapters into the backbone, which then predicts faster and can learn no more."""
        for name, layer in self.lora_layers().items():
            layer.merge()
            merged = nn.Linear(layer.in_features, layer.out_features, device="meta")
            merged.weight, merged.bias = layer.base_layer.weight, layer.base_layer.bias
            self.set_submodule(name, merged)

    def _add_lora(self, rank: int) -> None:
        """Freeze the backbone, and add an adapter to every linear layer but the output layer."""
        head, modules = self.backbone.get_output_embeddings(), self.backbone.named_modules()
        names = [name for name, layer in modules if type(layer) is nn.Linear and layer is not head]
        self.backbone.requires_grad_(False)
        config = LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=names)
        inject_adapter_in_model(config, self.backbone)
        for layer in self.lora_layers().values():  # small updates would vanish in bf16
            layer.lora_A.float()
            layer.lora_B.float()
            layer.cast_input_dtype_enabled = False  # autocast already casts the input

    def _output_layer(self) -> tuple[Tensor, Tensor | None]:
        bias = getattr(self.backbone, "final_logits_bias", None)
        return self.backbone.get_output_embeddings().weight, None if bias is None else bias[0]
