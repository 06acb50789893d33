"""Drafts may change how many passes a text takes, and never the text."""

import random
from dataclasses import replace

import pytest
import torch
from helpers import CORPUS, PUZZLES, SHORT, plain_model

from rebart.method.decoding import greedy_decode
from rebart.runtime.cpu import speculative
from rebart.runtime.cpu.packed import PackedDecoder, Span
from rebart.runtime.cpu.speculative import draft, speculative_decode
from rebart.runtime.fitting import fit

TEXT = replace(SHORT, markers="none", output="text")


@pytest.fixture(
    scope="module",
    params=[{"documents": 1}, {"documents": 800}, {"documents": 160, "lora_rank": 4}],
    ids=["untrained", "half-trained", "LoRA"],
)
def batch(request, tmp_path_factory):
    """A model, documents of unlike lengths, and their encoding."""
    recipe = replace(TEXT, **request.param)
    model = plain_model(recipe)
    fit(model, CORPUS["train"], tmp_path_factory.mktemp("drafts") / "checkpoint")
    stories = [puzzle.sentences[: 1 + row % 5] for row, puzzle in enumerate(PUZZLES[:10])]
    sources = [model.eval().format.source(story) for story in stories]
    with torch.no_grad():
        return model, sources, model.encode_sources(sources)


def guess_from(texts, sources, spoil):
    """In the place of `draft`: the true rest of the text, after `spoil` has had it."""
    pairs = list(zip(texts, sources, strict=True))

    def guess(written, sentences):
        [text] = [text for text, source in pairs if source.sentence_ids is sentences]
        return spoil(text[len(written) :])

    return guess


@torch.no_grad()
def test_the_text_is_that_of_a_token_a_pass(batch):
    assert speculative_decode(*batch) == greedy_decode(*batch)


@pytest.mark.parametrize("wrong", [0, 0.2, 1])
@torch.no_grad()
def test_wrong_and_overlong_drafts_change_nothing(batch, wrong, monkeypatch):
    expected, chance = greedy_decode(*batch), random.Random(0)
    words = [token for source in batch[1] for piece in source.sentence_ids for token in piece]

    def spoil(rest):
        kept = [chance.choice(words) if chance.random() < wrong else token for token in rest]
        return kept + chance.choices(words, k=200)

    monkeypatch.setattr(speculative, "draft", guess_from(expected, batch[1], spoil))
    assert speculative_decode(*batch) == expected


@torch.no_grad()
def test_a_right_draft_is_taken_in_one_pass(batch, monkeypatch):
    expected, passes = greedy_decode(*batch), []
    monkeypatch.setattr(speculative, "draft", guess_from(expected, batch[1], list))
    last_layer = batch[0].backbone.get_decoder().layers[-1].final_layer_norm
    with last_layer.register_forward_hook(lambda *_: passes.append(1)):
        assert speculative_decode(*batch) == expected
    assert max(map(len, expected)) > 2 == len(passes)  # the first token, and then the rest


@torch.no_grad()
def test_spans_give_the_outputs_of_the_stock_decoder(batch):
    model, _, encoded = batch
    decoder = PackedDecoder(model, encoded, [6] * len(encoded.mask))
    decoder([Span(1, 0, [5, 6, 7, 8, 9]), Span(4, 0, [9])])
    packed = torch.cat(decoder([Span(4, 1, [8, 7, 6]), Span(1, 2, [10, 11])]))  # 1 takes 3 back
    rows = torch.tensor([4, 1])
    stock, _ = model.decode(torch.tensor([[9, 8, 7, 6], [5, 6, 10, 11]]), encoded.select(rows))
    torch.testing.assert_close(packed, torch.cat([stock[0, 1:], stock[1, 2:]]), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("written", "sentences", "expected"),
    [
        ([1], [[1, 2, 3], [4, 5]], [2, 3]),
        ([9], [[1, 2, 3], [4, 5]], []),
        ([4, 5], [[1, 2, 3], [4, 5]], []),
        ([1], [[1, 2, 3], [1, 2, 4]], [2]),
        ([1, 2, 3, 1], [[1, 2, 3], [1, 2, 4]], [2, 4]),
        ([7, 2], [[1, 2, 3], [7, 2, 4]], [4]),
        ([2], [[1, 2, 3, 4, 5, 6]], [3, 4]),
    ],
    ids=["begun", "unknown", "ended", "two fit", "one is used", "longer match", "mid-sentence"],
)
def test_a_draft_is_the_rest_of_the_sentence_being_copied(written, sentences, expected):
    assert draft(written, sentences) == expected
