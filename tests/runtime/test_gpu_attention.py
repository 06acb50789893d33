"""The attention that a GPU gets, run on the CPU. test_cuda.py runs it on a GPU."""

from dataclasses import replace

import pytest
import torch
from helpers import PUZZLES, SHORT, error, loss_of, plain_model

from rebart.runtime import cuda


@pytest.mark.parametrize("backbone", ["tiny-bart", "tiny-t5"])
@pytest.mark.parametrize("checkpointing", [False, True])
def test_it_gives_the_stock_gradient_and_never_allows_cudnn(monkeypatch, backbone, checkpointing):
    def gradient(model):
        loss_of(model.train(), PUZZLES[:8]).backward()
        return torch.cat([weight.grad.flatten() for weight in model.trainable().values()])

    def watched(*arguments, **options):
        allowed.append(torch.backends.cuda.cudnn_sdp_enabled())
        return fused(*arguments, **options)

    recipe = replace(SHORT, backbone=backbone)
    stock, changed = (plain_model(recipe, gradient_checkpointing=checkpointing) for _ in range(2))
    wanted, allowed, fused = gradient(stock), [], torch.nn.functional.scaled_dot_product_attention
    cuda.optimize(changed)
    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", watched)
    assert error(gradient(changed), wanted) < 1e-5
    assert set(allowed) == {False}
    assert torch.backends.cuda.cudnn_sdp_enabled()  # the caller's setting is left as it was
