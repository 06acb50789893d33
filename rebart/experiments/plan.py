"""The runs that a profile asks for, and their names."""

import re
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter

from rebart.corpora.built_in import MAPPED_STORY
from rebart.corpora.names import CATEGORIES, CORPORA
from rebart.errors import UserError
from rebart.experiments.profiles import Profile, Variant
from rebart.experiments.runs import (
    BaselineFit,
    CorpusStats,
    Evaluation,
    Probe,
    Run,
    Stage,
    Training,
)
from rebart.files import digest
from rebart.method.recipe import Recipe

ZERO_SHOT_CORPORA = tuple(corpus for corpus in CORPORA if corpus != "arxiv")  # as in Table 6
CURVE_PERCENTS = (10, 20, 40, 60, 80)


def corpus_stats_run(profile: Profile, corpus: str) -> CorpusStats:
    return CorpusStats(f"census-{corpus}", corpus, profile.toy)


def poster_run(profile: Profile, corpus: str, seed: int = 0, **changes: Any) -> BaselineFit:
    """With `changes` to its settings, the run gets a name, and so a record, of its own."""
    settings, name = replace(profile.poster, **changes), f"poster-{corpus}"
    if settings != profile.poster:
        name += f"-{digest(vars(settings))[:8]}"
    if seed:
        name, settings = f"{name}-seed{seed}", replace(settings, seed=settings.seed + seed)
    return BaselineFit(name, corpus, profile.toy, settings)


def probe_run(profile: Profile, name: str) -> Probe:
    return Probe(f"probe-{name}", "rocstories", profile.toy, profile.probes[name])


def marker_run(profile: Profile, corpus: str, seed: int = 0) -> Training:
    """The main run on a corpus: text-to-marker RE-BART."""
    if corpus not in profile.recipes:
        raise UserError(
            f"Profile {profile.name} does not train on {corpus!r}: choose from "
            f"{', '.join(profile.recipes)}, or add it to [corpora] in a copy of the profile."
        )
    main = Variant(corpus, profile.test_samples.get(corpus), profile.recipes[corpus])
    run = _fine_tuning(profile, f"marker-{corpus}", main, seed)
    if profile.attention and corpus == "rocstories":
        run = replace(run, attention_story=MAPPED_STORY)
    if not (profile.zero_shot and corpus in ZERO_SHOT_CORPORA):
        return run
    others = (other for other in ZERO_SHOT_CORPORA if other != corpus)
    tests = (Evaluation(other, "test", profile.zero_shot_sample) for other in others)
    return replace(run, evaluations=(*run.evaluations, *tests))


def _fine_tuning(profile: Profile, name: str, variant: Variant, seed: int) -> Training:
    corpus, recipe = variant.corpus, variant.recipe
    splits = () if variant.test_sample == 0 else ("test", *profile.extra_tests.get(corpus, ()))
    tests = [Evaluation(corpus, split, variant.test_sample) for split in splits]
    if tests and (size := variant.no_repeat_ngram_size):
        documents = variant.no_repeat_sample or variant.test_sample
        tests.append(Evaluation(corpus, "test", documents, no_repeat_ngram_size=size))
    usual = profile.curve_samples.get(corpus) if splits and recipe.output == "numbers" else None
    sample = variant.curve_sample or usual
    percents = sorted(set(variant.curve_percents or CURVE_PERCENTS))
    curve = [Evaluation(corpus, "validation", sample, at) for at in percents if sample]
    validation_sample = variant.validation_sample or profile.validation_sample
    evaluations = (*curve, Evaluation(corpus, "validation", validation_sample), *tests)
    if name in profile.changed_runs:
        name += f"-{digest(TypeAdapter(Recipe).dump_python(recipe, exclude_defaults=True))[:8]}"
    if seed:
        name, recipe = f"{name}-seed{seed}", replace(recipe, seed=recipe.seed + seed)
    return Training(name, corpus, profile.toy, (Stage(recipe=recipe),), evaluations)


def fine_tunings(profile: Profile, seed: int = 0) -> dict[str, Training]:
    """The profile's fine-tunings under `seed`, by their names without a seed."""
    markers = {f"marker-{corpus}": marker_run(profile, corpus, seed) for corpus in profile.recipes}
    variants = profile.variants.items()
    return markers | {name: _fine_tuning(profile, name, each, seed) for name, each in variants}


def named_runs(profile: Profile, seed: int = 0) -> dict[str, Run]:
    """Every run, by the name that it has under seed 0 and the profile's own recipes.

    A replication counts all seven corpora, and fits the poster's models. A profile of a user's
    corpora alone does neither.
    """
    papers, posters = (CORPORA, (*CATEGORIES, *CORPORA)) if profile.is_replication else ((), ())
    return {
        **{f"census-{c}": corpus_stats_run(profile, c) for c in (*papers, *profile.recipes)},
        **fine_tunings(profile, seed),
        **{f"probe-{name}": probe_run(profile, name) for name in profile.probes},
        **{f"poster-{corpus}": poster_run(profile, corpus, seed) for corpus in posters},
        **profile.mixtures,
    }


def plan(profile: Profile) -> list[Run]:
    """What `rebart run --all` does, in its order."""
    runs = [find_run(profile, name) for name in profile.queue] or named_runs(profile).values()
    return [run for run in runs if profile.has_poster or not isinstance(run, BaselineFit)]


def find_run(profile: Profile, name: str) -> Run:
    """A run of the plan. The name of one that trains may end in `-seed1`, `-seed2` and so on."""
    suffix = re.search(r"-seed(\d{1,9})$", name)
    ending = suffix[0] if suffix else ""
    for plain, run in named_runs(profile, int(suffix[1]) if suffix else 0).items():
        if name in (run.name, plain + ending) and run.name.endswith(ending):
            return run
    raise UserError(
        f"Profile {profile.name} has no run {name!r}: "
        f"`rebart runs --profile {profile.source}` lists them."
    )
