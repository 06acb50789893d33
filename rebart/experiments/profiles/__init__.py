"""Profiles: the TOML files beside this one, or a user's own.

`[recipe]` holds the settings of every run, and `[corpora]` names the corpora to train on, each with
the settings in which it differs. `[variants]` names further runs, each a change to one of those.
`[probes]` names untuned backbones to look into, `[poster]` holds the poster's settings, and
`[mixtures]` names models that are trained on many corpora at once. `[predictions]` names files of
other systems' predictions, for the book to list beside the runs.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, TypeAdapter, with_config

from rebart.corpora.names import CATEGORIES, CORPORA, TITLES, check_corpus
from rebart.errors import UserError, summarize
from rebart.experiments.profiles.inheritance import BUILT_IN, Table, overridden, read_table
from rebart.experiments.profiles.mixtures import check_mixture, mixture_fields
from rebart.experiments.runs import NO_UNKNOWN_KEYS, BaselineSettings, ProbeSettings, Training
from rebart.method.recipe import Recipe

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
    has_poster: bool = False  # whether it asks for the poster's runs, by a `[poster]` table
    poster: BaselineSettings = field(default_factory=BaselineSettings)
    predictions: dict[str, OutsidePredictions] = field(default_factory=dict)
    extends: str | None = None  # a built-in profile, whose settings and records this one inherits
    changes: dict[str, Any] = field(default_factory=dict)  # to the file's recipes, for a sweep
    changed_runs: frozenset[str] = frozenset()  # the fine-tunings that `changes` made different
    description: str = ""
    toy: bool = False  # the built-in stories take the place of every corpus
    run_missing: bool = True
    queue: tuple[str, ...] = ()  # its plan, if that is only some runs; a book can do without any
    optional: tuple[str, ...] = ()  # runs that a book does without, until they have a record
    zero_shot: bool = False  # each corpus's run is also tested on the others of Table 6
    attention: bool = False  # the ROCStories run maps its cross-attention on one story
    validation_sample: PositiveInt | None = None
    zero_shot_sample: PositiveInt | None = None
    test_samples: dict[str, PositiveInt] = field(default_factory=dict)  # of main runs, by corpus
    curve_samples: dict[str, PositiveInt] = field(default_factory=dict)  # by corpus
    extra_tests: dict[str, list[str]] = field(default_factory=dict)  # more splits, by corpus
    tokens_per_second: PositiveInt = 480  # of training; only for the rough times of `rebart runs`
    seconds_per_step: NonNegativeFloat = 0  # likewise: the least that a training step takes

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


def _load(name_or_path: str, changes: Table) -> Profile:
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
        fields = _fields(read_table(path), changes)
        origin: Table = {"name": path.stem, "source": str(path)}
        if built_in:  # it takes settings from another, but never records
            origin |= {"source": name_or_path, "extends": None}
        profile = TypeAdapter(Profile).validate_python(fields | origin)
        for mixture in profile.mixtures.values():
            check_mixture(mixture, profile.variants, profile.recipes)
        outside = profile.predictions.items()
        if unknown := {entry.corpus for _, entry in outside} - {*CORPORA, *profile.recipes}:
            raise ValueError(f"[predictions] names the unknown corpus {min(unknown)!r}")
        located = {name: replace(p, file=path.parent / p.file.expanduser()) for name, p in outside}
        return replace(profile, predictions=located)
    except (ValueError, TypeError) as error:
        raise UserError(
            f"Profile {path} is not valid ({summarize(error)}): compare it with {BUILT_IN['cpu']}."
        ) from None


def _fields(table: Table, changes: Table) -> Table:
    """`Profile`'s fields, with every run's recipe spelt out in full."""
    shared, corpora = table.pop("recipe", {}), table.pop("corpora", None)
    if not (corpora and isinstance(corpora, dict)):
        raise ValueError("it needs a [corpora] table")
    if not shared and not any("backbone" in entry for entry in corpora.values()):
        shared = read_table(BUILT_IN["cpu"])["recipe"]
    recipes = {check_corpus(c): overridden(shared, entry, changes) for c, entry in corpora.items()}
    if articles := recipes.keys() & CATEGORIES.keys():
        raise ValueError(f"only a mixture can train on {min(articles)}")
    for by_corpus in ("test_samples", "curve_samples", "extra_tests"):
        for corpus in table.get(by_corpus, {}):
            check_corpus(corpus)
    for name in (*table.get("probes", {}), *table.get("predictions", {})):
        _check_name(name)
    variants = dict(table.pop("variants", {}))
    variants = {name: _variant(name, dict(entry), recipes) for name, entry in variants.items()}
    mixtures: Table = {}
    for name, entry in dict(table.get("mixtures", {})).items():
        _check_name(name)
        mixtures[name] = mixture_fields(name, dict(entry), shared, mixtures)
        mixtures[name]["toy"] = table.get("toy", False)
    return table | {
        "recipes": recipes,
        "variants": variants,
        "mixtures": mixtures,
        "has_poster": "poster" in table,
    }


def _check_name(name: str, own_corpora: Iterable[str] = ()) -> None:
    taken = f"(census|marker|poster)-({'|'.join([*TITLES, *own_corpora])})|probe-.*|.*-seed.*"
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]*", name) or re.fullmatch(taken, name):
        raise ValueError(f"{name!r} needs a plain name of its own, like text-aan")


def _variant(name: str, entry: Table, recipes: Table) -> Table:
    _check_name(name, recipes)
    corpus = entry.pop("corpus", None)
    testing = {key: entry.pop(key, None) for key in TESTING_KEYS}
    if corpus not in recipes:
        raise ValueError(f"the variant {name!r} needs a `corpus` that is in [corpora]")
    recipe = recipes[corpus]
    if source := entry.pop("recipe_from", None):
        if source not in BUILT_IN:
            raise ValueError(f"`recipe_from` must be one of {', '.join(BUILT_IN)}")
        other = read_table(BUILT_IN[source])
        recipe = other["recipe"] | other["corpora"].get(corpus, {})
    return testing | {"corpus": corpus, "recipe": overridden(recipe, entry)}
