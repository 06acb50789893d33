"""A run's settings and costs in words."""

from collections.abc import Iterable

from rebart.experiments.costs import duration
from rebart.experiments.records import FineTuningRecord, Provenance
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
    training, reports = record.training, record.evaluations.values()
    return {
        "Name": record.name,
        "Backbone": record.recipe.backbone,
        "Trained parameters": f"{training.trainable_parameters:,}",
        "Documents seen": f"{training.documents:,}",
        "Of them, with a sentence shortened": f"{training.shortened:,}",
        "Source tokens seen": f"{training.source_tokens:,}",
        "Training time": duration(training.seconds),
        "Trained on": _machines(training.sittings),
        "Predicting time, all corpora": duration(sum(report.seconds for report in reports)),
        "Predicted on": _machines(sitting for report in reports for sitting in report.sittings),
    }


def _machines(sittings: Iterable[Provenance]) -> str:
    names = ("{device}, {precision}, threads: {threads}".format(**s.hardware) for s in sittings)
    return "; ".join(dict.fromkeys(names))
