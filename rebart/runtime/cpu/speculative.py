"""Speculative decoding of BART's text output (after Yang et al. 2023, "Inference with Reference").

A text-to-text model mostly copies its input. So the rest of the sentence that it seems to be
copying is fed to it as a draft, and accepted as far as it would have written the same. The output
is that of `greedy_decode`, up to rounding, in far fewer passes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import Any

import torch
from torch import Tensor, nn

from rebart.method import decoding
from rebart.method.formats import Source
from rebart.method.network import Encoded
from rebart.runtime.model import Model

Tokens = list[int]


@torch.no_grad()
def speculative_decode(
    model: Model,
    sources: Sequence[Source],
    encoded: Encoded,
    no_repeat_ngram_size: int | None = None,
) -> list[Tokens]:
    """Each document's generated tokens, without the end token."""
    prefix = model.format.decoder_prefix
    limits = [source.max_output_length for source in sources]
    decoder = PackedDecoder(model, encoded, [len(prefix) + limit for limit in limits])
    outputs: list[Tokens] = [[] for _ in sources]
    drafts: dict[int, Tokens] = {row: [] for row in range(len(sources))}  # of unfinished documents
    while drafts:
        spans, prefixes = [], []
        for row, guess in drafts.items():
            start = len(prefix) + len(outputs[row]) - 1 if outputs[row] else 0
            spans.append(Span(row, start, (prefix + outputs[row] + guess)[start:]))
            prefixes += [outputs[row] + guess[:length] for length in range(len(guess) + 1)]
        states = zip(decoder(spans), drafts.values(), strict=True)
        hidden = torch.cat([span_states[-len(guess) - 1 :] for span_states, guess in states])
        chosen = iter(decoding.next_tokens(model, hidden, prefixes, no_repeat_ngram_size))
        for row, guess in list(drafts.items()):
            output, tokens = outputs[row], list(islice(chosen, len(guess) + 1))
            output += tokens[: len(_common_prefix([guess, tokens])) + 1]
            if output[-1] == model.format.eos_id:  # it is in no draft, so it comes last
                del output[-1], drafts[row]
            elif room := limits[row] - len(output):
                drafts[row] = draft(output, sources[row].sentence_ids)[: room - 1]
            else:
                del drafts[row]
    return outputs


def draft(output: Tokens, sentences: Sequence[Tokens]) -> Tokens:
    """Guess what follows `output`: what the sentences that best match its end agree on."""
    guesses: dict[tuple[int, bool, bool], list[Tokens]] = {}
    for sentence in sentences:
        for stop, token in enumerate(sentence, start=1):
            if token == output[-1]:
                matched = len(_common_prefix([sentence[:stop][::-1], output[-stop:][::-1]]))
                from_its_start = matched == stop
                unused = from_its_start and not _contains(output, sentence)
                # A match in mid-sentence may be chance, and a long wrong draft is costly.
                rest = sentence[stop:] if from_its_start else sentence[stop : stop + 2 * matched]
                guesses.setdefault((matched, from_its_start, unused), []).append(rest)
    return _common_prefix(guesses[max(guesses)]) if guesses else []


@dataclass(frozen=True)
class Span:
    """Decoder input for the document in `row`. It overwrites the cache from position `start` on."""

    row: int
    start: int
    tokens: Tokens

    @property
    def stop(self) -> int:
        return self.start + len(self.tokens)


class PackedDecoder:
    """BART's decoder, for documents that each advance by their own number of tokens.

    Their tokens pass the linear layers concatenated, with no padding. Attention is computed a
    document at a time, and in fp32, since a bf16 product is compiled anew for each new shape.
    """

    def __init__(self, model: Model, encoded: Encoded, max_lengths: Sequence[int]) -> None:
        self.autocast, self.decoder = model.autocast, model.backbone.get_decoder()
        packed, lengths = encoded.states[encoded.mask], encoded.mask.sum(dim=1).tolist()
        # By layer and document, keys and values: (2, head, length, head size).
        with self.autocast():
            self.cross_cache = [
                _keys_and_values(layer.encoder_attn, packed).split(lengths, dim=-2)
                for layer in self.decoder.layers
            ]
        _, heads, _, head_size = self.cross_cache[0][0].shape
        self.self_cache = [
            [torch.empty(2, heads, length, head_size) for length in max_lengths]
            for _ in self.decoder.layers
        ]

    def __call__(self, spans: Sequence[Span]) -> Sequence[Tensor]:
        """The decoder's states for each span: (its tokens, hidden)."""
        decoder, sizes = self.decoder, [len(span.tokens) for span in spans]
        ids = torch.tensor([token for span in spans for token in span.tokens])
        positions = [torch.arange(span.start, span.stop) for span in spans]
        causal = [torch.arange(int(at[-1]) + 1) <= at[:, None] for at in positions]
        layers = zip(decoder.layers, self.self_cache, self.cross_cache, strict=True)
        with self.autocast():
            placed = decoder.embed_positions(ids, position_ids=torch.cat(positions))[0]
            x = decoder.layernorm_embedding(decoder.embed_tokens(ids) + placed)  # (tokens, hidden)
            for layer, self_cache, cross_cache in layers:
                past = [self_cache[span.row][:, :, : span.stop] for span in spans]
                new = _keys_and_values(layer.self_attn, x).split(sizes, dim=-2)
                for span, cached, added in zip(spans, past, new, strict=True):
                    cached[:, :, span.start :] = added
                x = x + _attend(layer.self_attn, x, sizes, past, causal)
                x = layer.self_attn_layer_norm(x)
                sources = [cross_cache[span.row] for span in spans]
                x = x + _attend(layer.encoder_attn, x, sizes, sources, [None] * len(spans))
                x = layer.encoder_attn_layer_norm(x)
                x = layer.final_layer_norm(x + layer.fc2(layer.activation_fn(layer.fc1(x))))
        return list(x.split(sizes))


def _by_head(module: Any, x: Tensor) -> Tensor:
    return x.view(len(x), module.num_heads, module.head_dim).transpose(0, 1).float()


def _keys_and_values(module: Any, x: Tensor) -> Tensor:
    return torch.stack([_by_head(module, layer(x)) for layer in (module.k_proj, module.v_proj)])


def _attend(
    module: Any,
    x: Tensor,
    sizes: list[int],
    memories: Sequence[Tensor],
    masks: Sequence[Tensor | None],
) -> Tensor:
    queries = _by_head(module, module.q_proj(x))[None].split(sizes, dim=-2)
    with torch.autocast(x.device.type, enabled=False):
        mixed = [
            nn.functional.scaled_dot_product_attention(query, memory[:1], memory[1:], mask)[0]
            for query, memory, mask in zip(queries, memories, masks, strict=True)
        ]
    output: Tensor = module.out_proj(torch.cat(mixed, dim=1).transpose(0, 1).flatten(1))
    return output


def _common_prefix(rows: Sequence[Tokens]) -> Tokens:
    columns = takewhile(lambda column: len(set(column)) == 1, zip(*rows, strict=False))
    return [column[0] for column in columns]


def _contains(text: Tokens, sentence: Tokens) -> bool:
    return any(text[at : at + len(sentence)] == sentence for at in range(len(text)))
