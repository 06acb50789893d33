"""Executing a `Training`: each stage, then its evaluations.

A run takes hours, so nothing is done twice. What its earlier record holds is kept, with its
provenance, and checkpoints, weights and half-done evaluations wait in the cache.
"""

import gzip
import math
import shutil
from collections.abc import Callable
from copy import deepcopy
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

import torch
from datasets import Dataset
from pydantic_core import to_json

from rebart.corpora.splits import fingerprint
from rebart.errors import UserError
from rebart.experiments.evaluation import evaluate
from rebart.experiments.inspection import make_showcase, map_attention
from rebart.experiments.provenance import current_provenance
from rebart.experiments.records import (
    ATTENTION_FILE,
    Files,
    Prediction,
    Provenance,
    StageReport,
    TrainingRecord,
    TrainingReport,
    predictions_file,
)
from rebart.experiments.runs import METHOD_VERSION, Evaluation, Stage, Training
from rebart.experiments.selection import (
    Corpora,
    evaluation_documents,
    splits_read,
    training_documents,
)
from rebart.experiments.store import REPORT, Store, differences, read_cached, remaining
from rebart.files import digest, file_digest, write_atomically
from rebart.method.backbones import resolved_revision
from rebart.metrics import METRICS, score_document, total
from rebart.ordering.folders import WEIGHTS
from rebart.progress import say
from rebart.runtime.fitting import fitted, training_key
from rebart.runtime.hardware import Hardware
from rebart.runtime.loading import load_model
from rebart.runtime.model import Model
from rebart.runtime.options import UNFINISHED
from rebart.runtime.tracking import Log


@dataclass
class TrainingJob:
    run: Training
    corpora: Corpora
    hardware: Hardware
    store: Store
    cache: Path  # this run's folder in the cache
    earlier: TrainingRecord | None  # the record to add to
    log: Log

    def __post_init__(self) -> None:
        self.distributed = self.hardware.distributed
        self.provenance = current_provenance(self.hardware.describe(), "scikit-learn")
        self.todo = remaining(self.run, self.earlier)
        # Loaded first, so that a missing split is reported before any training.
        self.splits = {e: evaluation_documents(e, self.corpora) for e in self.todo.evaluations}
        self.stages: list[StageReport] = []
        self.evaluations = dict(self.earlier.evaluations) if self.earlier else {}
        self.files = self.store.files(self.earlier) if self.earlier else {}
        self.inherited = 0
        self._model: Model | None = None

    def execute(self) -> tuple[TrainingRecord, Files]:
        for number, stage in enumerate(self.run.stages, start=1):
            self._model = None
            split = training_documents(self.run, number, self.corpora)
            due = [each for each in self.todo.evaluations if each.stage == number]
            midway = [each for each in due if each.midway]
            self.stages.append(self._reuse(stage, split) or self._train(stage, split, midway))
            parts = self.cache / "predictions" / digest(self.stages[-1].model_dump(mode="json"))
            for evaluation in due:
                if not evaluation.midway:
                    self._evaluate(evaluation, self._latest_model, parts)
                    self._tell_scores(evaluation, self._steps_done())
        return self._record(), self.files

    def _reuse(self, stage: Stage, split: Dataset) -> StageReport | None:
        """The next stage's report from the earlier record, or from the mixture branched from."""
        index, branch = len(self.stages), self.run.branch
        replaced = {corpus for later in self.run.stages[index + 1 :] for corpus in later.new_copies}
        data = None if replaced & stage.draws.keys() else split
        if self.earlier and index < len(self.earlier.stages):
            report = self.earlier.stages[index]
            if not _same_inputs(report, stage, data):
                cause = f"had another version of a corpus or of the backbone in stage {index + 1}"
                raise self.store.refusal_to_replace(self.run.name, cause)
            self.inherited = min(index + 1, self.earlier.inherited, branch.after if branch else 0)
            return report
        trunk = self.store.read(branch.of) if branch and index < branch.after else None
        if branch and isinstance(trunk, TrainingRecord) and trunk.method == METHOD_VERSION:
            shared = trunk.stages[: branch.after]
            if (
                index < len(shared)
                and shared[:index] == self.stages
                and _same_inputs(shared[index], stage, data)
                and self.store.find_weights(self.run.name, shared[-1])
            ):
                say(f"{self.run.name}: stage {index + 1} is taken over from {branch.of}.")
                self.inherited += 1
                return shared[index]
        return None

    def _train(self, stage: Stage, split: Dataset, midway: list[Evaluation]) -> StageReport:
        """Train the next stage, unless the cache has its weights, and evaluate it midway."""
        start = self.store.weights(self.run.name, self.stages[-1]) if self.stages else None
        watched = [[each.name, each.sample, fingerprint(self.splits[each])] for each in midway]
        key = [METHOD_VERSION, training_key(stage.recipe, split, start), stage.saved_in, watched]
        folder = self.cache / digest(key)
        weights, parts = folder / WEIGHTS, folder / "predictions"
        cached = read_cached(folder / REPORT, TrainingReport) if weights.exists() else None
        if not (report := self.distributed.broadcast(cached)):
            report = self._fit(
                load_model(stage.recipe, self.hardware, start), split, midway, folder
            )

        def refuse_to_load() -> Model:
            raise UserError(f"{folder} has lost predictions made midway: delete it, and run again.")

        for evaluation in midway:
            self._evaluate(evaluation, refuse_to_load, parts)
        return StageReport(settings=stage, training=report, weights=file_digest(weights)[:16])

    def _fit(
        self, model: Model, split: Dataset, midway: list[Evaluation], folder: Path
    ) -> TrainingReport:
        """Train, from `folder`'s checkpoint if it has one. Leaves weights and a report there."""
        machines = folder / "provenances.json"
        if self.distributed.is_main:
            if not any((folder / UNFINISHED).glob("[!.]*")):
                shutil.rmtree(folder, ignore_errors=True)
            provenances = read_cached(machines, list[Provenance]) or []
            provenances += [self.provenance] * (self.provenance not in provenances)
            write_atomically(machines, to_json(provenances))
        self.distributed.barrier()

        steps, before = model.recipe.steps(len(split)), self._steps_done()

        def validate(evaluation: Evaluation) -> None:
            self._evaluate(evaluation, lambda: model, folder / "predictions")
            self._tell_scores(evaluation, before + math.ceil(evaluation.percent * steps / 100))

        def log(values: dict[str, float], step: int) -> None:
            self.log(values, before + step)

        callbacks = [(each.percent, partial(validate, each)) for each in midway]
        dtype = getattr(torch, self.run.stages[len(self.stages)].saved_in)
        with fitted(model, split, folder.name, folder / WEIGHTS, dtype, callbacks, log) as history:
            history.seconds = round(history.seconds, 1)
            report = TrainingReport(
                **asdict(history),
                backbone_revision=resolved_revision(model.recipe),
                fingerprint=fingerprint(split),
                trainable_parameters=sum(weight.numel() for weight in model.trainable().values()),
                provenances=read_cached(machines, list[Provenance]) or [],
            )
            if self.distributed.is_main:
                write_atomically(folder / REPORT, report.model_dump_json().encode())
        return self.distributed.broadcast(report)

    def _latest_model(self) -> Model:
        """The model that the last finished stage left, loaded when it is first needed."""
        if not self._model:
            stage = self.stages[-1]
            weights = self.store.weights(self.run.name, stage)
            recipe = stage.settings.recipe
            self._model = load_model(recipe, self.hardware, weights, inference_only=True)
        return self._model

    def _evaluate(
        self, evaluation: Evaluation, get_model: Callable[[], Model], parts: Path
    ) -> None:
        split, name = self.splits[evaluation], evaluation.name
        self.evaluations[name], self.files[predictions_file(name)] = evaluate(
            get_model, evaluation, split, parts, self.provenance, self.distributed
        )

    def _tell_scores(self, evaluation: Evaluation, step: int) -> None:
        """Print and log a validation's scores. A test's stay unseen, so nothing is tuned on it."""
        if evaluation.split == "validation":
            lines = gzip.decompress(self.files[predictions_file(evaluation.name)]).splitlines()
            predictions = map(Prediction.model_validate_json, lines)
            scores = total([score_document(p.gold, p.predicted) for p in predictions])
            values = {metric: getattr(scores, metric) for metric in (*METRICS, "invalid")}
            say(f"{evaluation.name}: {', '.join(f'{m} {v:.3f}' for m, v in values.items())}")
            name = replace(evaluation, percent=100).name
            self.log({f"{name}/{metric}": value for metric, value in values.items()}, step)

    def _steps_done(self) -> int:
        return sum(len(stage.training.losses) for stage in self.stages)

    def _record(self) -> TrainingRecord:
        """Make the attention map or the showcase if one is due, and put the record together."""
        run, earlier = self.run, self.earlier
        attention, showcase = (earlier.attention, earlier.showcase) if earlier else (None, None)
        if run.attention_story and not attention:
            attention, self.files[ATTENTION_FILE] = map_attention(
                self._latest_model(), run.attention_story, self.provenance
            )
        if showcase and self.todo.stages:  # new stages make the old showcase stale
            self.files = {name: f for name, f in self.files.items() if name not in showcase.files}
            showcase = None
        if run.showcase and not showcase:
            model = self._latest_model()
            showcase, projections = make_showcase(
                model, run.showcase, self.corpora, self.provenance
            )
            self.files |= projections
        fingerprints = deepcopy(earlier.fingerprints) if earlier else {}
        for corpus in (corpus for stage in self.todo.stages for corpus in stage.new_copies):
            fingerprints.pop(corpus, None)  # earlier stages and evaluations keep their own
        for corpus, name in splits_read(run, self.corpora):
            if name not in fingerprints.setdefault(corpus, {}):
                fingerprints[corpus][name] = fingerprint(self.corpora[corpus][name])
        return TrainingRecord(
            name=run.name,
            corpus=run.corpus,
            toy=run.toy,
            stages=self.stages,
            evaluations=self.evaluations,
            fingerprints=fingerprints,
            attention=attention,
            showcase=showcase,
            inherited=self.inherited,
        )


def _same_inputs(report: StageReport, stage: Stage, split: Dataset | None) -> bool:
    """Whether `report` has this stage's settings and local backbone files, and any `split`."""
    revision = report.training.backbone_revision
    is_local = Path(stage.recipe.backbone).is_dir()
    if is_local and revision not in (None, resolved_revision(stage.recipe)):
        return False
    changed = any(differences(vars(report.settings), vars(stage), revision))
    return not changed and (split is None or report.training.fingerprint == fingerprint(split))
