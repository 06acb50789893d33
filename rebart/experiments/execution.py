"""Executing a run under its lock. torch and the corpora are only imported once one starts."""

from contextlib import ExitStack, suppress

from filelock import Timeout

from rebart.errors import UserError, explained_faults
from rebart.experiments.availability import vectors_path, without_missing_tests
from rebart.experiments.costs import estimate_cost
from rebart.experiments.records import BaselineRecord, Files, Record, TrainingRecord
from rebart.experiments.runs import BaselineFit, CorpusStats, Probe, Run, Training
from rebart.experiments.store import UNRECORDED, Remaining, Store, remaining, settle_cache
from rebart.poster.vectors import load_vectors, toy_vectors
from rebart.progress import say
from rebart.runtime.distributed import Distributed, init_distributed
from rebart.runtime.options import Precision, RunOptions

IN_LESS_MEMORY = "--gradient-checkpointing, or on a device with more memory"


def require(run: Run, store: Store, options: RunOptions, run_missing: bool | None = None) -> Record:
    """The record of `run`. A missing one is made first, if `run_missing` or the profile allows."""
    record = store.read(run.name)
    todo = remaining(run, record)
    if record and todo.is_only_extra:
        _refuse_if_own_corpus_changed(record, store, options)
        return record
    _refuse_conflicts(run, todo, store)
    if store.profile.run_missing if run_missing is None else run_missing:
        possible = without_missing_tests(run, store, options.data_dir, extra_only=True)
        execute(possible, store, options)
        return require(run, store, options, run_missing=False)
    state = f"lacks {', '.join(todo.missing)}" if record else "is missing"
    raise UserError(
        f"The record of {run.name} in {store.folder} {state}: make it with "
        f"`{store.command(run.name)}` ({estimate_cost(run, record, store)}), or set run_missing."
    )


def execute(
    run: Run, store: Store, options: RunOptions, *, redo: bool = False, wait: bool = True
) -> None:
    """Do what is left of `run`. Without `wait`, skip it if another process is executing it."""
    distributed = init_distributed(options.device)
    folders = f"{store.folder} and {store.cache}"
    with explained_faults(run.name, folders, IN_LESS_MEMORY), ExitStack() as locks:
        has_work = distributed.is_main and _lock_if_needed(run, store, options, locks, redo, wait)
        # Only a training is shared: the other processes leave any other run to the main one.
        if distributed.broadcast(has_work) and (distributed.is_main or isinstance(run, Training)):
            earlier = None if redo else store.read(run.name)
            record, files = _compute(run, store, options, distributed, earlier)
            if isinstance(run, Training):
                distributed.barrier()  # the others may still be reading from the cache
            if distributed.is_main:
                store.write(record, files)
                settle_cache(store.cache / run.name, is_new=not earlier, replaces=redo)
                say(f"{run.name}: recorded.")


def _lock_if_needed(
    run: Run, store: Store, options: RunOptions, locks: ExitStack, redo: bool, wait: bool
) -> bool:
    """Take the run's lock into `locks`, and return whether there is work to do under it."""
    if not redo and (record := store.matching(run)):
        _refuse_if_own_corpus_changed(record, store, options)
        _refuse_other_precision(record, store, options.precision)
        say(f"{run.name}: already done.")
        _warn_of_other_data(record, options)
        return False
    lock = store.lock(run.name)
    try:
        locks.enter_context(lock.acquire(blocking=False))
    except Timeout:
        say(f"{run.name}: another process is carrying it out; {'waiting' if wait else 'skipped'}.")
        if not wait:
            return False
        locks.enter_context(lock)
    todo = remaining(run, None if redo else store.read(run.name))
    _refuse_conflicts(run, todo, store)
    return not todo.is_empty  # another process may have done it meanwhile


def _refuse_conflicts(run: Run, todo: Remaining, store: Store) -> None:
    if todo.conflicts:
        raise store.refusal_to_replace(run.name, f"differs in {', '.join(todo.conflicts)}")


def _refuse_other_precision(record: Record, store: Store, asked: Precision) -> None:
    used = sorted({str(each.hardware.get("precision")) for each in record.provenances})
    if isinstance(record, TrainingRecord) and asked != "auto" and used != [asked]:
        cause = f"was computed in {' and '.join(used)}, and not in {asked}"
        raise store.refusal_to_replace(record.name, cause, f"--precision {asked}")


def _compute(
    run: Run, store: Store, options: RunOptions, distributed: Distributed, earlier: Record | None
) -> tuple[Record, Files]:
    from rebart.corpora.splits import load_splits, load_toy_corpus

    corpora = {
        name: load_toy_corpus(name) if run.toy else load_splits(name, options.data_dir)
        for name in sorted(run.corpora)
    }
    if isinstance(run, CorpusStats):
        from rebart.experiments.corpus_stats import count_corpus

        return count_corpus(run, corpora[run.corpus])

    if isinstance(run, BaselineFit):
        from rebart.experiments.poster_runs import fit_baselines

        vectors = toy_vectors() if run.toy else load_vectors(vectors_path(run, options.data_dir))
        return fit_baselines(run, corpora[run.corpus], vectors)

    from rebart.experiments.inspection import probe_backbone
    from rebart.experiments.training_runs import TrainingJob
    from rebart.runtime.hardware import choose_hardware
    from rebart.runtime.tracking import tracking

    if isinstance(run, Probe):
        hardware = choose_hardware(RunOptions(device=options.device, precision="fp32"))
        say(f"{run.name}: starting on {hardware}.")
        return probe_backbone(run, corpora[run.corpus]["test"], hardware)

    assert isinstance(run, Training)
    hardware = choose_hardware(options, bool(run.recipe.lora_rank), distributed)
    say(f"{run.name}: starting on {hardware}.")
    cache = store.cache / run.name if earlier else store.cache / run.name / UNRECORDED
    assert earlier is None or isinstance(earlier, TrainingRecord)
    with tracking(hardware, store.root / "logs" / store.profile.name, run.name) as log:
        return TrainingJob(run, corpora, hardware, store, cache, earlier, log).execute()


def _changed_splits(record: Record, options: RunOptions) -> list[str]:
    """The splits of which the user's copy is not the one that `record` used."""
    from rebart.corpora.splits import fingerprint, load_split

    changed = []
    for (name, split), recorded in record.split_fingerprints.items():
        with suppress(UserError):  # a finished run needs no corpus
            if fingerprint(load_split(name, split, options.data_dir)) != recorded:
                changed.append(f"{name}/{split}")
    return changed


def _refuse_if_own_corpus_changed(record: Record, store: Store, options: RunOptions) -> None:
    """Copies of the paper's corpora may differ. A user's differs only if it was prepared anew."""
    is_own = record.run.is_on_own_corpus and not record.toy
    if is_own and (changed := _changed_splits(record, options)):
        raise store.refusal_to_replace(record.name, f"used an earlier {changed[0]}")


def _warn_of_other_data(record: Record, options: RunOptions) -> None:
    """Warn if the user's corpora or vectors are not the record's. That is no reason to rerun."""
    if record.toy:
        return
    changed = _changed_splits(record, options)
    if isinstance(record, BaselineRecord):
        with suppress(UserError):
            vectors = load_vectors(vectors_path(record.run, options.data_dir))
            if vectors.fingerprint != record.vectors_fingerprint:
                changed.append(record.settings.vectors)
    for name in changed:
        say(f"Warning: {record.name} used another {name}; --redo would use yours.")
