import json
import re
import shutil
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import pytest
import torch
from helpers import (
    QUICK_PROFILE,
    save_backbone,
    stop_before_the_record,
    trainings_begun,
    with_recipe,
)
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rebart
from rebart import UserError
from rebart.corpora.built_in import REPEATING_STORY, toy_split
from rebart.experiments.costs import Cost, estimate_cost
from rebart.experiments.execution import execute, require
from rebart.experiments.plan import find_run
from rebart.experiments.profiles import load_profile
from rebart.experiments.runs import Evaluation
from rebart.experiments.store import Store
from rebart.published import published_by_corpus
from rebart.runtime.options import RunOptions


@pytest.fixture
def where(store):
    return ("--profile", store.profile.source, "--results", store.root)


def test_a_record_covers_the_split_and_holds_no_text(run, store):
    record = require(run, store, RunOptions())
    stories = toy_split("rocstories", "test")
    assert [p.id for p in store.predictions(run.name, "rocstories")] == [s.id for s in stories]
    assert len(store.predictions(run.name, "rocstories.validation")) == 10
    assert (record.training.documents, len(record.training.losses)) == (20, 4)
    stored = repr([record, store.predictions(run.name, "rocstories")])
    assert not any(sentence in stored for story in stories for sentence in story.sentences)


def test_a_run_is_done_once_unless_redone(run, store, capsys):
    for precision in ("fp32", "auto", "fp32"):
        execute(run, store, RunOptions(precision=precision))
    assert trainings_begun(capsys) == 1
    execute(run, store, RunOptions(), redo=True)
    assert trainings_begun(capsys) == 1


def precisions(record):
    return {provenance.hardware["precision"] for provenance in record.provenances}


def test_a_record_in_another_precision_is_not_called_done(run, store, cli, refused, where):
    execute(run, store, RunOptions(precision="fp32"))
    message = refused("run", run.name, *where, "--precision", "bf16")
    assert "computed in fp32, and not in bf16" in message
    assert cli(*message.split("`")[1].split()[1:]).status == 0
    assert precisions(store.read(run.name)) == {"bf16"}


def test_a_new_run_takes_nothing_from_the_cache_of_a_deleted_one(run, store, capsys):
    execute(run, store, RunOptions(precision="bf16"))
    shutil.rmtree(store.folder)
    assert precisions(require(run, store, RunOptions(precision="fp32"))) == {"fp32"}
    assert trainings_begun(capsys) == 2
    wider = replace(run, evaluations=(*run.evaluations, Evaluation("sind", sample=5)))
    assert "sind" in require(wider, store, RunOptions()).evaluations
    assert trainings_begun(capsys) == 0


@pytest.mark.parametrize(("pinned", "matches"), [("abc", True), ("def", False)])
def test_a_record_matches_a_later_pin_of_the_commit_that_it_used(
    run, store, monkeypatch, pinned, matches
):
    monkeypatch.setattr("rebart.experiments.training_runs.resolved_revision", lambda _: "abc")
    before = require(run, store, RunOptions())
    assert bool(store.matching(with_recipe(run, revision=pinned))) == matches
    wider = replace(with_recipe(run, revision="abc"), evaluations=(Evaluation("sind", sample=5),))
    assert require(wider, store, RunOptions()).recipe == before.recipe


def test_a_new_evaluation_reuses_the_weights_while_they_last(run, store, capsys):
    execute(run, store, RunOptions())
    wider = replace(run, evaluations=(*run.evaluations, Evaluation("sind", sample=5)))
    assert require(wider, store, RunOptions()).evaluations["sind"].documents == 5
    assert trainings_begun(capsys) == 1
    assert store.matching(run)

    shutil.rmtree(store.cache)
    with pytest.raises(UserError, match=r"train them again.*--redo"):
        require(replace(run, evaluations=(Evaluation("aan"),)), store, RunOptions())
    assert store.matching(wider)


def test_an_added_evaluation_keeps_those_that_are_no_longer_asked_for(run, store):
    before = require(run, store, RunOptions())
    after = require(replace(run, evaluations=(Evaluation("aan"),)), store, RunOptions())
    assert before.evaluations.items() < after.evaluations.items()


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("1e-3", "2e-3", "learning_rate in stage 1 (0.001, and now 0.002)"),
        (
            "validation_sample = 10",
            "validation_sample = 5",
            "sample in evaluation rocstories.validation",
        ),
    ],
)
def test_an_edited_setting_replaces_a_record_only_under_redo(
    run, store, cli, refused, where, profile_file, old, new, named
):
    before = require(run, store, RunOptions())
    (store.folder / run.name / "predictions" / "notes.txt").write_text("Mine.")
    profile_file.write_text(profile_file.read_text().replace(old, new))
    message = refused("run", run.name, *where)
    assert named in message
    assert store.read(run.name) == before
    assert cli(*message.split("`")[1].split()[1:]).status == 0
    assert store.read(run.name) != before
    assert (store.folder / run.name / "predictions" / "notes.txt").read_text() == "Mine."


def test_a_redo_leaves_none_of_the_old_records_files(run, store):
    execute(run, store, RunOptions())
    execute(replace(run, evaluations=(Evaluation("aan"),)), store, RunOptions(), redo=True)
    assert [path.name for path in store.folder.rglob("*.gz")] == ["aan.jsonl.gz"]
    assert len(list(store.cache.rglob("weights.safetensors"))) == 1


def test_cached_weights_are_not_used_with_a_changed_backbone_folder(run, store, tmp_path, capsys):
    def with_backbone(seed):
        torch.manual_seed(seed)
        save_backbone(tmp_path / "backbone")
        return with_recipe(run, backbone=str(tmp_path / "backbone"))

    stop_before_the_record(with_backbone(seed=1), store)
    capsys.readouterr()
    execute(with_backbone(seed=2), store, RunOptions())
    assert trainings_begun(capsys) == 1


@pytest.mark.parametrize("pattern", ["0.json", "training.json"])
def test_a_cut_file_in_the_cache_is_made_again(run, store, tmp_path, pattern):
    expected = require(run, replace(store, results_dir=tmp_path / "whole"), RunOptions()).checksums
    stop_before_the_record(run, store)
    path = next(store.cache.rglob(pattern))
    path.write_bytes(path.read_bytes()[:20])
    assert require(run, store, RunOptions()).checksums == expected


def test_weights_from_the_cache_predict_as_they_did(run, store, tmp_path):
    first = require(run, replace(store, results_dir=tmp_path / "at-once"), RunOptions())
    execute(replace(run, evaluations=()), store, RunOptions())
    assert require(run, store, RunOptions()).checksums == first.checksums


def test_other_settings_do_not_match(run, store):
    execute(run, store, RunOptions())
    other = with_recipe(run, learning_rate=0.5)
    with pytest.raises(UserError, match="differs in learning_rate"):
        require(other, store, RunOptions(), run_missing=False)


def test_another_seed_is_another_run_on_the_same_inputs(run, store):
    other = find_run(store.profile, "marker-rocstories-seed1")
    records = [require(each, store, RunOptions()) for each in (run, other)]
    assert records[0].training.losses != records[1].training.losses
    first, second = (store.predictions(record.name, "rocstories") for record in records)
    assert [p.gold for p in first] == [p.gold for p in second]


def test_a_variant_is_a_change_to_its_corpuss_run(profile_file, run, store):
    variant = 'text = { corpus = "rocstories", output = "text", test_sample = 7 }'
    profile_file.write_text(f"{profile_file.read_text()}[variants]\n{variant}")
    store = replace(store, profile=load_profile(str(profile_file)))
    record = require(find_run(store.profile, "text"), store, RunOptions())
    assert record.recipe == replace(run.recipe, output="text")
    predictions = store.predictions("text", "rocstories")
    assert [(p.constrained, p.verbatim) for p in predictions] == [(None, False)] * 7


def test_a_ban_is_a_further_test_of_the_same_weights_on_the_same_documents(profile_file, store):
    def record(settings):
        variant = f'text = {{ corpus = "rocstories", output = "text"{settings} }}'
        profile_file.write_text(f"{QUICK_PROFILE}[variants]\n{variant}")
        edited = replace(store, profile=load_profile(str(profile_file)))
        return require(find_run(edited.profile, "text"), edited, RunOptions())

    before, after = record(""), record(", no_repeat_ngram_size = 2, no_repeat_sample = 30")
    assert after.training == before.training
    assert after.evaluations["rocstories.norepeat2"].example.story == REPEATING_STORY
    predictions = store.predictions("text", "rocstories.norepeat2")
    stories = {story.id: story for story in toy_split("rocstories", "test")}
    words = [re.findall(r"\w+|\.", " ".join(stories[p.id].sentences)) for p in predictions]
    repeats = [len(set(pairwise(story))) < len(story) - 1 for story in words]
    assert [p.blocked for p in predictions] == repeats
    assert (len(repeats), set(repeats)) == (30, {True, False})


def test_a_trial_never_sees_a_test_split(profile_file):
    trial = 'trial-low = { corpus = "rocstories", test_sample = 0 }'
    extra = 'extra_tests = { rocstories = ["test-402"] }'
    profile_file.write_text(f"{extra}{profile_file.read_text()}[variants]\n{trial}")
    run = find_run(load_profile(str(profile_file)), "trial-low")
    assert [evaluation.split for evaluation in run.evaluations] == ["validation"]


def test_the_list_of_runs(cli, where):
    def states():
        return dict(line.split()[:2] for line in cli("runs", *where).out.splitlines()[1:])

    assert set(states().values()) == {"missing"}
    assert cli("run", "--all", *where).status == 0
    assert set(states().values()) == {"done"}
    assert "marker-rocstories" in states()


def test_the_paper_profile_is_table_2():
    recipes, table = load_profile("paper").recipes, published_by_corpus("table2")
    columns = ["epochs", "learning_rate", "batch_size"]
    ours = {corpus: {c: getattr(recipe, c) for c in columns} for corpus, recipe in recipes.items()}
    assert ours == table[columns].to_dict("index")


@pytest.mark.parametrize(
    ("arguments", "cause", "remedy"),
    [
        (["runs", "--profile", "tpu"], "Unknown profile 'tpu'", "cpu, gpu, paper, smoke"),
        (["run", "marker-roc"], "no run 'marker-roc'", "rebart runs"),
        (["run"], "--all", "rebart runs"),
        (["run", "--all", "--device", "gpu"], "device 'gpu'", "cuda"),
        (["run", "--profil", "cpu"], "--profil", "--help"),
        (["reproduce", "--results", "empty"], "is missing", "rebart run census-neurips"),
    ],
)
def test_a_mistake_gets_one_line(refused, monkeypatch, tmp_path, arguments, cause, remedy):
    monkeypatch.chdir(tmp_path)
    message = refused(*arguments)
    assert cause in message
    assert remedy in message


def test_cuda_graphs_are_refused_without_a_gpu(refused, run, where):
    assert "needs one process on a GPU" in refused(
        "run", run.name, *where, "--device=cpu", "--cuda-graphs"
    )


@pytest.mark.parametrize("name", ["census-aan", "marker-neurips"])
def test_a_missing_corpus_gets_one_line(refused, tmp_path, name):
    message = refused("run", name, "--results", tmp_path, "--data", tmp_path)
    assert "train.jsonl.gz" in message
    assert "REBART_DATA" in message


@pytest.mark.parametrize("name", ["marker-neurips", "text-rocstories"])
def test_the_estimated_tokens_are_near_those_that_a_run_took(name):
    store = Store(load_profile("cpu"))
    estimated = estimate_cost(find_run(store.profile, name), None, store)
    assert estimated.tokens == pytest.approx(Cost.of(store.read(name)).tokens, rel=0.15)


def leaves(value):
    """Each number and text in some JSON, with its key."""
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield from leaves(inner) if isinstance(inner, dict | list) else [(key, inner)]


@pytest.mark.parametrize("name", ["marker-rocstories", "released", "poster-aan", "probe-t5"])
def test_a_record_of_format_1_is_written_back_with_every_value(name, tmp_path):
    committed, copy = Store(load_profile("cpu")), Store(load_profile("cpu"), tmp_path)
    record = committed.read(name)
    copy.write(record, committed.files(record))
    old, new = (
        json.loads((s.folder / name / "record.json").read_text()) for s in (committed, copy)
    )
    assert (old.pop("format"), new["format"]) == (1, 2)
    assert copy.read(name) == record
    del old["kind"]
    assert Counter(leaves(old)) <= Counter(leaves(new))


def test_a_run_of_small_steps_is_timed_by_its_steps(cli, tmp_path):
    done = cli("runs", "--profile", "gpu", "--results", tmp_path)
    minutes = int(re.search(r"marker-neurips .* about (\d+) min", done.out)[1])
    took = Store(load_profile("cpu")).read("paper-recipe-both").total_seconds / 60
    assert minutes == pytest.approx(took, rel=0.25)
    assert re.search(r"about \d+ h in all", done.err)


def test_a_missing_run_names_its_cost(tmp_path):
    store = Store(load_profile("cpu"), tmp_path)
    with pytest.raises(
        UserError, match=r"rebart run marker-neurips .*about [\d.]+[KM] tokens, about \d+ min"
    ):
        require(find_run(store.profile, "marker-neurips"), store, RunOptions())


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("batch_size", "batchsize", "batchsize"),
        ("1e-3", "-1", "learning_rate"),
        ("toy", "toys", "toys"),
        ("rocstories", "Roc", "'Roc'"),
        ("[corpora]", "[corpora", "line"),
        ("{}", "3", "quick.toml"),
        ("{}", '{}\n[variants]\nother = { corpus = "aan" }', "in [corpora]"),
        ("{}", '{}\n[variants]\n"../up" = { corpus = "rocstories" }', "plain name"),
        ("{}", '{}\n[variants]\nmarker-rocstories = { corpus = "rocstories" }', "plain name"),
    ],
)
def test_a_mistake_in_a_profile_is_named(refused, profile_file, old, new, named):
    profile_file.write_text(profile_file.read_text().replace(old, new))
    assert named in refused("runs", "--profile", profile_file)


DAMAGE = {
    "cut": lambda path: path.write_bytes(path.read_bytes()[:-30]),
    "empty": lambda path: path.write_bytes(b""),
    "gone": lambda path: path.unlink(),
    "other JSON": lambda path: path.write_text('{"format": 1, "kind": "fine-tuning"}'),
}


@pytest.mark.parametrize("file", ["record.json", "predictions/rocstories.jsonl.gz"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_record_gets_one_line_whose_remedy_works(
    run, store, cli, refused, where, file, damage
):
    execute(run, store, RunOptions())
    DAMAGE[damage](store.folder / run.name / file)
    message = refused("run", run.name, *where)
    assert f"{file} is damaged" in message
    assert "damaged" in cli("runs", *where).out
    assert cli(*message.split("`")[1].split()[1:]).status == 0
    assert store.matching(run)


def test_a_record_from_a_later_release_is_not_misread(run, store, refused, where):
    execute(run, store, RunOptions())
    path = store.folder / run.name / "record.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    assert "upgrade rebart" in refused("run", run.name, *where)


def test_a_variant_can_take_the_papers_recipe_and_have_a_curve_of_its_own(profile_file):
    variant = 'corpus = "rocstories", recipe_from = "paper", seed = 3'
    curve = "curve_sample = 7, curve_percents = [50, 25]"
    profile_file.write_text(f"{QUICK_PROFILE}\n[variants]\nown = {{ {variant}, {curve} }}")
    run = find_run(load_profile(str(profile_file)), "own")
    assert run.recipe == replace(load_profile("paper").recipes["rocstories"], seed=3)
    assert [(e.percent, e.sample) for e in run.evaluations if e.midway] == [(25, 7), (50, 7)]


def test_a_validation_is_printed_and_logged_with_the_loss(cli, run, store, where, profile_file):
    profile_file.write_text(f"curve_samples = {{ rocstories = 10 }}{QUICK_PROFILE}")
    done = cli("run", run.name, *where, "--log-with", "tensorboard")
    events = EventAccumulator(str(store.root / "logs" / "quick" / run.name)).Reload()
    losses, rates, taus = map(
        events.Scalars, ("loss", "learning_rate", "rocstories.validation/tau")
    )
    assert [e.value for e in losses] == pytest.approx(
        store.read(run.name).training.losses, abs=1e-4
    )
    assert [e.value for e in rates] == pytest.approx([1e-3, 7.5e-4, 5e-4, 2.5e-4])
    midway = store.predictions(run.name, "rocstories.validation.at60")
    tau = rebart.score([p.gold for p in midway], [p.predicted for p in midway], count_from=0).tau
    assert [e.step for e in taus] == [1, 1, 2, 3, 4, 4]
    assert taus[3].value == pytest.approx(tau)
    assert re.search(rf"validation\.at60: .* tau {tau:.3f}", done.err)
    assert not re.search(r"rocstories: acc", done.err)


def test_the_list_has_finished_seeds_and_sweeps_and_no_poster_unasked(cli, run, where):
    cli("run", f"{run.name}-seed2", *where)
    cli("run", run.name, *where, "--recipe", "warmup=0.5")
    lines = cli("runs", *where).out.splitlines()
    done = [line for line in lines if line.split()[1] == "done"]
    assert sorted(line.rpartition("; ")[2] for line in done) == ["seed = 2", "warmup = 0.5"]
    assert all("to write numbers, on 20 documents of ROCStories" in line for line in done)
    assert not any("poster" in line for line in lines)
    assert "poster-aan" in cli("runs").out
