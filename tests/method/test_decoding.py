"""The batched, cached decoder against one that does a document at a time with no cache."""

from dataclasses import replace

import pytest
import torch
from helpers import CORPUS, PUZZLES, SHORT, constrained, for_inference, new_model, plain_model
from transformers import GenerationConfig
from transformers.modeling_outputs import BaseModelOutput

from rebart.method import decoding
from rebart.method.decoding import greedy_decode
from rebart.runtime.batched_decoding import generate, predict
from rebart.runtime.cpu.speculative import speculative_decode
from rebart.runtime.fitting import fit


@torch.no_grad()
def plain_decoding(model, source):
    form, encoded = model.format, model.encode_sources([source])

    def logits(tokens):
        return model.logits(
            model.decode(torch.tensor([form.decoder_prefix + tokens]), encoded)[0][0, -1]
        )

    free = []
    while (
        len(free) < source.max_output_length
        and (token := int(logits(free).argmax())) != form.eos_id
    ):
        free.append(token)
    if form.recipe.output == "text":
        return free
    order, probability = [], 1.0
    while unused := [i for i in range(source.num_sentences) if i not in order]:
        shares = logits([source.number_ids[i] for i in order])[
            [source.number_ids[i] for i in unused]
        ].softmax(dim=0)
        order.append(unused[shares.argmax()])
        probability *= shares.max().item()
    return source.places(free), order, pytest.approx(probability, rel=1e-3)


@pytest.mark.parametrize("backbone", ["tiny-bart", "tiny-t5"])
@pytest.mark.parametrize(
    "settings",
    [
        {"documents": 1},
        {"documents": 1600},
        {"documents": 160, "lora_rank": 4},
        {"documents": 160, "markers": "random"},
        {"documents": 800, "markers": "none", "output": "text"},
    ],
    ids=["untrained", "half-trained", "LoRA", "random markers", "text"],
)
def test_decoding_is_greedy(backbone, settings, tmp_path):
    recipe = replace(SHORT, backbone=backbone, **settings)
    model = plain_model(recipe)
    fit(model, CORPUS["train"], tmp_path / "checkpoint")
    stories = [puzzle.sentences for puzzle in PUZZLES[:12]] + [["Ada"], ["Ada", "Jun"]]
    sources = [model.format.source(story) for story in stories]
    fast = for_inference(model, tmp_path)
    fast.encoder_tokens, fast.decoding_budget.tokens = 150, 500

    def decode(model):
        if recipe.output == "text":
            return generate(model, sources)
        return [(free, o.order, o.probability) for free, o in predict(model, sources)]

    results, expected = decode(fast), [plain_decoding(model.eval(), s) for s in sources]
    assert results == expected
    assert decode(model) == expected  # stock code, as on a GPU
    if recipe.output == "numbers":
        assert any(free != order for free, order, _ in results)
        alone = [(o.order, pytest.approx(o.probability)) for o in constrained(fast, sources)]
        assert [result[1:] for result in results] == alone


@pytest.mark.parametrize("settings", [{}, {"output": "text", "markers": "none"}])
def test_a_change_to_the_choice_of_token_takes_effect(settings, tmp_path, monkeypatch):
    def count_down(model, hidden, prefixes, _):
        tokens = [*model.format.number_ids[2::-1], model.format.eos_id]
        return [tokens[min(len(prefix), 3)] for prefix in prefixes]

    model = for_inference(new_model(replace(SHORT, **settings)), tmp_path)
    monkeypatch.setattr(decoding, "next_tokens", count_down)
    source = model.format.source(["0", "1", "2"])
    assert source.places(generate(model, [source])[0]) == [2, 1, 0]


@pytest.mark.parametrize("size", [1, 2, 3])
def test_the_ban_on_repeated_ngrams_is_that_of_transformers(size, tmp_path):
    model = new_model(replace(SHORT, output="text", markers="none", documents=320))
    fit(model, CORPUS["train"], tmp_path / "checkpoint")
    form, fast = model.eval().format, for_inference(model, tmp_path)
    sources = [form.source(puzzle.sentences) for puzzle in PUZZLES[:6]]
    expected = []
    for source in sources:
        config = GenerationConfig(
            no_repeat_ngram_size=size,
            max_new_tokens=source.max_output_length,
            eos_token_id=form.eos_id,
            pad_token_id=form.tokenizer.pad_token_id,
            decoder_start_token_id=form.decoder_start_id,
        )
        model.backbone.generation_config = config  # or the model's own would force an end token
        [ids] = model.backbone.generate(
            encoder_outputs=BaseModelOutput(model.encode_sources([source]).states.detach()),
            decoder_input_ids=torch.tensor([form.decoder_prefix]),
        ).tolist()
        expected.append(
            [token for token in ids[len(form.decoder_prefix) :] if token != form.eos_id]
        )
    encoded = model.encode_sources(sources)
    assert greedy_decode(model, sources, encoded, size) == expected
    assert speculative_decode(fast, sources, encoded, size) == expected
    assert greedy_decode(model, sources, encoded) != expected
