"""A rehearsal of the `gpu` profile on tiny models: from an empty folder to a book."""

import re
from dataclasses import replace

import workers
from helpers import DEFAULTS

from rebart.analysis.claims.systems import TABLE_4
from rebart.corpora.names import CORPORA
from rebart.experiments.execution import execute
from rebart.experiments.plan import find_run, plan
from rebart.experiments.profiles import load_profile
from rebart.experiments.profiles.inheritance import BUILT_IN
from rebart.experiments.store import Store
from rebart.report import open_study
from rebart.runtime.options import RunOptions

TINY = {
    "validation_sample = 500": "validation_sample = 10\ncurve_samples = { rocstories = 10 }",
    "zero_shot_sample = 3000": "zero_shot_sample = 10\ntoy = true",
    "\n[recipe]": "\n[recipe]\ndocuments = 32\nlearning_rate = 2e-3",
    "facebook/bart-large-mnli": "tiny-bart",
    "{ revision": '{ backbone = "tiny-t5", revision',
}


def rehearsal_profile():
    text = BUILT_IN["gpu"].read_text()
    for old, new in TINY.items():
        assert old in text
        text = text.replace(old, new)
    return text


def test_gpu_is_the_papers_19_runs_on_another_backbone():
    ablations = {"shuffled-targets", "no-markers", "random-markers"}
    names = {f"{kind}-{c}" for kind in ("marker", "text") for c in CORPORA}
    names |= {*TABLE_4.values(), *ablations}
    gpu, paper = ({run.name: run for run in plan(load_profile(p))} for p in ("gpu", "paper"))
    assert len(names) == 19
    for name in names:
        ours, theirs = vars(gpu[name].recipe), vars(paper[name].recipe)
        assert {key for key in ours if ours[key] != theirs[key]} <= {"backbone", "revision"}
        bans = [each for each in gpu[name].evaluations if each.no_repeat_ngram_size]
        assert len(bans) == (ours["output"] == "text")


def test_gpus_records_share_one_copy_of_each_split_and_its_tests_are_cpus():
    cpu, gpu = (Store(load_profile(name)) for name in ("cpu", "gpu"))
    records = filter(None, (gpu.read(run.name) for run in plan(gpu.profile)))
    copies = {copy for record in records for copy in record.split_fingerprints.items()}
    assert len(copies) == len(dict(copies))
    usual = {copy for c in CORPORA for copy in cpu.read(f"census-{c}").split_fingerprints.items()}
    assert {split for split, _ in copies - usual} == {("arxiv", "train")}


def test_a_run_that_had_no_other_corpora_to_test_on_is_shown(tmp_path):
    (tmp_path / "rehearsal.toml").write_text(rehearsal_profile())
    store = Store(load_profile(str(tmp_path / "rehearsal.toml")), tmp_path)
    run = find_run(store.profile, "marker-sind")
    execute(replace(run, evaluations=run.evaluations[:2]), store, RunOptions())
    study = open_study(DEFAULTS | {"profile": store.profile.source, "results_dir": tmp_path})
    assert [bool(study.predictions(run.name, c)) for c in ("sind", "aan")] == [True, False]


def test_several_commands_share_the_queue_and_a_book_shows_what_finished(cli, tmp_path):
    (tmp_path / "rehearsal.toml").write_text(rehearsal_profile())
    store = Store(load_profile(str(tmp_path / "rehearsal.toml")), tmp_path / "results")
    barrier, logs = workers.CONTEXT.Barrier(2), [tmp_path / f"{i}.log" for i in range(2)]
    processes = [workers.start(workers.run_all, store, barrier, log) for log in logs]
    assert [workers.finish(process) for process in processes] == [0, 0]
    done = [re.findall(r"(\S+): recorded\.", log.read_text()) for log in logs]
    assert all(done)
    assert sorted(done[0] + done[1]) == sorted(store.profile.queue)
    assert all(names == sorted(names, key=store.profile.queue.index) for names in done)

    for unfinished in ("marker-aan", "text-sind", "no-markers", "t5-marker", "census-nsf"):
        (store.folder / unfinished).rename(tmp_path / unfinished)
    where = ["--profile", store.profile.source, "--results", store.root, "--out", tmp_path]
    built = cli("reproduce", *where)
    assert built.status == 0, built.err
    assert not (store.folder / "marker-aan").exists()
    page = (tmp_path / "html" / "chapters" / "main_results.html").read_text()
    rows = re.findall(r"RE-BART, ours \(rehearsal\)</th>", page)
    assert len(rows) == len(CORPORA) - 1  # all but AAN
    assert "RE-BART, ours (LoRA)" in page
