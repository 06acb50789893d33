"""Carrying out a run under its lock. torch and the corpora are only imported once one starts."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from filelock import Timeout

from rebart.experiments.runs import Census, Run
from rebart.experiments.store import Store
from rebart.models.settings import Precision
from rebart.progress import say


@dataclass(frozen=True)
class Machine:
    """Where a run finds its data and what it computes on. A record never has to match these."""

    data_dir: Path | None = None
    device: str = "auto"
    precision: Precision = "auto"


def carry_out(
    run: Run, store: Store, machine: Machine, *, redo: bool = False, wait: bool = True
) -> None:
    """Leave a record of `run`, unless there is one or, without `wait`, another process is at it."""
    if not redo and store.matching(run):
        say(f"{run.name}: already done.")
        return
    lock = store.lock(run.name)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        say(f"{run.name}: another process is carrying it out; {'waiting' if wait else 'skipped'}.")
        if not wait:
            return
        lock.acquire()
    try:
        if redo:
            shutil.rmtree(store.cache / run.name, ignore_errors=True)
        if redo or not store.matching(run):
            say(f"{run.name}: starting.")
            _compute(run, store, machine)
            say(f"{run.name}: recorded.")
    finally:
        lock.release()


def _compute(run: Run, store: Store, machine: Machine) -> None:
    from rebart.data.corpora import load_corpus, load_toy_corpus

    names = {run.corpus} | {e.corpus for e in (() if isinstance(run, Census) else run.evaluations)}
    corpora = {
        n: load_toy_corpus(n) if run.toy else load_corpus(n, machine.data_dir) for n in names
    }
    if isinstance(run, Census):
        from rebart.experiments.census import take_census

        store.write(take_census(run, corpora[run.corpus]), {})
    else:
        from rebart.experiments.fine_tuning import fine_tune
        from rebart.models.hardware import choose_hardware

        hardware = choose_hardware(machine.device, machine.precision)
        store.write(*fine_tune(run, corpora, hardware, store.cache / run.name))
