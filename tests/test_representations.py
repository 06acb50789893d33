from itertools import pairwise

import pytest
import torch

from rebart.models.hardware import choose_hardware
from rebart.models.network import ReBart
from rebart.models.representations import sentence_vectors, text_loss
from rebart.models.settings import Recipe

STORIES = [
    ["Ada bought red wood.", "Finally Ada slept beside the kite."],
    ["Jun woke.", "Hana", "tea"],
]


@pytest.fixture(params=["tiny-bart", "tiny-t5"])
def model(request):
    return ReBart(Recipe(backbone=request.param), choose_hardware("cpu", "fp32")).eval()


def test_a_sentences_vector_is_the_mean_over_its_own_tokens(model):
    form, wanted = model.format, []
    sources = [form.source(story) for story in STORIES]
    for source in sources:
        [states], _ = model.encode([source])
        added = [i for i, token in enumerate(source.tokens) if token >= form.vocabulary_size]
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
        input_ids=torch.tensor([[*form.opening, *given, form.end]]),
        decoder_input_ids=torch.tensor([form.prompt + text]),
        labels=torch.tensor([[-100] * len(form.opening) + text + [form.end]]),
    )
    found = text_loss(model, form.source(story), [1, 0])
    assert found == pytest.approx(stock.loss.item() * (len(text) + 1), rel=1e-4)
