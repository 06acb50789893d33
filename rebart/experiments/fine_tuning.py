"""Carrying out a fine-tuning: train, predict, and put the record together from the cache.

The cache folder is keyed on the training and on the evaluations made midway through it. Any other
new evaluation reuses its weights, and a record's predictions always come from one training.
"""

import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path

from datasets import Dataset, DatasetDict
from pydantic import TypeAdapter

from rebart.data.corpora import fingerprint
from rebart.errors import UserError
from rebart.experiments.attention import map_attention
from rebart.experiments.cache import read_cached
from rebart.experiments.evaluation import evaluate
from rebart.experiments.provenance import provenance
from rebart.experiments.records import (
    ATTENTION_FILE,
    EvaluationReport,
    FineTuningRecord,
    Provenance,
    TrainingReport,
    predictions_file,
)
from rebart.experiments.runs import METHOD_VERSION, Evaluation, FineTuning
from rebart.experiments.store import Store
from rebart.files import digest, write_atomically
from rebart.models.backbones import backbone_files, resolved_revision
from rebart.models.checkpoints import load_weights, save_weights
from rebart.models.hardware import Hardware
from rebart.models.network import ReBart
from rebart.models.settings import Recipe
from rebart.models.training import train

CHECKPOINT = "checkpoint.safetensors"
_SITTINGS = TypeAdapter(list[Provenance])


def fine_tune(
    run: FineTuning,
    corpora: Mapping[str, DatasetDict],
    hardware: Hardware,
    store: Store,
    cache_dir: Path,
    earlier: FineTuningRecord | None,
) -> tuple[FineTuningRecord, dict[str, bytes]]:
    """The record, and the files that go with it. All that `earlier` holds is kept in them."""
    for wanted in run.evaluations:
        if wanted.split not in corpora[wanted.corpus]:
            raise UserError(
                f"{run.name} is scored on {wanted.corpus}/{wanted.split}.jsonl.gz: "
                "add that file to the data folder."
            )
    split = corpora[run.corpus]["train"]
    text = fingerprint(split)
    settings = TypeAdapter(Recipe).dump_python(run.recipe, exclude_defaults=True)
    midway = [wanted for wanted in run.evaluations if wanted.midway]
    watched = [[asdict(e), fingerprint(corpora[e.corpus][e.split])] for e in midway]
    backbone = backbone_files(run.recipe)
    folder = cache_dir / digest([METHOD_VERSION, settings, text, *watched, *backbone])
    sitting = provenance(hardware.describe())
    weights, report = folder / "weights.safetensors", folder / "training.json"
    parts = folder / "predictions"
    team = hardware.team
    training = team.agree(read_cached(report, TrainingReport) if weights.exists() else None)
    if earlier and earlier.training != training:
        cause = (
            "can only be added to by training again, as its weights, corpus or backbone are gone"
        )
        raise store.refusal_to_replace(run.name, cause)
    trained_before = training is not None

    @cache
    def get_model() -> ReBart:
        model = ReBart(run.recipe, hardware)
        if trained_before:
            load_weights(weights, model)
        return model

    def finished_model() -> ReBart:
        get_model().finish()
        return get_model()

    def too_late() -> ReBart:
        raise UserError(f"{folder} has lost predictions made midway: delete it to train afresh.")

    def predict(wanted: Evaluation, trained: bool) -> tuple[EvaluationReport, bytes]:
        model = (too_late if wanted.midway else finished_model) if trained else get_model
        return evaluate(model, wanted, corpora[wanted.corpus][wanted.split], parts, sitting, team)

    if not training:
        unfinished = folder / "unfinished"
        if team.leads and (report.exists() or not (unfinished / CHECKPOINT).exists()):
            report.unlink(missing_ok=True)
            shutil.rmtree(parts, ignore_errors=True)
            shutil.rmtree(unfinished, ignore_errors=True)
        team.wait()
        jobs = [(wanted.percent, partial(predict, wanted, trained=False)) for wanted in midway]
        training = train_and_report(get_model(), split, text, unfinished, sitting, jobs)
        if team.leads:
            save_weights(weights, get_model())
            write_atomically(report, training.model_dump_json().encode())
            shutil.rmtree(unfinished)
        team.wait()

    evaluations = dict(earlier.evaluations) if earlier else {}
    files, attention = (store.files(earlier), earlier.attention) if earlier else ({}, None)
    for wanted in run.evaluations:
        if wanted.name not in evaluations:
            evaluations[wanted.name], content = predict(wanted, trained=True)
            files[predictions_file(wanted.name)] = content
    if run.attention_story and not attention:
        attention, files[ATTENTION_FILE] = map_attention(
            finished_model(), run.attention_story, sitting
        )
    record = FineTuningRecord(
        name=run.name,
        corpus=run.corpus,
        toy=run.toy,
        recipe=run.recipe,
        evaluations=evaluations,
        attention=attention,
        training=training,
    )
    return record, files


def train_and_report(
    model: ReBart,
    split: Dataset,
    text: str,
    folder: Path,
    sitting: Provenance,
    midway: Sequence[tuple[int, Callable[[], object]]] = (),
) -> TrainingReport:
    """`folder` holds the checkpoint. `text` is the split's fingerprint."""
    recipe, checkpoint, log = model.format.recipe, folder / CHECKPOINT, folder / "sittings.json"
    sittings = (read_cached(log, list[Provenance]) or []) if checkpoint.exists() else []
    if sitting not in sittings:
        sittings.append(sitting)
    if model.hardware.team.leads:
        write_atomically(log, _SITTINGS.dump_json(sittings))
    history = train(model, split, recipe, checkpoint, midway)
    history.seconds = round(history.seconds, 1)
    return TrainingReport(
        **asdict(history),
        backbone_revision=resolved_revision(recipe),
        fingerprint=text,
        trainable_parameters=sum(weight.numel() for weight in model.trainable().values()),
        sittings=sittings,
    )
