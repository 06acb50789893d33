"""A run's settings and costs in words."""

from collections.abc import Iterable, Mapping

from rebart.experiments.costs import duration
from rebart.experiments.records import FineTuningRecord, MixtureRecord, Provenance, Record
from rebart.models.settings import Recipe


def describe_recipe(recipe: Recipe) -> dict[str, str]:
    cut = recipe.max_sentence_tokens
    starts = {"normal": "random, deviation 0.02", "numbers": "copies of their numbers"}
    return {
        "Backbone": recipe.backbone,
        "Trained": f"LoRA of rank {recipe.lora_rank}" if recipe.lora_rank else "all weights",
        "Markers start as": starts[recipe.marker_start],
        "Markers' learning rate": f"{recipe.marker_learning_rate or recipe.learning_rate:g}",
        "Warm-up": f"{recipe.warmup:.0%} of the steps" if recipe.warmup else "none",
        "Batches a step": str(recipe.accumulation),
        "Batches": "of like length" if recipe.group_by_length else "random",
        "Shuffle of a document": "new each epoch" if recipe.reshuffle else "fixed",
        "Dropout": f"{recipe.dropout:g}",
        "Longest sentence": f"{cut} tokens" if cut else "no limit",
        "Longest input": f"{recipe.max_source_tokens:,} tokens",
    }


def describe_run(record: FineTuningRecord) -> dict[str, str]:
    training = record.training
    return {
        "Trained parameters": f"{training.trainable_parameters:,}",
        "Documents": f"{training.documents:,}",
        "With a sentence shortened": f"{training.shortened:,}",
        "Source tokens": f"{training.source_tokens:,}",
    }


def describe_mixture(record: MixtureRecord) -> dict[str, str]:
    trainings, last = [stage.training for stage in record.stages], record.stages[-1]
    recipe, commit = describe_recipe(last.settings.recipe), last.training.backbone_revision
    return {
        "Backbone": recipe["Backbone"] + (f", at commit {commit[:7]}" if commit else ""),
        "Trained": recipe["Trained"],
        "Trained parameters": f"{last.training.trainable_parameters:,}, in bf16",
        "Longest unit that it reads whole": recipe["Longest sentence"],
        "Stages": str(len(trainings)),
        "Documents": f"{sum(training.documents for training in trainings):,}",
        "Source tokens": f"{sum(training.source_tokens for training in trainings):,}",
        "Training time": duration(sum(training.seconds for training in trainings)),
        "Hardware": describe_machines(s for training in trainings for s in training.sittings),
    }


def describe_change(before: Recipe, after: Recipe) -> str:
    """The settings that differ, but for the seed, which is new in each stage."""
    changed = {k: v for k, v in vars(after).items() if v != getattr(before, k) and k != "seed"}
    return ", ".join(f"{name} = {value}" for name, value in changed.items()) or "none"


def describe_settings(record: Record) -> str:
    """Those that are not the defaults. A mixture's are those of the first stage that it trained."""
    fields = record.model_dump(exclude_defaults=True)
    if isinstance(record, MixtureRecord):
        fields = fields["stages"][record.inherited]["settings"]
    settings = fields.get("recipe") or fields.get("settings") or {}
    settings.pop("revision", None)
    return ", ".join(f"{name} = {value}" for name, value in settings.items())


def describe_machines(sittings: Iterable[Provenance]) -> str:
    return "; ".join(dict.fromkeys(_machine(sitting.hardware) for sitting in sittings))


def _machine(hardware: Mapping[str, str | int]) -> str:
    if not hardware:
        return "a processor"
    name = "{device}, {instructions}, {precision}, threads: {threads}".format(**hardware)
    processes = hardware.get("processes", 1)
    return name if processes == 1 else f"{name} in each of {processes} processes"
