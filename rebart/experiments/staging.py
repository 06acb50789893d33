"""Carrying out a mixture: each stage's training, and the exams that follow it.

The whole takes many hours, so it can be done in instalments. Whatever the run's earlier record
has of the same stages and exams is taken over, with its provenance, and only the rest is computed.
A stage ends by rounding its weights to bf16: they are what is examined, continued and released.
"""

import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import torch
from datasets import Dataset, DatasetDict
from pydantic import TypeAdapter

from rebart.data.corpora import fingerprint
from rebart.experiments.exams import examine, show
from rebart.experiments.fine_tuning import train_and_report
from rebart.experiments.mixing import exam_documents, mix
from rebart.experiments.provenance import provenance
from rebart.experiments.records import MixtureRecord, Provenance, StageReport, predictions_file
from rebart.experiments.runs import METHOD_VERSION, Mixture
from rebart.experiments.store import Store
from rebart.files import digest, write_atomically
from rebart.models.cards import WEIGHTS
from rebart.models.checkpoints import load_weights, save_weights
from rebart.models.hardware import Hardware
from rebart.models.network import ReBart
from rebart.models.settings import Stage
from rebart.progress import say


def train_mixture(
    run: Mixture,
    corpora: Mapping[str, DatasetDict],
    hardware: Hardware,
    store: Store,
    earlier: MixtureRecord | None,
) -> tuple[MixtureRecord, dict[str, bytes]]:
    """The record, and the files that go with it."""
    splits = {exam: exam_documents(exam, corpora) for exam in run.exams}  # any fault comes first
    bench = _Bench(run.name, store, hardware, provenance(hardware.describe(), "scikit-learn"))
    kept, taken = (earlier.stages, earlier.exams) if earlier else ([], {})
    borrowed = _trunk_reports(run, store)
    stages: list[StageReport] = []
    exams, files, inherited = {}, dict[str, bytes](), 0

    def take_over(*names: str) -> None:
        files.update({name: (store.locate(run.name) / name).read_bytes() for name in names})

    for number, stage in enumerate(run.stages, start=1):
        mixed = mix(stage, run.stages[: number - 1], corpora)
        if earlier and (report := _next_stage(kept, stages, stage, mixed)):
            stages.append(report)
            inherited = min(number, earlier.inherited, run.branch.after if run.branch else 0)
            say(f"{run.name}: stage {number} is in the earlier record.")
        elif report := _next_stage(borrowed, stages, stage, mixed):
            stages.append(report)
            inherited += 1
            say(f"{run.name}: stage {number} is in the record that it branches from.")
        else:
            stages.append(bench.train(stage, mixed, stages[-1] if stages else None))
        model, unchanged = bench.loader(stages[-1]), stages == kept[:number]
        parts = store.cache / run.name / "predictions" / stages[-1].weights
        for exam in (exam for exam in run.exams if exam.stage == number):
            old, file = taken.get(exam.name), predictions_file(exam.name)
            text = fingerprint(splits[exam])
            if unchanged and old and (old.settings, old.fingerprint) == (exam, text):
                exams[exam.name] = old
                take_over(file)
            else:
                done = examine(model, exam, splits[exam], parts, bench.sitting, hardware.team)
                exams[exam.name], files[file] = done

    showcase = earlier.showcase if earlier and stages == kept else None
    if showcase and run.showcase in (None, showcase.articles):
        take_over(*showcase.files)
    elif run.showcase:
        showcase, projections = show(model(), run.showcase, corpora, bench.sitting)
        files |= projections
    record = MixtureRecord(
        name=run.name,
        corpus=run.corpus,
        toy=run.toy,
        fingerprints={
            corpus: {name: fingerprint(split) for name, split in corpora[corpus].items()}
            for corpus in sorted(corpora)
        },
        stages=stages,
        exams=exams,
        showcase=showcase,
        inherited=inherited,
    )
    return record, files


def _trunk_reports(run: Mixture, store: Store) -> list[StageReport]:
    """Those that a branch can take over. Without their last weights, it has to train them."""
    trunk = run.branch and store.continuable(run.branch.of)
    if not (run.branch and trunk):
        return []
    shared = trunk.stages[: run.branch.after]
    return shared if store.find_weights(run.name, shared[-1].weights) else []


def _next_stage(
    recorded: list[StageReport], done: list[StageReport], stage: Stage, mixed: Dataset
) -> StageReport | None:
    """The report of `stage`, if a record has trained it from the same start on the same text."""
    if len(recorded) <= len(done) or recorded[: len(done)] != done:
        return None
    report = recorded[len(done)]
    same = (report.settings, report.training.fingerprint) == (stage, fingerprint(mixed))
    return report if same else None


@dataclass(frozen=True)
class _Bench:
    name: str
    store: Store
    hardware: Hardware
    sitting: Provenance

    def train(self, stage: Stage, mixed: Dataset, before: StageReport | None) -> StageReport:
        settings = TypeAdapter(Stage).dump_python(stage, exclude_defaults=True)
        text, team = fingerprint(mixed), self.hardware.team
        key = digest([METHOD_VERSION, settings, text, before and before.weights])
        folder = self.store.cache / self.name / key
        report, unfinished = folder / "stage.json", folder / "unfinished"
        if not team.agree(report.exists() and (folder / WEIGHTS).exists()):
            model = self._model(stage, before)
            training = train_and_report(model, mixed, text, unfinished, self.sitting)
            if team.leads:
                save_weights(folder / WEIGHTS, model, torch.bfloat16)
                weights = digest((folder / WEIGHTS).read_bytes())
                done = StageReport(settings=stage, training=training, weights=weights)
                write_atomically(report, done.model_dump_json().encode())
                shutil.rmtree(unfinished)
            team.wait()
        return StageReport.model_validate_json(report.read_bytes())

    def loader(self, stage: StageReport) -> Callable[[], ReBart]:
        """It loads the stage's model if that is needed, once."""
        return cache(partial(self._finished, stage))

    def _finished(self, stage: StageReport) -> ReBart:
        model = self._model(stage.settings, stage)
        model.finish()
        return model

    def _model(self, stage: Stage, start: StageReport | None) -> ReBart:
        path: Path | None = self.store.weights(self.name, start.weights) if start else None
        model = ReBart(stage.recipe, self.hardware)
        if path:
            load_weights(path, model)
        return model
