"""Finding a system's predictions: in a file, or in the record of a run that is named."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from rebart.errors import UserError
from rebart.experiments.profiles import OutsidePredictions, load_profile
from rebart.experiments.records import Prediction, TrainingRecord, predictions_file
from rebart.experiments.store import Store
from rebart.progress import say
from rebart.readers.predictions import ScoredRow, by_id, read_predictions

Rows = dict[str, ScoredRow]  # by id
RELATIVE = r"(-[0-9a-f]{8})?(-seed\d+)?"  # what a sweep and a seed add to a run's name


def find_store(name: str, results_dir: Path | None) -> Store | None:
    """The store that has a run of that name: under any profile, or else a committed one."""
    committed = Store(load_profile("cpu"))
    if (Path(name) / "record.json").is_file():
        folders = [Path(name).absolute()]
    elif Path(name).exists() or not re.fullmatch(r"[\w-]+", name):
        return None
    else:
        root = results_dir or committed.root
        own = [path for path in root.glob(f"[!.]*/{name}") if (path / "record.json").is_file()]
        folders = [path for path in own if path.parent.name == "cpu"] or own
    if folders[1:]:
        raise UserError(f"{name} is both {folders[0]} and {folders[1]}: give one of those paths.")
    if folders:
        return Store(replace(committed.profile, name=folders[0].parent.name), folders[0].parents[1])
    if not committed.locate(name).exists():
        raise UserError(f"{name} is no file, and no finished run: `rebart runs` lists those.")
    return committed


def relatives(name: str, results_dir: Path | None) -> list[tuple[TrainingRecord, Store]]:
    """A run's record, and then those of its other seeds and of its sweeps. A file has none."""
    if not (store := find_store(name, results_dir)):
        return []
    name = Path(name).name
    others = (path.name for path in store.locate(name).parent.iterdir())
    names = sorted(other for other in others if re.fullmatch(re.escape(name) + RELATIVE, other))
    records = [record for record in map(store.read, names) if isinstance(record, TrainingRecord)]
    if not records:
        raise UserError(f"{name} is no training: give a file of {store.locate(name)}/predictions.")
    return [(record, store) for record in records]


def prediction_files(name: str, corpus: str | None, results_dir: Path | None) -> list[Path]:
    """The file itself, or a run's final predictions: tests first, and the best decoding first."""
    if not (found := relatives(name, results_dir)):
        return [Path(name).expanduser()]
    record, store = found[0]
    corpora = [corpus] if corpus else record.run.trained_corpora
    reports = record.select(percent=100, no_repeat_ngram_size=None)
    tests = [report.settings for report in reports if report.settings.corpus in corpora]
    tests.sort(key=lambda t: (t.split != "test", t.split == "validation", t.decoding != "best"))
    if not tests:
        raise UserError(f"{name} was not tested on {corpus}.")
    return [store.locate(record.name) / predictions_file(test.name) for test in tests]


def paired(candidates: Mapping[str, list[Callable[[], list[ScoredRow]]]]) -> dict[str, Rows]:
    """For each system, the first of its sets of predictions that fits the other systems'."""
    chosen: dict[str, Rows] = {}
    for name in sorted(candidates, key=lambda name: len(candidates[name])):  # files decide
        shared = set.intersection(*map(set, chosen.values())) if chosen else None
        sets = (by_id(read()) for read in candidates[name])
        if not (rows := next((s for s in sets if shared is None or shared & s.keys()), None)):
            raise UserError(
                f"{name} has no id in common with {' and '.join(chosen)}, whose ids are like "
                f"{min(shared or ())!r}. Give every system the output of one `rebart shuffle`."
            )
        for other in (row for each in chosen.values() for row in each.values() if row.id in rows):
            if other.gold != rows[other.id].gold:
                raise UserError(
                    f"{other.location} and {rows[other.id].location} have the same id, and "
                    "different shuffles. Give every system the output of one `rebart shuffle`."
                )
        chosen[name] = rows
    return {name: chosen[name] for name in candidates}


def read_outside(entry: OutsidePredictions, main: Sequence[Prediction]) -> list[Prediction]:
    """The entry's predictions for exactly the documents of `main`, the main run's on that split.

    Those may be a sample. With no corpus at hand, they are all that is known to be in the split.
    """
    run, split = f"marker-{entry.corpus}", f"{entry.corpus}'s {entry.split} split"
    remedy = f"give the system the output of `rebart shuffle {entry.corpus} --split {entry.split}`"
    if not main:
        raise UserError(
            f"{entry.file} cannot be checked, as no run {run} was tested on {split}: check its "
            "`corpus` and `split`, or add that corpus to the profile's [corpora]."
        )
    rows = by_id(read_predictions(entry.file, entry.field))
    if missing := [ours.id for ours in main if ours.id not in rows]:
        raise UserError(
            f"{entry.file} lacks {len(missing):,} of the {len(main):,} documents of {split} that "
            f"{run} was tested on, such as {missing[0]!r}: {remedy}, and keep its ids. "
            "`rebart compare` takes a part of a split."
        )
    for ours in main:
        if rows[ours.id].gold != ours.gold:
            raise UserError(
                f"{rows[ours.id].location} has another shuffle than the book's: {remedy}."
            )
    if others := len(rows.keys() - {ours.id for ours in main}):
        say(f"{entry.file}: {others:,} rows are left out, as {run} was not tested on them.")
    return [Prediction(id=p.id, gold=p.gold, predicted=rows[p.id].predicted) for p in main]


def read_systems(
    names: Sequence[str], corpus: str | None, results_dir: Path | None
) -> dict[str, list[Prediction]]:
    """Each system's predictions, all for one test set. They are scored by places alone."""
    files = {name: prediction_files(name, corpus, results_dir) for name in names}
    found = paired({name: [partial(read_predictions, f) for f in files[name]] for name in names})
    return {
        name: [
            Prediction(id=row.id, gold=row.gold, predicted=row.predicted) for row in rows.values()
        ]
        for name, rows in found.items()
    }
