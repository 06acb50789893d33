"""Which runs a book shows, and where their records are."""

from dataclasses import replace
from difflib import get_close_matches
from functools import cache

from rebart.errors import UserError
from rebart.experiments.plan import find_run, named_runs
from rebart.experiments.profiles import Profile, load_profile
from rebart.experiments.profiles.inheritance import BUILT_IN
from rebart.experiments.records import Record, TrainingRecord
from rebart.experiments.runs import Run, Training
from rebart.experiments.store import Store


def shown_runs(
    store: Store, seed: int = 0, run_missing: bool | None = None
) -> dict[str, tuple[Run, Store]]:
    """All of a profile's runs, by their names. Of a queue's, those that have or get a record.

    A queued training that has none is served by a committed `cpu` run of the very same settings.
    """
    profile, runs = store.profile, named_runs(store.profile, seed)
    runs = {n: run for n, run in runs.items() if n not in profile.optional or store.read(run.name)}
    if not profile.queue:
        return {name: (run, store) for name, run in runs.items()}
    queued = {name: runs.get(name) or find_run(profile, name) for name in profile.queue}
    trains = profile.run_missing if run_missing is None else run_missing
    committed, shown = Store(load_profile("cpu")), {}
    trainings = [run for run in named_runs(committed.profile).values() if isinstance(run, Training)]
    for name, run in (runs | queued).items():
        asked = name in profile.changed_runs and run_missing is not False
        if name in queued and (trains or asked):
            shown[name] = run, store
        elif record := store.read(run.name):
            shown[name] = _as_far_as_tested(run, record), store
        elif name in queued and (twin := next((t for t in trainings if _is_twin(t, run)), None)):
            shown[name] = twin, committed
    return shown


def check_run_name(name: str, profile: Profile) -> None:
    """A profile may lack a run that the chapters look for. Any other name is a mistake."""
    known = _built_in_names()
    if name not in known and name not in (own := named_runs(profile)):
        close = get_close_matches(name, [*own, *known], n=1)
        remedy = f"did you mean {close[0]}?" if close else "`rebart runs` lists them."
        raise UserError(f"Profile {profile.name} has no run {name!r}: {remedy}")


def _as_far_as_tested(run: Run, record: Record) -> Run:
    """A record lacks the zero-shot tests on corpora that were not prepared."""
    if not (isinstance(run, Training) and isinstance(record, TrainingRecord)):
        return run
    made = (each for each in run.evaluations if each.name in record.evaluations)
    return replace(run, evaluations=tuple(made))


def _is_twin(one: Training, other: Run) -> bool:
    same_data = (one.corpus, one.toy) == (other.corpus, other.toy)
    return same_data and isinstance(other, Training) and one.stages == other.stages


@cache
def _built_in_names() -> set[str]:
    profiles = map(load_profile, BUILT_IN)
    return {name for profile in profiles for name in (*named_runs(profile), *profile.queue)}
