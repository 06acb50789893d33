"""The graphed step. Without a GPU, a graph is imitated by calling what it would have recorded."""

from dataclasses import replace

import pytest
import torch
from helpers import CORPUS, SHORT, error, new_model
from hypothesis import given
from hypothesis import strategies as st

from rebart.documents import Puzzle
from rebart.method.formats import Example, Source
from rebart.runtime import cuda_graphs, fitting
from rebart.runtime.cuda_graphs import GraphedPasses, plan_passes
from rebart.runtime.fitting import fit

NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=NO_GPU)])
RECIPE = replace(SHORT, documents=110, batch_size=11)


class Imitated(GraphedPasses):
    def capture(self, work):
        with torch.random.fork_rng():
            work()
        return work


def graphed_model(recipe, device, precision="fp32"):
    model = new_model(recipe, device, precision, cuda_graphs=device == "cuda")
    model.graphs = model.graphs or Imitated()
    return model


@pytest.fixture
def losses(tmp_path, monkeypatch):
    def of(recipe, device, graphed, checkpoint="none", midway=(), precision="fp32"):
        model = (graphed_model if graphed else new_model)(recipe, device, precision)
        history = fit(model, CORPUS["train"], tmp_path / checkpoint, midway)
        assert not graphed or model.graphs.graphs
        return history.losses

    monkeypatch.setattr(cuda_graphs, "PASS_TOKENS", 30)  # so that these short steps are divided
    return of


@each_device
@pytest.mark.parametrize("settings", [{"text_weight": 1}, {"output": "text", "markers": "none"}])
def test_the_gradient_is_the_plain_steps_whatever_was_replayed_before(device, settings):
    def gradient(model, words):
        documents = [("kite " * count, "sled " * count) for count in words]
        examples = [model.format.example(Puzzle("", each, (1, 0))) for each in documents]
        model.zero_grad()
        fitting.accumulate(model, examples, 7)
        return torch.cat([weight.grad.flatten() for weight in model.trainable().values()])

    recipe = replace(SHORT, **settings)
    plain, graphed = new_model(recipe, device), graphed_model(recipe, device)
    graphed.training_budget.tokens = 4096
    # Rows of one length, the longest that BART takes, and the first shape again with padding.
    for words in ([29] * 4, [600, 500, 490, 480], [29, 28, 27, 27]):
        wanted = gradient(plain, words)
        assert error(gradient(graphed, words), wanted) < 1e-3
    assert len(graphed.graphs.graphs) == 2


@each_device
@pytest.mark.parametrize(
    "settings",
    [{}, {"backbone": "tiny-t5"}, {"lora_rank": 4, "text_weight": 1}, {"output": "text"}],
)
def test_the_losses_are_the_plain_steps(losses, device, settings):
    recipe = replace(RECIPE, **settings)
    plain, graphed = (losses(recipe, device, graphed) for graphed in (False, True))
    assert graphed == pytest.approx(plain, abs=1e-3)
    assert plain[-1] < plain[0]


@NO_GPU
def test_so_they_are_in_bf16(losses):
    plain, graphed = (losses(RECIPE, "cuda", each, precision="bf16") for each in (False, True))
    assert graphed == pytest.approx(plain, rel=0.02)


@each_device
@pytest.mark.parametrize("backbone", ["tiny-bart", "tiny-t5"])
def test_a_resumed_run_gets_the_same_dropout(losses, device, backbone, monkeypatch, capsys):
    def stop():
        raise InterruptedError

    recipe = replace(RECIPE, backbone=backbone, dropout=0.3)
    whole = losses(recipe, device, graphed=True)
    monkeypatch.setattr(fitting, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(fitting, "TRAINING_TO_SAVING_TIME", 0)
    with pytest.raises(InterruptedError):
        losses(recipe, device, True, "parts", [(50, stop)])
    assert losses(recipe, device, True, "parts") == pytest.approx(whole, abs=1e-3)
    assert "Resuming training after step 4 of 10" in capsys.readouterr().err


def test_the_plain_step_takes_over_when_memory_runs_out(losses, monkeypatch, capsys, tmp_path):
    def capture_two(self, work):
        if len(self.graphs) == 2:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return capture(self, work)

    capture = Imitated.capture
    monkeypatch.setattr(Imitated, "capture", capture_two)
    history = fit(graphed_model(RECIPE, "cpu"), CORPUS["train"], tmp_path / "none")
    assert history.losses == pytest.approx(losses(RECIPE, "cpu", False), abs=1e-3)
    assert capsys.readouterr().err.count("without CUDA graphs") == 1


def examples_of(lengths):
    return [
        Example(Source([0] * length, [], [], False, 0), [i] * (length // 4))
        for i, length in enumerate(lengths)
    ]


@given(st.lists(st.integers(4, 1024), min_size=1, max_size=40), st.sampled_from([500, 4096, 16384]))
def test_each_document_is_in_one_pass_that_holds_it_within_the_budget(lengths, budget):
    passes = plan_passes(examples_of(lengths), budget)
    assert sorted(target[0] for _, group in passes for _, target, _ in group) == [
        *range(len(lengths))
    ]
    for shape, group in passes:
        assert len(group) <= shape.rows
        assert max(len(source.input_ids) for source, *_ in group) <= shape.source_length
        assert max(len(target) for _, target, _ in group) <= shape.target_length
        assert shape.rows == 1 or shape.rows * shape.source_length <= budget


def test_one_long_document_does_not_pad_the_short_ones():
    shapes = [shape[:2] for shape, _ in plan_passes(examples_of([60] * 15 + [1000]), 16384)]
    assert shapes == [(16, 64), (1, 1024)]
