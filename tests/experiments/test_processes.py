import os
import socket
import subprocess
import sys
from dataclasses import replace

import pytest
import workers

from rebart.experiments import evaluation
from rebart.experiments.execution import require
from rebart.experiments.plan import marker_run, plan
from rebart.experiments.profiles import load_profile
from rebart.experiments.store import Store
from rebart.runtime.options import RunOptions

COUNTING_REBART = """
import gc, os, sys, weakref
from rebart.cli import main
from rebart.experiments import corpus_stats, evaluation, training_runs

def log(line):
    with open(f"{sys.argv[0]}.{os.environ['RANK']}", "a") as file:
        print(line, file=file)

def watch(module, name, note):
    original = getattr(module, name)
    def watched(*arguments, **options):
        result = original(*arguments, **options)
        note(result)
        return result
    setattr(module, name, watched)

evaluation.PART_SIZE, models = 25, weakref.WeakSet()
watch(evaluation, "shuffle", lambda puzzle: log(puzzle.id))
watch(corpus_stats, "count_corpus", lambda _: log("counted"))
watch(training_runs, "load_model", models.add)
try:
    main()
finally:
    gc.collect()
    log(f"models-left-{len(models)}")
"""


def torchrun():
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    return ["torch.distributed.run", "--nproc-per-node=2", *loopback]


def accelerate_launch():
    """`--multi_gpu` starts the processes as it would on GPUs; `--device=cpu` keeps them off any."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = ["--main_process_ip=127.0.0.1", f"--main_process_port={free.getsockname()[1]}"]
    return ["accelerate.commands.launch", "--multi_gpu", "--num_processes=2", *address]


@pytest.mark.parametrize("launcher", [torchrun, accelerate_launch])
def test_two_processes_do_the_work_of_one(profile_file, tmp_path, monkeypatch, launcher):
    # With 19 documents the last step has one, and leaves the second process with none.
    profile_file.write_text(profile_file.read_text().replace("= 20", "= 19\ndropout = 0"))
    alone = Store(load_profile(str(profile_file)), tmp_path / "alone")
    shared, run = (
        replace(alone, results_dir=tmp_path / "shared"),
        marker_run(alone.profile, "rocstories"),
    )
    monkeypatch.setattr(evaluation, "PART_SIZE", 25)
    expected = require(run, alone, RunOptions(device="cpu", precision="fp32"))

    script = tmp_path / "counting.py"
    script.write_text(COUNTING_REBART)
    command = [
        *shared.command(run.name).split()[1:],
        "census-aan",
        "--device=cpu",
        "--precision=fp32",
    ]
    interface = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    subprocess.run(
        [sys.executable, "-m", *launcher(), script, *command],
        check=True,
        timeout=600,
        env=os.environ | interface,
    )

    record = shared.matching(run)
    assert record.training.provenances[0].hardware["processes"] == 2
    assert record.training.losses == pytest.approx(expected.training.losses, abs=3e-4)
    assert record.training.source_tokens == expected.training.source_tokens
    ours, theirs = (s.predictions(run.name, "rocstories") for s in (shared, alone))
    assert [(p.id, p.constrained) for p in ours] == [(p.id, p.constrained) for p in theirs]
    first, second = ((tmp_path / f"counting.py.{rank}").read_text().split() for rank in (0, 1))
    assert any("test" in name for name in second)
    assert (first.count("counted"), second.count("counted")) == (1, 0)
    assert first[-1] == second[-1] == "models-left-0"
    assert sorted(name for name in first + second if "test" in name) == sorted(p.id for p in theirs)


def test_processes_that_share_a_folder_never_do_a_run_twice(profile_file, tmp_path):
    profile_file.write_text(profile_file.read_text() + "sind = {}\naan = {}\n")
    store = Store(load_profile(str(profile_file)), tmp_path / "results")
    barrier, logs = workers.CONTEXT.Barrier(3), [tmp_path / f"{i}.log" for i in range(3)]
    processes = [workers.start(workers.run_all, store, barrier, log) for log in logs]
    assert [workers.finish(process) for process in processes] == [0, 0, 0]
    said = "".join(log.read_text() for log in logs)
    assert "skipped" in said
    for run in plan(store.profile):
        assert store.matching(run)
        assert said.count(f"{run.name}: recorded.") == 1
