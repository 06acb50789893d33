"""The changes for a GPU: fused attention without its cuDNN backend, and CUDA graphs if asked for.

Where torch prefers cuDNN, as on an H100, it builds a plan for each new shape of input. Almost every
batch here has a new shape, and the plan takes several times as long as the step.
"""

from typing import Any

from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from rebart.runtime.cuda_graphs import GraphedPasses
from rebart.runtime.model import Model

ATTENTION = "rebart_sdpa"
BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def optimize(model: Model) -> None:
    AttentionInterface.register(ATTENTION, _attention)
    AttentionMaskInterface.register(ATTENTION, sdpa_mask)
    model.backbone.set_attn_implementation(ATTENTION)
    if model.hardware.options.cuda_graphs:
        model.graphs = GraphedPasses()
        model.training_budget.tokens //= 2  # a warm-up needs memory beside the graphs' own


def _attention(*arguments: Any, **options: Any) -> Any:
    with sdpa_kernel(BACKENDS):
        return sdpa_attention_forward(*arguments, **options)
