import os
import subprocess
import sys
from dataclasses import replace

import pytest
import workers

from rebart.experiments import evaluation
from rebart.experiments.execution import Machine, require
from rebart.experiments.plan import marker_run, plan
from rebart.experiments.profiles import load_profile
from rebart.experiments.store import Store

COUNTING_REBART = """
import os, sys
from rebart.cli import main
from rebart.experiments import evaluation

evaluation.PART_SIZE = 25
shuffle = evaluation.shuffle

def logged(document):
    with open(f"{sys.argv[0]}.{os.environ['RANK']}", "a") as log:
        print(document.id, file=log)
    return shuffle(document)

evaluation.shuffle = logged
main()
"""


def test_two_processes_do_the_work_of_one(profile_file, tmp_path, monkeypatch):
    # With 19 documents the last step has one, and leaves the second process with none.
    profile_file.write_text(profile_file.read_text().replace("= 20", "= 19\ndropout = 0"))
    alone = Store(load_profile(str(profile_file)), tmp_path / "alone")
    shared, run = (
        replace(alone, results_dir=tmp_path / "shared"),
        marker_run(alone.profile, "rocstories"),
    )
    monkeypatch.setattr(evaluation, "PART_SIZE", 25)
    expected = require(run, alone, Machine(device="cpu", precision="fp32"))

    script = tmp_path / "counting.py"
    script.write_text(COUNTING_REBART)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [*shared.command(run.name).split()[1:], "--device=cpu", "--precision=fp32"]
    interface = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    subprocess.run(
        [*torchrun, *loopback, script, *command],
        check=True,
        timeout=600,
        env=os.environ | interface,
    )

    record = shared.matching(run)
    assert record.training.sittings[0].hardware["processes"] == 2
    assert record.training.losses == pytest.approx(expected.training.losses, abs=3e-4)
    assert record.training.source_tokens == expected.training.source_tokens
    ours, theirs = (s.predictions(run.name, "rocstories") for s in (shared, alone))
    assert [(p.id, p.constrained) for p in ours] == [(p.id, p.constrained) for p in theirs]
    first, second = ((tmp_path / f"counting.py.{rank}").read_text().split() for rank in (0, 1))
    assert second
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
