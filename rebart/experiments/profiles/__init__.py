"""Profiles: the TOML files beside this one, or a user's own.

`[recipe]` holds the settings of every run, and `[corpora]` names the corpora to train on, each with
the settings in which it differs. `[variants]` names further runs, each a change to one of those.
`[probes]` names untuned backbones to look into, `[poster]` holds the poster's settings, and
`[mixtures]` names models that are trained on many corpora at once. `[predictions]` names files of
other systems' predictions, for the book to list beside the runs.
"""

import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, NonNegativeInt, PositiveInt, TypeAdapter, with_config

from rebart.data.names import CATEGORIES, CORPORA, GALLERY, TITLES, check_corpus
from rebart.errors import UserError, summarize
from rebart.experiments.runs import (
    MIXTURE,
    NO_UNKNOWN_KEYS,
    BaselineSettings,
    Branch,
    ProbeSettings,
    Training,
)
from rebart.models.settings import Recipe

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}
TESTING_KEYS = (
    "test_sample",
    "validation_sample",
    "curve_sample",
    "curve_percents",
    "no_repeat_ngram_size",
    "no_repeat_sample",
)


@dataclass(frozen=True)
class Variant:
    corpus: str
    test_sample: NonNegativeInt | None  # 0 makes it a trial, which is scored on validation alone
    recipe: Recipe
    validation_sample: PositiveInt | None = None  # None is the profile's
    curve_sample: PositiveInt | None = None  # likewise
    curve_percents: list[Annotated[int, Field(gt=0, lt=100)]] | None = None  # of the training
    no_repeat_ngram_size: PositiveInt | None = None  # adds a test that is decoded under this ban
    no_repeat_sample: PositiveInt | None = None  # that test's documents; None is `test_sample`


@with_config(NO_UNKNOWN_KEYS)
@dataclass(frozen=True, kw_only=True)
class OutsidePredictions:
    corpus: str
    file: Path
    split: str = "test"
    field: str | None = None


@with_config(NO_UNKNOWN_KEYS)
@dataclass(frozen=True, kw_only=True)
class Profile:
    name: str  # of its folder of records
    source: str  # what loads it again: a built-in name or a path
    recipes: dict[str, Recipe]
    variants: dict[str, Variant]
    probes: dict[str, ProbeSettings] = field(default_factory=dict)
    mixtures: dict[str, Training] = field(default_factory=dict)
    poster: BaselineSettings = field(default_factory=BaselineSettings)
    predictions: dict[str, OutsidePredictions] = field(default_factory=dict)
    extends: str | None = None  # a built-in profile, whose settings and records this one inherits
    changes: dict[str, Any] = field(default_factory=dict)  # to the file's recipes, for a sweep
    changed_runs: frozenset[str] = frozenset()  # the fine-tunings that `changes` made different
    description: str = ""
    toy: bool = False  # the built-in stories take the place of every corpus
    run_missing: bool = True
    zero_shot: bool = False  # each corpus's run is also tested on the others of Table 6
    attention: bool = False  # the ROCStories run maps its cross-attention on one story
    validation_sample: PositiveInt | None = None
    zero_shot_sample: PositiveInt | None = None
    curve_samples: dict[str, PositiveInt] = field(default_factory=dict)  # by corpus
    extra_tests: dict[str, list[str]] = field(default_factory=dict)  # more splits, by corpus
    tokens_per_second: PositiveInt = 480  # of training; only for the rough times of `rebart runs`

    @property
    def is_replication(self) -> bool:
        """Whether it trains on any of the paper's corpora, and not only on a user's."""
        return any(corpus in CORPORA for corpus in self.recipes)

    @property
    def fine_tuning_recipes(self) -> dict[str, Recipe]:
        main = {f"marker-{corpus}": recipe for corpus, recipe in self.recipes.items()}
        return main | {name: variant.recipe for name, variant in self.variants.items()}


def load_profile(name_or_path: str, changes: Mapping[str, Any] | None = None) -> Profile:
    """A built-in profile, or a file's. `changes` replace settings in each corpus's recipe."""
    profile = _load(name_or_path, {})
    if not changes:
        return profile
    changes = {key: None if value == "None" else value for key, value in changes.items()}
    try:
        TypeAdapter(Recipe).validate_python({"backbone": ""} | changes)
    except ValueError as error:
        raise UserError(
            f"The recipe is not valid ({summarize(error)}): the guide's page on profiles lists the "
            "settings."
        ) from None
    changed, before = _load(name_or_path, changes), profile.fine_tuning_recipes
    names = (name for name, recipe in changed.fine_tuning_recipes.items() if recipe != before[name])
    return replace(changed, changes=changes, changed_runs=frozenset(names))


def _load(name_or_path: str, changes: dict[str, Any]) -> Profile:
    built_in = name_or_path in BUILT_IN
    path = BUILT_IN[name_or_path] if built_in else Path(name_or_path).expanduser().absolute()
    if not (path.suffix == ".toml" and path.is_file()):
        raise UserError(
            f"Unknown profile {name_or_path!r}: choose from {', '.join(BUILT_IN)}, "
            "or give the path of a .toml file."
        )
    if not built_in and path.stem in BUILT_IN:
        raise UserError(f"{path} would share the records of profile {path.stem}: rename the file.")
    try:
        fields = _fields(_read(path), changes)
        origin = {"name": path.stem, "source": name_or_path if built_in else str(path)}
        profile = TypeAdapter(Profile).validate_python(fields | origin)
        for mixture in profile.mixtures.values():
            _check_mixture(mixture, profile)
        outside = profile.predictions.items()
        if unknown := {entry.corpus for _, entry in outside} - {*CORPORA, *profile.recipes}:
            raise ValueError(f"[predictions] names the unknown corpus {min(unknown)!r}")
        located = {name: replace(p, file=path.parent / p.file.expanduser()) for name, p in outside}
        return replace(profile, predictions=located)
    except (ValueError, TypeError) as error:
        raise UserError(
            f"Profile {path} is not valid ({summarize(error)}): compare it with {BUILT_IN['cpu']}."
        ) from None


def _read(path: Path) -> dict[str, Any]:
    """The file's keys, over those of the profile that it extends. Tables are merged by key."""
    table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    if "extends" not in table:
        return table
    if table["extends"] not in BUILT_IN:
        raise ValueError(f"`extends` must be one of {', '.join(BUILT_IN)}")
    base, recipe = _read(BUILT_IN[table["extends"]]), table.get("recipe", {})
    base["recipe"] = _changed(base["recipe"], recipe)
    for corpus, entry in base["corpora"].items():
        if "epochs" in recipe | table.get("corpora", {}).get(corpus, {}):
            entry.pop("documents", None)  # or that budget would overrule the user's epochs
    return dict(_merged(base, table))


def _merged(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: _merged(base.get(key), value) for key, value in changes.items()}


def _fields(table: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    shared, corpora = table.pop("recipe", {}), table.pop("corpora", None)
    if not (corpora and isinstance(corpora, dict)):
        raise ValueError("it needs a [corpora] table")
    if not shared and not any("backbone" in entry for entry in corpora.values()):
        shared = _read(BUILT_IN["cpu"])["recipe"]
    if "epochs" in changes:  # or a budget of documents would overrule it
        changes = {"documents": None} | changes
    recipes = {check_corpus(c): _changed(shared | entry, changes) for c, entry in corpora.items()}
    if articles := recipes.keys() & CATEGORIES.keys():
        raise ValueError(f"only a mixture can train on {min(articles)}")
    for corpus in (*table.get("curve_samples", {}), *table.get("extra_tests", {})):
        check_corpus(corpus)
    for name in (*table.get("probes", {}), *table.get("predictions", {})):
        _check_name(name)
    variants = dict(table.pop("variants", {}))
    variants = {name: _variant(name, dict(entry), recipes) for name, entry in variants.items()}
    mixtures: dict[str, Any] = {}
    for name, entry in dict(table.get("mixtures", {})).items():
        mixtures[name] = _mixture(name, dict(entry), shared, mixtures)
        mixtures[name]["toy"] = table.get("toy", False)
    return table | {"recipes": recipes, "variants": variants, "mixtures": mixtures}


def _check_name(name: str, own_corpora: Iterable[str] = ()) -> None:
    taken = f"(census|marker|poster)-({'|'.join([*TITLES, *own_corpora])})|probe-.*|.*-seed.*"
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]*", name) or re.fullmatch(taken, name):
        raise ValueError(f"{name!r} needs a plain name of its own, like text-aan")


def _variant(name: str, entry: dict[str, Any], recipes: dict[str, Any]) -> dict[str, Any]:
    _check_name(name, recipes)
    corpus = entry.pop("corpus", None)
    testing = {key: entry.pop(key, None) for key in TESTING_KEYS}
    if corpus not in recipes:
        raise ValueError(f"the variant {name!r} needs a `corpus` that is in [corpora]")
    recipe = recipes[corpus]
    if source := entry.pop("recipe_from", None):
        if source not in BUILT_IN:
            raise ValueError(f"`recipe_from` must be one of {', '.join(BUILT_IN)}")
        other = _read(BUILT_IN[source])
        recipe = other["recipe"] | other["corpora"].get(corpus, {})
    return testing | {"corpus": corpus, "recipe": _changed(recipe, entry)}


def _mixture(
    name: str, entry: dict[str, Any], shared: dict[str, Any], earlier: dict[str, Any]
) -> dict[str, Any]:
    _check_name(name)
    stages = _trunk_stages(name, entry, earlier) if "branch" in entry else []
    if stages:
        shared = stages[-1]["recipe"] | {"seed": stages[0]["recipe"]["seed"]}
    recipe = _changed(shared, dict(entry.pop("recipe", {})))
    for number, stage in enumerate(map(dict, entry.get("stages", [])), start=len(stages)):
        # A stage is one pass over its draws, shuffled in its own way.
        one_pass = {"documents": None, "epochs": 1, "seed": recipe.get("seed", 0) + number}
        stages.append(stage | {"recipe": recipe | one_pass | stage.get("recipe", {})})
    exams = [
        {"stage": len(stages), "decoding": "fast"} | dict(zip(exam, choice, strict=True))
        for exam in map(dict, entry.pop("exams", []))
        for choice in product(*(v if isinstance(v, list) else [v] for v in exam.values()))
    ]
    if unknown := entry.keys() - {"stages", "showcase", "branch"}:
        raise ValueError(f"the mixture {name!r} has an unknown key {min(unknown)!r}")
    return entry | {"name": name, "corpus": MIXTURE, "stages": stages, "evaluations": exams}


def _trunk_stages(name: str, entry: dict[str, Any], earlier: dict[str, Any]) -> list[Any]:
    branch = TypeAdapter(Branch).validate_python(entry["branch"])
    stages: list[Any] = earlier.get(branch.of, {}).get("stages", [])
    if branch.after > len(stages) or not entry.get("stages"):
        raise ValueError(
            f"the mixture {name!r} needs `stages` of its own, and a mixture {branch.of!r} "
            f"above it that has a stage {branch.after}"
        )
    return stages[: branch.after]


def _check_mixture(mixture: Training, profile: Profile) -> None:
    recipes, exams = [stage.recipe for stage in mixture.stages], mixture.evaluations
    unknown = sorted(mixture.corpora - {*TITLES, *profile.recipes, GALLERY, MIXTURE})
    networks = {(recipe.backbone, recipe.revision, recipe.lora_rank) for recipe in recipes}
    needs = {
        "a name that no variant has": mixture.name not in profile.variants,
        "one or more `stages`, on one backbone and LoRA rank": len(networks) == 1,
        "`draws` in each stage": all(stage.draws for stage in mixture.stages),
        "exams on validation, test or test-402, with no `percent` or n-gram ban": all(
            exam.split in ("validation", "test", "test-402")
            and not (exam.percent != 100 or exam.no_repeat_ngram_size)
            for exam in exams
        ),
        "an output of numbers": all(recipe.output == "numbers" for recipe in recipes),
        f"known corpora, and not {', '.join(unknown)}": not unknown,
        "exams on stages that it has": all(exam.stage <= len(recipes) for exam in exams),
        "each exam once": len({exam.name for exam in exams}) == len(exams),
        "`units` in an exam that has `unit_length`, or is on Wikipedia": all(
            exam.units for exam in exams if exam.unit_length or exam.corpus in CATEGORIES
        ),
    }
    for need, met in needs.items():
        if not met:
            raise ValueError(f"the mixture {mixture.name!r} needs {need}")


def _changed(recipe: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """`recipe` with `changes`. A new backbone does not inherit the old one's revision."""
    dropped = "revision" if "backbone" in changes else None
    return {name: value for name, value in recipe.items() if name != dropped} | changes
