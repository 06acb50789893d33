"""Greedy text, several tokens a pass (after Yang et al. 2023, "Inference with Reference").

A text-to-text model mostly copies its input. So the rest of the sentence that it seems to be
copying is given to it as a draft, and kept as far as it would have written just that. A draft can
save time or waste it, but changes the text only as another batch would: through rounding.
"""

from collections.abc import Sequence
from itertools import islice, takewhile

from torch import Tensor

from rebart.models.formats import Source
from rebart.models.network import ReBart
from rebart.models.packed_decoder import PackedDecoder, Span

Tokens = list[int]


def write_with_drafts(
    model: ReBart, sources: Sequence[Source], states: Tensor, mask: Tensor
) -> list[Tokens]:
    """The tokens before each end token."""
    form = model.format
    limits = [form.longest_output(source) for source in sources]
    decoder = PackedDecoder(model, states, mask, [len(form.prompt) + limit for limit in limits])
    written: list[Tokens] = [[] for _ in sources]
    spans = [Span(row, 0, form.prompt) for row in range(len(sources))]
    while spans:
        predicted = iter(model.likeliest(decoder(spans)).tolist())
        going_on = []
        for span in spans:
            text, limit = written[span.row], limits[span.row]
            known = len(form.prompt) + len(text) - span.start
            following = list(islice(predicted, len(span.tokens)))[known - 1 :]
            agreed = len(_common_start([span.tokens[known:], following]))
            text += following[: agreed + 1]
            if text[-1] == form.end:  # a sentence never holds it, so it can only come last
                text.pop()
            elif len(text) < limit:
                guess = draft(text, sources[span.row].pieces)[: limit - len(text) - 1]
                going_on.append(
                    Span(span.row, len(form.prompt) + len(text) - 1, [text[-1], *guess])
                )
        spans = going_on
    return written


def draft(written: Tokens, sentences: Sequence[Tokens]) -> Tokens:
    """What follows the end of `written` in the sentences that match it best, where they agree."""
    guesses: dict[tuple[int, bool, bool], list[Tokens]] = {}
    for sentence in sentences:
        for stop, token in enumerate(sentence, start=1):
            if token == written[-1]:
                matched = len(_common_start([sentence[:stop][::-1], written[-stop:][::-1]]))
                from_its_start = matched == stop
                fresh = from_its_start and not _holds(written, sentence)
                # A match in mid-sentence may be chance, and a long wrong draft is dear.
                rest = sentence[stop:] if from_its_start else sentence[stop : stop + 2 * matched]
                guesses.setdefault((matched, from_its_start, fresh), []).append(rest)
    return _common_start(guesses[max(guesses)]) if guesses else []


def _common_start(rows: Sequence[Tokens]) -> Tokens:
    columns = takewhile(lambda column: len(set(column)) == 1, zip(*rows, strict=False))
    return [column[0] for column in columns]


def _holds(text: Tokens, sentence: Tokens) -> bool:
    return any(text[at : at + len(sentence)] == sentence for at in range(len(text)))
