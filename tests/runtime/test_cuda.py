"""A GPU against the CPU, which the other tests check. They differ in attention and in batches."""

from dataclasses import replace

import pytest
import torch
from helpers import CORPUS, PUZZLES, SHORT, error, hardware, loss_of, plain_model, save_backbone

import rebart
from rebart.corpora.built_in import toy_split
from rebart.experiments.execution import require
from rebart.experiments.introspection import attention_norms, sentence_vectors, text_loss
from rebart.method.decoding import greedy_decode
from rebart.ordering.beam_search import beam_search
from rebart.ordering.queries import Query
from rebart.ordering.reranking import rerank_by_text
from rebart.runtime import fitting
from rebart.runtime.batched_decoding import predict
from rebart.runtime.fitting import fit
from rebart.runtime.loading import load_model
from rebart.runtime.options import RunOptions

GPU = "cuda"
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
each_backbone = pytest.mark.parametrize("backbone", ["tiny-bart", "tiny-t5"])
each_rank = pytest.mark.parametrize("rank", [None, 4])


@pytest.fixture
def twins(tmp_path):
    """One half-trained model, on the CPU in fp32 and on the GPU."""

    def make(precision="fp32", **settings):
        recipe = replace(SHORT, documents=1600, **settings)
        on_cpu = plain_model(recipe)
        fit(on_cpu, CORPUS["train"], tmp_path / "checkpoint")
        on_gpu = load_model(recipe, hardware(GPU, precision))
        on_gpu.load_state_dict(on_cpu.state_dict())
        return on_cpu, on_gpu

    return make


@each_backbone
@each_rank
@pytest.mark.parametrize(("precision", "within"), [("fp32", 1e-3), ("bf16", 0.2)])
def test_the_loss_and_the_gradient_are_the_cpus(twins, backbone, rank, precision, within):
    def loss_and_gradient(model):
        loss = loss_of(model, PUZZLES[:32])
        loss.backward()
        gradients = [weight.grad.flatten() for weight in model.trainable().values()]
        return loss.cpu(), torch.cat(gradients).cpu()

    wanted, found = map(loss_and_gradient, twins(precision, backbone=backbone, lora_rank=rank))
    assert max(map(error, found, wanted)) < within


@each_backbone
@each_rank
def test_decoding_is_the_cpus(twins, backbone, rank):
    def decoded(model):
        model.merge_lora()
        return predict(model, [model.format.source(puzzle.sentences) for puzzle in PUZZLES[:24]])

    wanted, found = map(decoded, twins(backbone=backbone, lora_rank=rank))
    assert [(free, o.order, o.probability) for free, o in found] == [
        (free, o.order, pytest.approx(o.probability, rel=1e-3)) for free, o in wanted
    ]


@each_backbone
def test_a_written_text_is_the_cpus(twins, backbone):
    def written(model):
        sources = [model.format.source(puzzle.sentences) for puzzle in PUZZLES[:24]]
        with torch.no_grad():
            return greedy_decode(model.eval(), sources, model.encode_sources(sources))

    wanted, found = map(written, twins(backbone=backbone, output="text", markers="none"))
    assert len({tuple(text) for text in wanted}) > 1
    assert found == wanted


@each_backbone
def test_a_reranked_beam_over_several_shuffles_is_the_cpus(twins, backbone):
    queries = [Query(puzzle.sentences, {0: 1}) for puzzle in PUZZLES[:8]]

    def searched(model):
        return [beam[0] for beam in beam_search(model, queries, 4, 3, rerank_by_text)]

    wanted, found = map(searched, twins(backbone=backbone))
    assert [each.order for each in found] == [each.order for each in wanted]
    assert [each.probability for each in found] == pytest.approx(
        [each.probability for each in wanted], rel=1e-3
    )


@each_backbone
def test_what_is_seen_inside_a_model_is_the_cpus(twins, backbone):
    def insides(model):
        model.merge_lora()
        source, gold = model.format.source(PUZZLES[0].sentences), PUZZLES[0].gold
        norms, loss = attention_norms(model, source, gold), text_loss(model, source, gold)
        return norms.cpu(), sentence_vectors(model, [source]), torch.tensor(loss)

    wanted, found = map(insides, twins(backbone=backbone, lora_rank=4))
    assert max(map(error, found, wanted)) < 1e-3


@pytest.mark.parametrize(("first", "then"), [(GPU, GPU), (GPU, "cpu"), ("cpu", GPU)])
def test_training_resumes_on_either_device(tmp_path, monkeypatch, capsys, first, then):
    def losses(device, checkpoint, *midway):
        model = plain_model(recipe, device, "fp32")
        return fit(model, CORPUS["train"], tmp_path / checkpoint, midway).losses

    def stop():
        raise MemoryError

    recipe = replace(SHORT, documents=160)
    monkeypatch.setattr(fitting, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(fitting, "TRAINING_TO_SAVING_TIME", 0)
    with pytest.raises(MemoryError):
        losses(first, "parts", (50, stop))
    assert losses(then, "parts") == pytest.approx(losses("cpu", "whole"), abs=2e-3)
    assert "Resuming training after step 4 of 10" in capsys.readouterr().err


@each_backbone
def test_a_saved_backbone_trains_and_predicts_without_the_hub(tmp_path, monkeypatch, backbone):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    save_backbone(tmp_path / "backbone", replace(SHORT, backbone=backbone))
    recipe = replace(SHORT, backbone=str(tmp_path / "backbone"), documents=160)
    model = load_model(recipe, hardware(GPU, "auto"))
    losses = fit(model, CORPUS["train"], tmp_path / "checkpoint").losses
    [(_, decoded)] = predict(model, [model.format.source(PUZZLES[0].sentences)])
    assert losses[-1] < losses[0]
    assert sorted(decoded.order) == sorted(PUZZLES[0].gold)


def test_a_run_takes_the_gpu_and_its_record_says_so(run, store):
    [provenance] = require(run, store, RunOptions()).training.provenances
    assert provenance.hardware["device"] == torch.cuda.get_device_name()


def test_a_model_that_is_trained_on_the_gpu_orders_anywhere(cli, tmp_path):
    stories = ("\n".join(story.sentences) for story in toy_split("own", "train"))
    (tmp_path / "stories.txt").write_text("\n\n".join(stories))
    settings = ["--documents", 3200, "--batch-size", 16, "--learning-rate", 4e-3, "--device", GPU]
    where = [tmp_path / "stories.txt", "--out", tmp_path / "model"]
    assert cli("train", *where, "--backbone", "tiny-bart", *settings).status == 0
    for device in (GPU, "cpu"):
        found = rebart.load(tmp_path / "model", device).order_many(p.sentences for p in PUZZLES)
        assert rebart.score((p.gold for p in PUZZLES), (each.order for each in found)).tau > 0.2
