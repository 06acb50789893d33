"""The comparisons behind the main claim: markers against text, and text with and without a ban."""

from typing import TYPE_CHECKING, NamedTuple

from rebart.analysis.estimates import in_common
from rebart.experiments.records import Prediction, TrainingRecord
from rebart.experiments.runs import Evaluation

if TYPE_CHECKING:
    from rebart.report.study import Study


class Pair(NamedTuple):
    """Markers' and text's predictions for the same test documents, after the same training."""

    study: "Study"
    record: TrainingRecord  # of the markers' run
    markers: list[Prediction]
    text: list[Prediction]


class BanTest(NamedTuple):
    """One model's predictions for the same documents, without and with a ban on bigrams."""

    study: "Study"
    record: TrainingRecord
    free: list[Prediction]
    banned: list[Prediction]


def pair_names(study: "Study", corpus: str) -> list[tuple[str, str]]:
    """The runs on a corpus whose names differ just in `marker` and `text`."""
    names = (name for name, run in study.runs.items() if run.corpus == corpus and "text" in name)
    twins = ((name.replace("text", "marker"), name) for name in names)
    return [(markers, text) for markers, text in twins if markers in study.runs]


def longest_pair(study: "Study", corpus: str) -> tuple[str, str]:
    """Of those on the profile's backbone, the one with the most training."""
    main, recipes = study.profile.recipes.get(corpus), study.profile.fine_tuning_recipes
    longer = {
        names: recipe.documents or 0
        for names in pair_names(study, corpus)
        if main and main.documents and (recipe := recipes.get(names[0]))
        if recipe.backbone == main.backbone and (recipe.documents or 0) > main.documents
    }
    return max(longer, key=longer.__getitem__, default=(f"marker-{corpus}", f"text-{corpus}"))


def pair(study: "Study", markers: str, text: str) -> Pair | None:
    record = study.record(markers)
    if not (isinstance(record, TrainingRecord) and text in study.runs):
        return None
    both = in_common(*(study.predictions(run, record.corpus) for run in (markers, text)))
    return Pair(study, record, *both) if both[0] else None


def deciding_pairs(study: "Study") -> dict[str, Pair]:
    """By corpus, the pair that the verdicts rest on: the most faithful, and the longest."""
    pairs = {}
    for corpus in study.trained_corpora:
        found = (pair(each, *longest_pair(each, corpus)) for each in study.by_recipe.values())
        if first := next(filter(None, found), None):
            pairs[corpus] = first
    return pairs


def ban_tests(study: "Study", corpus: str) -> list[BanTest]:
    """The runs that were tested with the ban too, the main backbone's longest first."""
    tests, banned = [], Evaluation(corpus, no_repeat_ngram_size=2).name
    for name, run in study.runs.items():
        if f"evaluation {banned}" in run.parts:
            record = study.record(name)
            assert isinstance(record, TrainingRecord)
            both = in_common(study.predictions(name, corpus), study.predictions(name, banned))
            tests.append(BanTest(study, record, *both))
    main = study.profile.recipes.get(corpus)
    tests.sort(key=lambda test: -test.record.training.documents)
    return sorted(tests, key=lambda t: not main or t.record.recipe.backbone != main.backbone)


def best_ban_tests(study: "Study") -> dict[str, BanTest]:
    """By corpus, the first of `ban_tests` in the most faithful study that has one."""
    studies = study.by_recipe.values()
    tests = {c: [t for each in studies for t in ban_tests(each, c)] for c in study.corpora}
    return {corpus: found[0] for corpus, found in tests.items() if found}
