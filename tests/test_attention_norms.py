from dataclasses import replace
from itertools import product

import pytest
import torch
from test_training import PUZZLES, SHORT

from rebart.experiments.execution import Machine, require
from rebart.experiments.store import DamagedRecord
from rebart.models.attention_norms import attention_norms
from rebart.models.hardware import choose_hardware
from rebart.models.network import ReBart

PROJECTIONS = {
    "tiny-bart": ("layers.{}.encoder_attn.v_proj", "layers.{}.encoder_attn.out_proj"),
    "tiny-t5": ("block.{}.layer.1.EncDecAttention.v", "block.{}.layer.1.EncDecAttention.o"),
}


@torch.no_grad()
@pytest.mark.parametrize("backbone", PROJECTIONS)
@pytest.mark.parametrize("rank", [None, 4])
def test_the_norms_are_those_of_each_weighted_value_put_through_the_layer(backbone, rank):
    recipe = replace(SHORT, backbone=backbone, lora_rank=rank)
    model = ReBart(recipe, choose_hardware("cpu", "fp32"))
    for weight in model.trainable().values():
        weight += 0.05 * torch.randn_like(weight)  # biases and half of LoRA start at zero
    source, target = model.format.example(PUZZLES[0])
    found = attention_norms(model, source, PUZZLES[0].gold)
    assert found.shape == (2, 4, source.sentences, len(source.tokens))

    model.backbone.set_attn_implementation("eager")
    decoder, (states, _) = model.backbone.get_decoder(), model.encode([source])
    given = torch.tensor([model.format.prompt + target])
    weights = decoder(given, encoder_hidden_states=states, output_attentions=True).cross_attentions
    for layer, head, step in product(range(2), range(4), range(source.sentences)):
        value, output = (decoder.get_submodule(n.format(layer)) for n in PROJECTIONS[backbone])
        own = torch.arange(64) // 16 == head
        weighted = weights[layer][0, head, step + 1, :, None] * value(states)[0] * own
        added = output(weighted) - output(torch.zeros_like(weighted))
        torch.testing.assert_close(
            found[layer, head, step], added.norm(dim=1), atol=1e-4, rtol=1e-3
        )


def test_a_map_is_added_to_a_record_without_training_again(run, store):
    before = require(run, store, Machine())
    mapped = replace(run, attention_story=("Ada woke.", "Ada slept."))
    assert store.matching(mapped) is None
    assert require(mapped, store, Machine()).training == before.training
    tokens = store.attention(run.name).tokens
    assert (tokens[:3], tokens[-2:]) == (["<s>", "[shuffled]", "<S0>"], ["[orig]", "</s>"])
    (store.folder / run.name / "attention.json.gz").write_bytes(b"")
    with pytest.raises(DamagedRecord, match=r"attention\.json\.gz"):
        store.read(run.name)
