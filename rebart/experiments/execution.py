"""Carrying out a run under its lock. torch and the corpora are only imported once one starts."""

from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import Timeout

from rebart.data.names import SPLITS
from rebart.errors import UserError
from rebart.experiments.cache import REDO, adopt_redo
from rebart.experiments.costs import estimated_cost
from rebart.experiments.faults import explained_faults
from rebart.experiments.records import (
    BaselineRecord,
    FineTuningRecord,
    MixtureRecord,
    Record,
    conflicts,
    differences,
    fingerprints,
)
from rebart.experiments.runs import (
    BaselineFit,
    Census,
    FineTuning,
    Mixture,
    Probe,
    Run,
)
from rebart.experiments.store import DamagedRecord, Store
from rebart.models.settings import BaselineSettings, Precision, check_device
from rebart.models.team import Team, join_team
from rebart.progress import say

if TYPE_CHECKING:
    from datasets import DatasetDict

IN_LESS_MEMORY = "--gradient-checkpointing, or halve `batch_size` and double `accumulation`"


@dataclass(frozen=True)
class Machine:
    """Where a run finds its data and what it computes on. A record never has to match these."""

    data_dir: Path | None = None
    device: str = "auto"
    precision: Precision = "auto"
    gradient_checkpointing: bool = False

    def __post_init__(self) -> None:
        check_device(self.device)


def require(run: Run, store: Store, machine: Machine, run_missing: bool | None = None) -> Record:
    """The record of `run`, which is carried out first if it is missing and that is allowed."""
    if record := store.matching(run):
        return record
    if store.profile.run_missing if run_missing is None else run_missing:
        carry_out(run, store, machine)
        return require(run, store, machine, run_missing=False)
    other = store.read(run.name)
    state = f"differs in {', '.join(differences(other, run))}" if other else "is missing"
    if other and conflicts(other, run):
        raise store.refusal_to_replace(run.name, state)
    raise UserError(
        f"The record of {run.name} in {store.folder} {state}: make it with "
        f"`{store.command(run.name)}` ({estimated_cost(run, store)}), or set run_missing."
    )


def carry_out(
    run: Run, store: Store, machine: Machine, *, redo: bool = False, wait: bool = True
) -> None:
    """Leave a record of `run`, unless there is one or, without `wait`, another process is at it."""
    team = join_team(machine.device)
    folders = f"{store.folder} and {store.cache}"
    with explained_faults(run.name, folders, IN_LESS_MEMORY), ExitStack() as held:
        if team.agree(team.leads and _claim(run, store, machine, held, redo, wait)):
            record, files = _compute(run, store, machine, team, redo)
            if team.leads:
                store.write(record, files)
                if redo:
                    adopt_redo(store.cache / run.name)
                say(f"{run.name}: recorded.")


def as_far_as_data_goes(run: Run, store: Store, machine: Machine, redo: bool) -> Run:
    """`run` without its tests on other corpora and extra splits that the data folder lacks."""
    if not isinstance(run, FineTuning) or run.toy or (not redo and store.matching(run)):
        return run
    from rebart.data.corpora import has_split

    def at_hand(corpus: str, split: str) -> bool:
        return has_split(corpus, split, machine.data_dir)

    if not all(at_hand(run.corpus, split) for split in SPLITS):
        return run  # whose error names the corpus
    kept = tuple(e for e in run.evaluations if at_hand(e.corpus, e.split))
    lacking = [e.name for e in run.evaluations if e not in kept]
    if not lacking:
        return run
    with suppress(DamagedRecord):
        earlier = store.read(run.name)
        if isinstance(earlier, FineTuningRecord) and set(lacking) & set(earlier.evaluations):
            raise UserError(
                f"The record of {run.name} has tests on {', '.join(lacking)}, whose data you lack, "
                "and they would be lost: give --results a new folder."
            )
    say(f"{run.name}: not tested on {', '.join(lacking)}; with that data, a rerun adds them.")
    return replace(run, evaluations=kept)


def _claim(
    run: Run, store: Store, machine: Machine, held: ExitStack, redo: bool, wait: bool
) -> bool:
    """Take the run's lock into `held`, and say whether there is work to do under it."""
    if not redo and (record := store.matching(run)):
        say(f"{run.name}: already done.")
        _warn_of_other_data(record, machine)
        return False
    lock = store.lock(run.name)
    try:
        held.enter_context(lock.acquire(blocking=False))
    except Timeout:
        say(f"{run.name}: another process is carrying it out; {'waiting' if wait else 'skipped'}.")
        if not wait:
            return False
        held.enter_context(lock)
    if redo or not (earlier := store.read(run.name)):
        return True
    if changed := conflicts(earlier, run):
        raise store.refusal_to_replace(run.name, f"differs in {', '.join(changed)}")
    return bool(differences(earlier, run))  # another process may have done it meanwhile


def _compute(
    run: Run, store: Store, machine: Machine, team: Team, redo: bool
) -> tuple[Record, dict[str, bytes]]:
    from rebart.data.corpora import load_corpus, load_toy_corpus

    def load(name: str) -> "DatasetDict":
        return load_toy_corpus(name) if run.toy else load_corpus(name, machine.data_dir)

    if isinstance(run, Census):
        from rebart.experiments.census import take_census

        return take_census(run, load(run.corpus)), {}

    if isinstance(run, BaselineFit):
        from rebart.data.vectors import load_vectors, toy_vectors
        from rebart.experiments.baseline_fit import fit_baselines

        corpus = load(run.corpus)
        path = _vectors_path(run.settings, machine)
        return fit_baselines(run, corpus, toy_vectors() if run.toy else load_vectors(path))

    corpora = {name: load(name) for name in sorted(run.corpora)}
    say(f"{run.name}: starting.")

    from rebart.experiments.fine_tuning import fine_tune
    from rebart.experiments.probing import probe
    from rebart.experiments.staging import train_mixture
    from rebart.models.hardware import choose_hardware

    if isinstance(run, Probe):
        return probe(run, corpora[run.corpus]["test"], choose_hardware(machine.device, "fp32"))

    frozen = (run.stages[0] if isinstance(run, Mixture) else run).recipe.lora_rank is not None
    hardware = choose_hardware(
        machine.device, machine.precision, team, machine.gradient_checkpointing, frozen
    )
    earlier, cache = None, store.cache / run.name / REDO
    if not redo:
        earlier, cache = store.read(run.name), store.cache / run.name
    if isinstance(run, FineTuning):
        assert earlier is None or isinstance(earlier, FineTuningRecord)
        return fine_tune(run, corpora, hardware, store, cache, earlier)
    assert earlier is None or isinstance(earlier, MixtureRecord)
    return train_mixture(run, corpora, hardware, store, cache, earlier)


def _vectors_path(settings: BaselineSettings, machine: Machine) -> Path:
    from rebart.data.corpora import data_folder

    return data_folder(machine.data_dir) / Path(settings.vectors).expanduser()


def _warn_of_other_data(record: Record, machine: Machine) -> None:
    """Another version of a corpus or of the vectors is worth a word, but no reason to run again."""
    if record.toy:
        return
    from rebart.data.corpora import fingerprint, load_corpus
    from rebart.data.vectors import load_vectors

    changed = []
    for (name, split), recorded in fingerprints(record).items():
        with suppress(UserError, KeyError):  # a record needs no corpus
            if fingerprint(load_corpus(name, machine.data_dir)[split]) != recorded:
                changed.append(f"{name}/{split}")
    if isinstance(record, BaselineRecord):
        with suppress(UserError):
            vectors = load_vectors(_vectors_path(record.settings, machine))
            if vectors.fingerprint != record.vectors_fingerprint:
                changed.append(record.settings.vectors)
    for name in changed:
        say(f"Warning: {record.name} used another {name}; --redo would use yours.")
