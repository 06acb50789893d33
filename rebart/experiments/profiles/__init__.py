"""Profiles: the TOML files beside this one, or a user's own.

`[recipe]` holds the settings of every run, and `[corpora]` names the corpora to train on, each with
the settings in which it differs. `[variants]` names further runs, each a change to one of those.
`[probes]` names untuned backbones to look into, and `[poster]` holds the poster's settings.
"""

import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, PositiveInt, TypeAdapter, with_config

from rebart.data.names import CATEGORIES, CORPORA, check_corpus
from rebart.errors import UserError, summarize
from rebart.models.settings import BaselineSettings, ProbeSettings, Recipe

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}


@dataclass(frozen=True)
class Variant:
    corpus: str
    test_sample: PositiveInt | None
    recipe: Recipe


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True, kw_only=True)
class Profile:
    name: str  # of its folder of records
    source: str  # what loads it again: a built-in name or a path
    recipes: dict[str, Recipe]
    variants: dict[str, Variant]
    probes: dict[str, ProbeSettings] = field(default_factory=dict)
    poster: BaselineSettings = field(default_factory=BaselineSettings)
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


def load_profile(name_or_path: str) -> Profile:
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
        fields = _fields(tomllib.loads(path.read_text(encoding="utf-8-sig")))
        origin = {"name": path.stem, "source": name_or_path if built_in else str(path)}
        return TypeAdapter(Profile).validate_python(fields | origin)
    except (ValueError, TypeError) as error:
        raise UserError(
            f"Profile {path} is not valid ({summarize(error)}): compare it with {BUILT_IN['cpu']}."
        ) from None


def _fields(table: dict[str, Any]) -> dict[str, Any]:
    shared, corpora = table.pop("recipe", {}), table.pop("corpora", None)
    if not (corpora and isinstance(corpora, dict)):
        raise ValueError("it needs a [corpora] table")
    recipes = {check_corpus(name): shared | own for name, own in corpora.items()}
    for corpus in (*table.get("curve_samples", {}), *table.get("extra_tests", {})):
        check_corpus(corpus)
    for name in table.get("probes", {}):
        _check_name(name)
    variants = dict(table.pop("variants", {}))
    variants = {name: _variant(name, dict(own), recipes) for name, own in variants.items()}
    return table | {"recipes": recipes, "variants": variants}


def _check_name(name: str) -> None:
    taken = f"(census|marker|poster)-({'|'.join([*CORPORA, *CATEGORIES])})|probe-.*|.*-seed.*"
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]*", name) or re.fullmatch(taken, name):
        raise ValueError(f"{name!r} needs a plain name of its own, like text-aan")


def _variant(name: str, own: dict[str, Any], recipes: dict[str, Any]) -> dict[str, Any]:
    _check_name(name)
    corpus, test_sample = own.pop("corpus", None), own.pop("test_sample", None)
    if corpus not in recipes:
        raise ValueError(f"the variant {name!r} needs a `corpus` that is in [corpora]")
    inherited = dict(recipes[corpus])
    if "backbone" in own:
        inherited.pop("revision", None)  # it was the other backbone's
    return {"corpus": corpus, "test_sample": test_sample, "recipe": inherited | own}
