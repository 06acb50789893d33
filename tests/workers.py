"""What the tests of faults and of many processes run in other processes."""

import multiprocessing
import os
import shutil
import signal
from contextlib import redirect_stderr
from itertools import count
from pathlib import Path

from rebart.experiments import evaluation
from rebart.experiments.execution import execute
from rebart.experiments.plan import plan
from rebart.runtime import fitting
from rebart.runtime.options import RunOptions

# A fork of a process that has imported torch starts in no time.
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(
    ["rebart.experiments.training_runs", "transformers.models.bart.modeling_bart"]
)
OFTEN = [
    (fitting, "CHECKPOINT_SECONDS", 0),
    (fitting, "TRAINING_TO_SAVING_TIME", 0),
    (evaluation, "PART_SIZE", 40),
]


def start(work, *arguments):
    process = CONTEXT.Process(target=work, args=arguments)
    process.start()
    return process


def finish(process):
    process.join(timeout=300)
    process.kill()
    return process.exitcode


def redo_until_killed(run, store, fatal):
    """SIGKILL at the `fatal`-th change to the files. A file being saved is left half written."""
    for setting in OFTEN:
        setattr(*setting)
    changes = count(1)

    def guarded(change):
        def attempt(path, *arguments, **options):
            if next(changes) == fatal:
                if change.__name__ == "replace":
                    os.truncate(path, path.stat().st_size // 2)
                os.kill(os.getpid(), signal.SIGKILL)
            return change(path, *arguments, **options)

        return attempt

    Path.replace, Path.rename, shutil.rmtree = map(
        guarded, (Path.replace, Path.rename, shutil.rmtree)
    )
    execute(run, store, RunOptions(device="cpu"), redo=True)


def run_all(store, barrier, log):
    with log.open("w") as file, redirect_stderr(file):
        barrier.wait()
        for run in plan(store.profile):
            execute(run, store, RunOptions(), wait=False)
