import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import torch
from helpers import PUZZLES, SHORT, new_model

from rebart.runtime.batched_decoding import predict
from rebart.runtime.cpu import map_in_lanes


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
        return [o.probability for _, o in decoded], [(free, o.order) for free, o in decoded]

    two = outcome(2)
    assert two == outcome(2)
    confidences, orders = outcome(1)
    assert two == (pytest.approx(confidences, rel=1e-3), orders)


@pytest.mark.parametrize("loads", [False, True], ids=["inherits a model", "loads one"])
def test_a_forked_process_does_not_wait_for_its_parents_threads(loads):
    def in_parallel(_):
        return torch.ones(1_000_000).sum().item()

    def work():
        if loads:
            new_model()
            assert in_parallel(None) == 1_000_000
        assert list(map_in_lanes(in_parallel, "ab")) == [1_000_000] * 2

    torch.set_num_threads(2)
    work()
    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    child.start()
    child.join(120)
    assert child.exitcode == 0
