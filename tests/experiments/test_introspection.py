from dataclasses import replace
from itertools import pairwise, product

import pytest
import torch
from helpers import PUZZLES, SHORT, for_inference, new_model, perturbed, plain_model

from rebart.experiments.execution import require
from rebart.experiments.introspection import attention_norms, sentence_vectors, text_loss
from rebart.experiments.records import AttentionMap
from rebart.experiments.store import DamagedRecord
from rebart.method.recipe import Recipe
from rebart.runtime.options import RunOptions

PROJECTIONS = {
    "tiny-bart": ("layers.{}.encoder_attn.v_proj", "layers.{}.encoder_attn.out_proj"),
    "tiny-t5": ("block.{}.layer.1.EncDecAttention.v", "block.{}.layer.1.EncDecAttention.o"),
}


@torch.no_grad()
@pytest.mark.parametrize("backbone", PROJECTIONS)
@pytest.mark.parametrize("rank", [None, 4])
def test_the_norms_are_those_of_each_weighted_value_put_through_the_layer(backbone, rank, tmp_path):
    model = perturbed(new_model(replace(SHORT, backbone=backbone, lora_rank=rank)))
    source, target, _ = model.format.example(PUZZLES[0])
    found = attention_norms(for_inference(model, tmp_path), source, PUZZLES[0].gold)
    assert found.shape == (2, 4, source.num_sentences, len(source.input_ids))

    model.backbone.set_attn_implementation("eager")
    decoder, (states, _) = model.backbone.get_decoder(), model.encode_sources([source])
    given = torch.tensor([model.format.decoder_prefix + target])
    weights = decoder(given, encoder_hidden_states=states, output_attentions=True).cross_attentions
    for layer, head, step in product(range(2), range(4), range(source.num_sentences)):
        value, output = (decoder.get_submodule(n.format(layer)) for n in PROJECTIONS[backbone])
        own = torch.arange(64) // 16 == head
        weighted = weights[layer][0, head, step + 1, :, None] * value(states)[0] * own
        added = output(weighted) - output(torch.zeros_like(weighted))
        torch.testing.assert_close(
            found[layer, head, step], added.norm(dim=1), atol=1e-4, rtol=1e-3
        )


def test_a_map_is_added_to_a_record_without_training_again(run, store):
    before = require(run, store, RunOptions())
    mapped = replace(run, attention_story=("Ada woke.", "Ada slept."))
    assert store.matching(mapped) is None
    assert require(mapped, store, RunOptions()).training == before.training
    tokens = store.lines(run.name, "attention.json.gz", AttentionMap)[0].tokens
    assert (tokens[:3], tokens[-2:]) == (["<s>", "[shuffled]", "<S0>"], ["[orig]", "</s>"])
    (store.folder / run.name / "attention.json.gz").write_bytes(b"")
    with pytest.raises(DamagedRecord, match=r"attention\.json\.gz"):
        store.read(run.name)


STORIES = [
    ["Ada bought red wood.", "Finally Ada slept beside the kite."],
    ["Jun woke.", "Hana", "tea"],
]


@pytest.fixture(params=["tiny-bart", "tiny-t5"])
def model(request):
    return plain_model(Recipe(backbone=request.param)).eval()


def test_a_sentences_vector_is_the_mean_over_its_own_tokens(model):
    form, wanted = model.format, []
    sources = [form.source(story) for story in STORIES]
    for source in sources:
        [states], _ = model.encode_sources([source])
        added = [i for i, token in enumerate(source.input_ids) if token >= form.vocab_size]
        wanted += [states[a + 1 : b].mean(dim=0) for a, b in pairwise(added[1:])]
    assert len(wanted) == 5
    torch.testing.assert_close(
        sentence_vectors(model, sources), torch.stack(wanted), atol=1e-4, rtol=0
    )


def test_the_loss_of_a_text_is_the_stock_models(model):
    form, story = model.format, STORIES[0]
    given, text = (
        form.tokenizer(" ".join(sentences), add_special_tokens=False)["input_ids"]
        for sentences in (story, story[::-1])
    )
    stock = model.backbone(
        input_ids=torch.tensor([[*form.bos, *given, form.eos_id]]),
        decoder_input_ids=torch.tensor([form.decoder_prefix + text]),
        labels=torch.tensor([[-100] * len(form.bos) + text + [form.eos_id]]),
    )
    found = text_loss(model, form.source(story), [1, 0])
    assert found == pytest.approx(stock.loss.item() * (len(text) + 1), rel=1e-4)
