"""A profile's `[mixtures]` table: stages, branches, and `exams` whose lists are multiplied out."""

from collections.abc import Iterable
from itertools import product
from typing import Any

from pydantic import TypeAdapter

from rebart.corpora.names import CATEGORIES, GALLERY, TITLES
from rebart.experiments.profiles.inheritance import Table, overridden
from rebart.experiments.runs import MIXTURE, Branch, Training


def mixture_fields(name: str, entry: Table, shared: Table, earlier: Table) -> Table:
    """The fields of a `Training`. `shared` is the profile's recipe; `earlier` has its trunks."""
    stages = _trunk_stages(name, entry, earlier) if "branch" in entry else []
    if stages:
        shared = stages[-1]["recipe"] | {"seed": stages[0]["recipe"]["seed"]}
    recipe = overridden(shared, dict(entry.pop("recipe", {})))
    for number, stage in enumerate(map(dict, entry.get("stages", [])), start=len(stages)):
        # A stage is one pass over its draws, shuffled in its own way.
        one_pass = {"documents": None, "epochs": 1, "seed": recipe.get("seed", 0) + number}
        its_recipe = recipe | one_pass | stage.get("recipe", {})
        stages.append(stage | {"recipe": its_recipe, "saved_in": "bfloat16"})  # as it is released
    tests = [
        {"stage": len(stages), "decoding": "fast"} | dict(zip(test, choice, strict=True))
        for test in map(dict, entry.pop("exams", []))
        for choice in product(*(v if isinstance(v, list) else [v] for v in test.values()))
    ]
    if unknown := entry.keys() - {"stages", "showcase", "branch"}:
        raise ValueError(f"the mixture {name!r} has an unknown key {min(unknown)!r}")
    return entry | {"name": name, "corpus": MIXTURE, "stages": stages, "evaluations": tests}


def _trunk_stages(name: str, entry: Table, earlier: Table) -> list[Any]:
    """The stages that a branch inherits."""
    branch = TypeAdapter(Branch).validate_python(entry["branch"])
    stages: list[Any] = earlier.get(branch.of, {}).get("stages", [])
    if branch.after > len(stages) or not entry.get("stages"):
        raise ValueError(
            f"the mixture {name!r} needs `stages` of its own, and a mixture {branch.of!r} "
            f"above it that has a stage {branch.after}"
        )
    return stages[: branch.after]


def check_mixture(mixture: Training, variants: Iterable[str], corpora: Iterable[str]) -> None:
    """Raise a ValueError unless the mixture can be run, in a profile with these names."""
    recipes, tests = [stage.recipe for stage in mixture.stages], mixture.evaluations
    unknown = sorted(mixture.corpora - {*TITLES, *corpora, GALLERY, MIXTURE})
    networks = {(recipe.backbone, recipe.revision, recipe.lora_rank) for recipe in recipes}
    needs = {
        "a name that no variant has": mixture.name not in variants,
        "one or more `stages`, on one backbone and LoRA rank": len(networks) == 1,
        "`draws` in each stage": all(stage.draws for stage in mixture.stages),
        "exams on validation, test or test-402, with no `percent` or n-gram ban": all(
            test.split in ("validation", "test", "test-402")
            and not (test.percent != 100 or test.no_repeat_ngram_size)
            for test in tests
        ),
        "an output of numbers": all(recipe.output == "numbers" for recipe in recipes),
        f"known corpora, and not {', '.join(unknown)}": not unknown,
        "`new_copies` only of corpora that it reads": all(
            set(stage.new_copies) <= mixture.corpora for stage in mixture.stages
        ),
        "exams on stages that it has": all(test.stage <= len(recipes) for test in tests),
        "each exam once": len({test.name for test in tests}) == len(tests),
        "`units` in an exam that has `unit_length`, or is on Wikipedia": all(
            test.units for test in tests if test.unit_length or test.corpus in CATEGORIES
        ),
    }
    for need, met in needs.items():
        if not met:
            raise ValueError(f"the mixture {mixture.name!r} needs {need}")
