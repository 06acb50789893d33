"""The text as a second target, against stock transformers' own loss."""

import math
from dataclasses import replace
from itertools import permutations

import pytest
import torch
from helpers import CORPUS, PUZZLES, SHORT, for_inference, loss_of, new_model, perturbed

from rebart.documents import arrange
from rebart.ordering.queries import Query
from rebart.ordering.search import Search, canonical_order
from rebart.runtime.fitting import fit

JOINT = replace(SHORT, text_weight=0.25)
each_backbone = pytest.mark.parametrize("backbone", ["tiny-bart", "tiny-t5"])


def stock_loss(model, sentences, output, asks_for_text):
    """The summed loss of the string `output`, from the backbone's own forward pass."""
    tokenizer, start = model.format.tokenizer, model.backbone.config.decoder_start_token_id
    prefix = [start, tokenizer.bos_token_id, *[tokenizer.bos_token_id] * asks_for_text]
    target = [*tokenizer(output, add_special_tokens=False).input_ids, tokenizer.eos_token_id]
    mean = model.backbone(
        encoder_outputs=(model.encode_sources([model.format.source(sentences)]).states,),
        decoder_input_ids=torch.tensor([prefix + target[:-1]]),
        labels=torch.tensor([[-100] * (len(prefix) - 1) + target]),
    ).loss
    return mean.item() * len(target)


def text_loss(model, sentences, order):
    return stock_loss(model, sentences, " ".join(arrange(sentences, order)), asks_for_text=True)


@each_backbone
def test_a_step_adds_the_weighted_loss_of_the_true_text(backbone):
    model, puzzles = perturbed(new_model(replace(JOINT, backbone=backbone))), PUZZLES[:5]
    numbers = (stock_loss(model, p.sentences, " ".join(map(str, p.gold)), False) for p in puzzles)
    texts = (text_loss(model, p.sentences, p.gold) for p in puzzles)
    expected = sum(numbers) + 0.25 * sum(texts)
    assert loss_of(model, puzzles).item() == pytest.approx(expected)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("joint"), new_model(replace(JOINT, documents=480))
    fit(model, CORPUS["train"], folder / "checkpoint")
    return model.eval(), for_inference(model, folder)


def test_best_reranks_the_contenders_by_their_text_and_fast_does_not(trained):
    stock, model = trained
    documents = [p.sentences[:size] for p in PUZZLES[:6] for size in (1, 3, 4)]
    documents = [arrange(units, canonical_order(units)) for units in documents]
    queries, overturned = [Query(units, {}) for units in documents], 0
    plain, best = (Search(model, quality).likeliest(queries, 24) for quality in ("fast", "best"))
    for units, before, after in zip(documents, plain, best, strict=True):
        expected = {tuple(h.order): h.probability for h in before}
        assert expected.keys() == set(permutations(range(len(units))))
        contenders = {o: p for o, p in expected.items() if p >= 0.05 * max(expected.values())}
        pooled = {
            order: p ** (2 / 3) * math.exp(-text_loss(stock, units, order) / 3)
            for order, p in contenders.items()
        }
        scale = sum(contenders.values()) / sum(pooled.values())
        expected |= {order: scale * weight for order, weight in pooled.items()}
        assert {tuple(h.order): h.probability for h in after} == pytest.approx(expected, rel=2e-3)
        assert tuple(after[0].order) == max(expected, key=expected.get)
        overturned += after[0].order != before[0].order
    assert overturned


def test_a_model_that_writes_text_has_no_second_target():
    models = [new_model(replace(recipe, output="text")) for recipe in (SHORT, JOINT)]
    plain, joint = (loss_of(model, PUZZLES[:1]).item() for model in models)
    assert plain == joint
