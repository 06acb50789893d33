"""`rebart run`: executing runs by name, or all that the data folder allows."""

from rebart.errors import UserError
from rebart.experiments.availability import lacking_data, without_missing_tests
from rebart.experiments.execution import Machine, execute
from rebart.experiments.plan import find_run, plan
from rebart.experiments.store import Store
from rebart.progress import say


def run_named(names: list[str], store: Store, machine: Machine, redo: bool) -> None:
    for run in [find_run(store.profile, name) for name in names]:
        execute(
            without_missing_tests(run, store, machine.data_dir, redo), store, machine, redo=redo
        )


def run_all(store: Store, machine: Machine, redo: bool) -> None:
    """Execute every run whose data is there, and then list the others."""
    left: dict[str, list[str]] = {}  # the runs' names, by the commands that would make their data
    for planned in plan(store.profile):
        run = without_missing_tests(planned, store, machine.data_dir, redo)
        is_due = redo or not store.matching(run)
        if is_due and (commands := lacking_data(run, machine.data_dir)):
            left.setdefault(", ".join(commands), []).append(run.name)
        else:
            execute(run, store, machine, redo=redo, wait=False)
    for remedy, names in left.items():
        say(f"Left for missing data: {', '.join(names)}. Run {remedy}.")
    if left:
        count = sum(map(len, left.values()))
        raise UserError(f"{count} of the runs lack data, as listed above.")
