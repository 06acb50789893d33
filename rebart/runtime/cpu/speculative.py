"""Speculative decoding of BART's text output (after Yang et al. 2023, "Inference with Reference").

A text-to-text model mostly copies its input. So the rest of the sentence that it seems to be
copying is fed to it as a draft, and accepted as far as it would have written the same. The output
is that of `greedy_decode`, up to rounding, in far fewer passes.
"""

from collections.abc import Sequence
from itertools import islice

import torch

from rebart.method import decoding
from rebart.method.formats import Source
from rebart.method.network import Encoded
from rebart.runtime.cpu.packed import PackedDecoder, Span, Tokens, common_prefix
from rebart.runtime.model import Model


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
            output += tokens[: len(common_prefix([guess, tokens])) + 1]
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
                matched = len(common_prefix([sentence[:stop][::-1], output[-stop:][::-1]]))
                from_its_start = matched == stop
                unused = from_its_start and not _contains(output, sentence)
                # A match in mid-sentence may be chance, and a long wrong draft is costly.
                rest = sentence[stop:] if from_its_start else sentence[stop : stop + 2 * matched]
                guesses.setdefault((matched, from_its_start, unused), []).append(rest)
    return common_prefix(guesses[max(guesses)]) if guesses else []


def _contains(text: Tokens, sentence: Tokens) -> bool:
    return any(text[at : at + len(sentence)] == sentence for at in range(len(text)))
