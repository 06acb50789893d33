"""The attention that a GPU gets, run on the CPU. test_cuda.py runs it on a GPU."""

from dataclasses import replace

import pytest
import torch
from helpers import PUZZLES, SHORT, error

from rebart.models import gpu
from rebart.models.hardware import choose_hardware
from rebart.models.network import ReBart


@pytest.mark.parametrize("backbone", ["tiny-bart", "tiny-t5"])
@pytest.mark.parametrize("checkpointing", [False, True])
def test_it_gives_the_stock_gradient_and_never_allows_cudnn(monkeypatch, backbone, checkpointing):
    def gradient(model):
        model.train()(model.collate([*map(model.format.example, PUZZLES[:8])])).backward()
        return torch.cat([weight.grad.flatten() for weight in model.trainable().values()])

    def watched(*arguments, **options):
        allowed.append(torch.backends.cuda.cudnn_sdp_enabled())
        return fused(*arguments, **options)

    hardware = choose_hardware("cpu", "fp32", gradient_checkpointing=checkpointing)
    stock, changed = (ReBart(replace(SHORT, backbone=backbone), hardware) for _ in range(2))
    wanted, allowed, fused = gradient(stock), [], torch.nn.functional.scaled_dot_product_attention
    gpu.optimize(changed)
    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", watched)
    assert error(gradient(changed), wanted) < 1e-5
    assert set(allowed) == {False}
    assert torch.backends.cuda.cudnn_sdp_enabled()  # the caller's setting is left as it was
