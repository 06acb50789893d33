import threading
from dataclasses import replace

import pytest
import torch
from test_training import PUZZLES, SHORT

from rebart.models.decoding import decode
from rebart.models.hardware import choose_hardware
from rebart.models.lanes import in_lanes
from rebart.models.network import ReBart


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
    assert in_lanes(work, "abcd", 2) == [(item, 2) for item in "abcd"]
    assert torch.get_num_threads() == 4


def test_two_lanes_decode_as_one_does():
    def outcome(threads):
        torch.set_num_threads(threads)
        model = ReBart(replace(SHORT, lora_rank=4), choose_hardware("cpu", "fp32"))
        decoded = decode(model, [model.format.source(p.sentences) for p in PUZZLES[:15]])
        return [d.confidence for d in decoded], [(d.free, d.constrained) for d in decoded]

    two = outcome(2)
    assert two == outcome(2)
    confidences, orders = outcome(1)
    assert two == (pytest.approx(confidences, rel=1e-3), orders)
