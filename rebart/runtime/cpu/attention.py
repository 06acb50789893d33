"""BART's cross-attention without a cache of keys and values."""

from typing import Any

import torch
from torch import Tensor, nn

MOST_QUERIES = 8  # with more, as when a whole text is scored, the stock attention is cheaper
CACHED_TOKENS = 1024  # so many states stay in the processor's cache from one product to the next


class UncachedCrossAttention(nn.Module):
    """Projects the few queries, and not the many keys and values. For inference only.

    Since q · (W s) = (Wᵀ q) · s, every layer can attend to the encoder's states as they are. That
    saves a seventh of the arithmetic, and a cache 24 times their size, so batches can be larger.
    """

    def __init__(self, stock: Any) -> None:
        super().__init__()
        self.stock_forward = stock.forward
        self.q_proj, self.k_proj = stock.q_proj, stock.k_proj
        self.v_proj, self.out_proj = stock.v_proj, stock.out_proj
        shape = (stock.num_heads, stock.head_dim, -1)
        self.keys = stock.k_proj.weight.detach().view(shape)  # (head, head size, hidden)
        self.values = stock.v_proj.weight.detach().view(shape).mT  # (head, hidden, head size)
        self.num_heads, self.head_dim, self.scaling = stock.num_heads, stock.head_dim, stock.scaling

    def forward(
        self,
        hidden_states: Tensor,  # (batch, length, hidden)
        key_value_states: Tensor,  # (batch, source length, hidden)
        attention_mask: Tensor | None,  # (batch, 1, length, source length)
        **_unused: Any,
    ) -> tuple[Tensor, None]:
        if hidden_states.shape[1] > MOST_QUERIES:
            output, _ = self.stock_forward(hidden_states, key_value_states, None, attention_mask)
            return output, None
        heads, head_size, hidden = self.keys.shape
        queries = self.q_proj(hidden_states).view(-1, heads, head_size) * self.scaling
        queries = (queries.transpose(0, 1) @ self.keys).transpose(0, 1)
        queries = queries.reshape(len(hidden_states), -1, hidden)  # (batch, length × head, hidden)
        visible = torch.ones(key_value_states.shape[:2], dtype=torch.bool)  # (batch, source length)
        if attention_mask is not None:
            mask = attention_mask[:, 0, 0]  # boolean for the fused kernel, and else to be added
            visible = mask if mask.dtype == torch.bool else mask == 0
        rows = max(1, CACHED_TOKENS // visible.shape[1])
        parts = (tensor.split(rows) for tensor in (queries, key_value_states, visible))
        mixed = torch.cat(list(map(_attend, *parts))).view(-1, heads, hidden).transpose(0, 1)
        output = (mixed @ self.values).transpose(0, 1).reshape(hidden_states.shape)
        return self.out_proj(output + self.v_proj.bias), None


def _attend(queries: Tensor, states: Tensor, visible: Tensor) -> Tensor:
    """The keys' bias moves all of a query's scores alike, so the softmax does not see it."""
    longest = int(visible.sum(dim=1).max())  # the rest is padding
    states, visible = states[:, :longest], visible[:, None, :longest]
    scores = (states @ queries.mT).mT  # (documents, length × head, source length)
    return scores.where(visible, -torch.inf).softmax(dim=-1) @ states
