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
from rebart.experiments.cache import read_cached
from rebart.experiments.exams import examine, show
from rebart.experiments.fine_tuning import train_and_report
from rebart.experiments.mixing import exam_documents, mix
from rebart.experiments.provenance import provenance
from rebart.experiments.records import MixtureRecord, Provenance, StageReport, predictions_file
from rebart.experiments.runs import METHOD_VERSION, Mixture
from rebart.experiments.store import Store
from rebart.files import digest, write_atomically
from rebart.models.backbones import backbone_files, resolved_revision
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
    cache_dir: Path,
    earlier: MixtureRecord | None,
) -> tuple[MixtureRecord, dict[str, bytes]]:
    """The record, and the files that go with it. All exams of `earlier` are kept in them."""
    splits = {exam: exam_documents(exam, corpora) for exam in run.exams}  # any fault comes first
    sitting = provenance(hardware.describe(), "scikit-learn")
    bench = _Bench(run.name, store, cache_dir, hardware, sitting)
    kept, exams = (earlier.stages, dict(earlier.exams)) if earlier else ([], {})
    borrowed = _trunk_reports(run, store)
    stages: list[StageReport] = []
    files, inherited = store.files(earlier) if earlier else {}, 0

    for number, stage in enumerate(run.stages, start=1):
        mixed = mix(stage, run.stages[: number - 1], corpora)
        if earlier and (report := _next_stage(kept, stages, stage, mixed)):
            stages.append(report)
            inherited = min(number, earlier.inherited, run.branch.after if run.branch else 0)
            say(f"{run.name}: stage {number} is in the earlier record.")
        elif number <= len(kept):
            cause = f"had another version of a corpus or of the backbone in stage {number}"
            raise store.refusal_to_replace(run.name, cause)
        elif report := _next_stage(borrowed, stages, stage, mixed):
            stages.append(report)
            inherited += 1
            say(f"{run.name}: stage {number} is in the record that it branches from.")
        else:
            stages.append(bench.train(stage, mixed, stages[-1] if stages else None))
        model, parts = bench.loader(stages[-1]), cache_dir / "predictions" / stages[-1].weights
        for exam in run.exams:
            if exam.stage == number and exam.name not in exams:
                done = examine(model, exam, splits[exam], parts, sitting, hardware.team)
                exams[exam.name], files[predictions_file(exam.name)] = done

    showcase = earlier.showcase if earlier else None
    if showcase and stages != kept:  # it shows weights that are no longer the last
        files = {name: content for name, content in files.items() if name not in showcase.files}
        showcase = None
    if run.showcase and not showcase:
        showcase, projections = show(model(), run.showcase, corpora, sitting)
        files |= projections
    record = MixtureRecord(
        name=run.name,
        corpus=run.corpus,
        toy=run.toy,
        fingerprints={
            corpus: {name: fingerprint(split) for name, split in corpora[corpus].items()}
            for corpus in sorted(corpora)
        }
        | (earlier.fingerprints if earlier else {}),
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
    if Path(stage.recipe.backbone).is_dir() and report.training.backbone_revision:
        same &= report.training.backbone_revision == resolved_revision(stage.recipe)
    return report if same else None


@dataclass(frozen=True)
class _Bench:
    name: str
    store: Store
    cache_dir: Path
    hardware: Hardware
    sitting: Provenance

    def train(self, stage: Stage, mixed: Dataset, before: StageReport | None) -> StageReport:
        settings = TypeAdapter(Stage).dump_python(stage, exclude_defaults=True)
        text, team = fingerprint(mixed), self.hardware.team
        backbone = backbone_files(stage.recipe)
        key = digest([METHOD_VERSION, settings, text, before and before.weights, *backbone])
        folder = self.cache_dir / key
        report, unfinished = folder / "stage.json", folder / "unfinished"
        if not team.agree(read_cached(report, StageReport) and (folder / WEIGHTS).exists()):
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
