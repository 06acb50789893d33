from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import CORPUS, PUZZLES, SHORT, new_model, plain_model
from torch._subclasses.fake_tensor import DataDependentOutputException, FakeTensorMode

import rebart
from rebart.corpora.splits import as_split
from rebart.documents import Document
from rebart.method.backbones import load_backbone
from rebart.method.formats import NUM_MARKERS
from rebart.method.network import ReBart, collate
from rebart.method.sampler import plan_steps, puzzles_for
from rebart.method.training import Step, lr_multiplier, make_optimizer, train, training_steps
from rebart.runtime import fitting
from rebart.runtime.batched_decoding import predict
from rebart.runtime.fitting import fit

LONG = replace(SHORT, documents=6400, reshuffle=True, group_by_length=True, warmup=0.08)
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]


@pytest.fixture
def trained(tmp_path):
    def make(recipe, device="cpu", precision="fp32", **options):
        model = new_model(recipe, device, precision, **options)
        return model, fit(model, CORPUS["train"], tmp_path / "checkpoint")

    return make


def scores(model, decoding):
    decoded = predict(model, [model.format.source(puzzle.sentences) for puzzle in PUZZLES])
    orders = [free if decoding == "free" else found.order for free, found in decoded]
    return rebart.score([p.gold for p in PUZZLES], orders)


# Guessing has a PMR of 0.07 on these stories, and a τ of 0 with a standard error of 0.04.
@pytest.mark.parametrize("device", DEVICES)
def test_a_tiny_model_learns_the_toy_task(trained, device):
    model, _ = trained(LONG, device)
    for decoding in ("free", "constrained"):
        found = scores(model, decoding)
        assert found.pmr > 0.5
        assert found.tau > 0.7


def test_the_method_alone_trains_as_the_runtime_does(trained):
    torch.manual_seed(SHORT.seed)
    backbone, form = load_backbone(SHORT)
    network = ReBart(backbone, form)
    steps = train(network, make_optimizer(network), training_steps(form, CORPUS["train"]))
    assert [loss.item() for loss, _ in steps] == pytest.approx(trained(SHORT)[1].losses, abs=1e-3)


def test_it_stays_at_chance_on_shuffled_targets(trained):
    model, _ = trained(replace(LONG, targets="shuffled"))
    found = scores(model, "constrained")
    assert found.pmr < 0.15
    assert abs(found.tau) < 0.15


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("backbone", ["tiny-bart", "tiny-t5"])
@pytest.mark.parametrize("rank", [None, 4])
@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_each_path_trains_its_own_weights_and_decodes(trained, device, backbone, rank, precision):
    recipe = replace(SHORT, backbone=backbone, lora_rank=rank, documents=16, batch_size=8)
    before = plain_model(recipe, device, precision).state_dict()
    model, _ = trained(recipe, device, precision)
    changed = {name for name, w in model.named_parameters() if not torch.equal(w, before[name])}
    assert "markers" in changed
    assert all(weight.dtype == torch.float32 for weight in model.trainable().values())
    if rank:
        assert changed == {name for name in before if "lora_" in name} | {"markers"}
    else:
        assert any(name.endswith("shared.weight") for name in changed)
    [(_, decoded)] = predict(model, [model.format.source(PUZZLES[0].sentences)])
    assert sorted(decoded.order) == sorted(PUZZLES[0].gold)


@pytest.mark.parametrize("backbone", ["tiny-bart", "tiny-t5"])
def test_the_loss_is_transformers_own_on_a_resized_model(backbone):
    model = plain_model(replace(SHORT, backbone=backbone)).eval()
    examples = [model.format.example(puzzle) for puzzle in PUZZLES[:6]]
    ours = model(collate(examples, model.device))

    stock, size = model.backbone, model.format.vocab_size
    stock.resize_token_embeddings(size + len(model.markers), mean_resizing=False)
    stock.get_input_embeddings().weight.data[size:] = model.markers
    stock.set_attn_implementation("eager")
    theirs = 0
    for source, target, _ in examples:
        given = torch.tensor([{"tiny-bart": [2, 0], "tiny-t5": [1, 0]}[backbone] + target[:-1]])
        logits = stock(torch.tensor([source.input_ids]), decoder_input_ids=given).logits[
            0, 1:, :size
        ]
        theirs += torch.nn.functional.cross_entropy(logits, torch.tensor(target), reduction="sum")
    assert ours.item() == pytest.approx(theirs.item(), rel=1e-4)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("rank", [None, 4])
def test_accumulation_and_checkpointing_change_nothing(trained, device, rank):
    recipe = replace(SHORT, lora_rank=rank)
    _, plain = trained(recipe, device)
    frugal = replace(recipe, batch_size=4, accumulation=4)
    _, other = trained(frugal, device, gradient_checkpointing=True)
    assert other.losses == pytest.approx(plain.losses, abs=1e-3)


@pytest.mark.parametrize(("precision", "at_once"), [("fp32", 1), ("bf16", 2)])
def test_the_longest_documents_are_held_few_at_a_time(tmp_path, precision, at_once):
    model, held = new_model(replace(SHORT, documents=5), precision=precision), []
    model.register_forward_pre_hook(lambda _, inputs: held.append(len(inputs[0].input_ids)))
    fit(model, as_split([Document("long", ("kite " * 600, "sled " * 600))]), tmp_path / "state")
    assert (max(held), sum(held)) == (at_once, 5)


def test_a_limit_on_a_micro_batchs_tokens_changes_nothing(trained, tmp_path):
    model = new_model()
    model.training_budget.tokens = 200
    losses = fit(model, CORPUS["train"], tmp_path / "state").losses
    assert losses == pytest.approx(trained(SHORT)[1].losses, abs=1e-3)


def test_a_step_takes_as_few_passes_as_the_budget_allows(tmp_path):
    model, held = new_model(replace(SHORT, batch_size=2, accumulation=8), batch_tokens=10**5), []
    model.register_forward_pre_hook(lambda _, inputs: held.append(len(inputs[0].input_ids)))
    fit(model, CORPUS["train"], tmp_path / "state")
    assert held == [16] * 4


def test_the_budget_halves_when_memory_runs_out_and_changes_nothing(trained, tmp_path, capsys):
    def run_out(_, __, options):
        batch, length, _ = options["inputs_embeds"].shape
        if batch * length > 200:
            raise torch.OutOfMemoryError("CUDA out of memory.")

    model, (roomy, history) = new_model(), trained(SHORT)
    model.backbone.get_encoder().register_forward_pre_hook(run_out, with_kwargs=True)
    losses = fit(model, CORPUS["train"], tmp_path / "state").losses
    assert losses == pytest.approx(history.losses, abs=1e-3)
    assert scores(model, "constrained") == scores(roomy, "constrained")
    assert "Memory ran out" in capsys.readouterr().err


@pytest.mark.parametrize("text_weight", [0, 1])
def test_an_edit_to_the_loss_takes_effect(trained, monkeypatch, text_weight):
    recipe, forward = replace(SHORT, documents=16, text_weight=text_weight), ReBart.forward
    [before] = trained(recipe)[1].losses
    monkeypatch.setattr(ReBart, "forward", lambda *arguments: 3 * forward(*arguments))
    assert trained(recipe)[1].losses == [pytest.approx(3 * before, rel=1e-3)]


@pytest.mark.parametrize("backbone", ["tiny-bart", "tiny-t5"])
@pytest.mark.parametrize("settings", [{}, {"lora_rank": 4, "text_weight": 1}, {"output": "text"}])
def test_a_step_reads_no_value_from_the_device(backbone, settings):
    """Fake tensors have shapes and no values, so any read raises."""
    recipe = replace(SHORT, backbone=backbone, dropout=0.1, **settings)
    model = plain_model(recipe).train()
    examples = [model.format.example(puzzle) for puzzle in PUZZLES[:6]]
    model.training_budget.tokens = 200
    with FakeTensorMode(allow_non_fake_inputs=True) as mode:
        faked = {weight: mode.from_tensor(weight) for weight in model.parameters()}
        for module in model.modules():
            for name, weight in module.named_parameters(recurse=False):
                setattr(module, name, faked[weight])
        optimizer = make_optimizer(model)
        [(loss, _)] = train(model, optimizer, [Step(examples, 1.0)], fitting.accumulate)
        with pytest.raises(DataDependentOutputException):
            loss.item()
    assert len(optimizer.state) == len(model.trainable())


def test_markers_start_as_their_numbers_or_at_random():
    copied = plain_model(SHORT)
    seven = copied.format.tokenizer.convert_tokens_to_ids("7")
    assert torch.equal(copied.markers[7], copied.backbone.get_input_embeddings().weight[seven])
    drawn = plain_model(replace(SHORT, marker_start="normal"))
    assert drawn.markers[:NUM_MARKERS].std(dim=0).mean().item() == pytest.approx(0.02, rel=0.1)


def test_the_learning_rate_rises_and_falls():
    assert [lr_multiplier(step, 6, warmup=1 / 3) for step in range(6)] == [
        0.5,
        1,
        1,
        0.75,
        0.5,
        0.25,
    ]
    assert [lr_multiplier(step, 4, warmup=0) for step in range(4)] == [1, 0.75, 0.5, 0.25]


@pytest.mark.parametrize("grouped", [False, True])
def test_each_epoch_sees_each_document_once(grouped):
    recipe = replace(SHORT, documents=None, epochs=3, batch_size=7, group_by_length=grouped)
    size = len(CORPUS["train"])
    assert sorted(np.concatenate(plan_steps(CORPUS["train"], recipe))) == list(range(3 * size))


@pytest.mark.parametrize("reshuffle", [False, True])
def test_a_new_shuffle_each_epoch_if_asked(reshuffle):
    split, recipe = CORPUS["train"], replace(SHORT, reshuffle=reshuffle)
    first, second = (puzzles_for(np.arange(20) + e * len(split), split, recipe) for e in (0, 1))
    assert [p.id for p in first] == [p.id for p in second]
    assert (first != second) == reshuffle


def test_a_training_that_stops_before_its_schedule_ends_is_the_start_of_the_whole(tmp_path):
    split, whole = CORPUS["train"].select(range(48)), replace(SHORT, documents=None, epochs=4)
    recipes = (whole, replace(whole, epochs=2, schedule_epochs=4), replace(whole, epochs=2))
    full, start, short = (fit(new_model(r), split, tmp_path / "none").losses for r in recipes)
    assert start == full[:6] != short
    with pytest.raises(rebart.UserError, match="schedule_epochs"):
        fit(new_model(replace(whole, schedule_epochs=3)), split, tmp_path / "none")
