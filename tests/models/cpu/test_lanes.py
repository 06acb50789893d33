import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import torch
from helpers import PUZZLES, SHORT, new_model

from rebart.models.cpu import map_in_lanes
from rebart.models.inference import predict


@pytest.fixture(autouse=True)
def _restore_threads():
    before = torch.get_num_threads()
    yield
    torch.set_num_threads(before)


def test_lanes_work_at_once_and_share_the_threads():
    both = threading.Barrier(2, timeout=60)

    def work(item):
        both.wait()
        return item, torch.get_num_threads()

    torch.set_num_threads(4)
    assert list(map_in_lanes(work, "abcd")) == [(item, 2) for item in "abcd"]
    assert torch.get_num_threads() == 4
    with ThreadPoolExecutor(1) as later:
        assert later.submit(torch.get_num_threads).result() == 4


def test_two_lanes_decode_as_one_does():
    def outcome(threads):
        torch.set_num_threads(threads)
        model = new_model(replace(SHORT, lora_rank=4))
        decoded = predict(model, [model.format.source(p.sentences) for p in PUZZLES[:15]])
        return [d.confidence for d in decoded], [(d.free, d.constrained) for d in decoded]

    two = outcome(2)
    assert two == outcome(2)
    confidences, orders = outcome(1)
    assert two == (pytest.approx(confidences, rel=1e-3), orders)
