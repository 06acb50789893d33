"""What a run needs from the data folder, and what it can do without."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from rebart.corpora.data_folder import data_folder, prepare_command, prepared_splits
from rebart.corpora.names import splits_of
from rebart.errors import UserError
from rebart.experiments.records import TrainingRecord
from rebart.experiments.runs import BaselineFit, Evaluation, Run, Training
from rebart.experiments.store import DamagedRecord, Store
from rebart.progress import say


def vectors_path(run: BaselineFit, data_dir: Path | None) -> Path:
    return data_folder(data_dir) / Path(run.settings.vectors).expanduser()


def lacking_data(run: Run, data_dir: Path | None) -> list[str]:
    """The commands that would make what `run` needs and the data folder lacks."""
    if run.toy:
        return []
    commands = [prepare_command(c) for c in sorted(run.corpora) if not _is_prepared(c, data_dir)]
    if isinstance(run, BaselineFit) and not vectors_path(run, data_dir).is_file():
        commands.append("rebart prepare glove")
    return [f"`{command}`" for command in dict.fromkeys(commands)]


def without_missing_tests(
    run: Run, store: Store, data_dir: Path | None, redo: bool = False, extra_only: bool = False
) -> Run:
    """`run` without the tests whose data is missing, where it is worth doing without them.

    Those are the tests on extra splits and, unless `extra_only`, the zero-shot tests.
    """
    if not isinstance(run, Training) or run.toy or (not redo and store.matching(run)):
        return run

    def is_missing(test: Evaluation) -> bool:
        if test.is_extra:
            return test.split not in prepared_splits(test.corpus, data_dir)
        return run.is_zero_shot(test) and not extra_only and not _is_prepared(test.corpus, data_dir)

    possible = replace(run, evaluations=tuple(e for e in run.evaluations if not is_missing(e)))
    lacking = [each.name for each in run.evaluations if each not in possible.evaluations]
    if not lacking:
        return run
    if lacking_data(possible, data_dir):
        return possible  # it cannot start, so there is nothing to warn of
    with suppress(DamagedRecord):
        earlier = store.read(run.name) if redo else None
        if isinstance(earlier, TrainingRecord) and set(lacking) & set(earlier.evaluations):
            raise UserError(
                f"The record of {run.name} has tests on {', '.join(lacking)}, whose data you lack, "
                "and they would be lost: give --results a new folder."
            )
    say(f"{run.name}: not tested on {', '.join(lacking)}; with that data, a rerun adds them.")
    return possible


def _is_prepared(corpus: str, data_dir: Path | None) -> bool:
    return set(splits_of(corpus)) <= set(prepared_splits(corpus, data_dir))
