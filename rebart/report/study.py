"""A notebook's view of the records that its parameters select."""

import warnings
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from IPython.display import Markdown, display

from rebart.analysis.claims import poster, systems, transfer, trends
from rebart.analysis.claims.verdicts import Finding
from rebart.analysis.probes import Probed
from rebart.analysis.published import POSTER_MODELS
from rebart.analysis.statistics import NoEvidence
from rebart.data.names import CATEGORIES, CORPORA
from rebart.experiments.execution import Machine, require
from rebart.experiments.plan import marker_run, plan, poster_run
from rebart.experiments.profiles import load_profile
from rebart.experiments.records import (
    ATTENTION_FILE,
    LAYOUTS_FILE,
    PROJECTION_FILE,
    STORIES_FILE,
    AttentionMap,
    EvaluationReport,
    Point,
    Prediction,
    ProbedStory,
    Record,
    TrainingRecord,
    UmapLayout,
    predictions_file,
    projection_file,
)
from rebart.experiments.runs import BaselineFit, Run
from rebart.experiments.store import Line, Store
from rebart.report.descriptions import describe_stand_ins
from rebart.report.parameters import Parameters

TOY_NOTICE = (
    "**The numbers on this page mean nothing.** They come from tiny models and from a built-in "
    "corpus of model-written stories, which stands in for every corpus named below. "
    "They only show that the code runs."
)


def open_study(namespace: Mapping[str, Any], kind: type[Parameters] = Parameters) -> "Study":
    """Begin a notebook with `study = open_study(globals())`."""
    warnings.filterwarnings("ignore", "IProgress not found")  # tqdm then draws plain bars
    study = Study(kind.read(namespace))
    if study.profile.toy:
        display(Markdown(TOY_NOTICE))
    return study


class Study:
    """Runs are named as `rebart runs` lists them; the parameter `seed` selects among their seeds.

    A run that the profile lacks has no record and no predictions, and tables show it as "not run".
    Asking for its other files raises `NoEvidence`.
    """

    def __init__(self, parameters: Parameters) -> None:
        self.parameters = parameters
        self.profile = profile = load_profile(parameters.profile)
        self.store = Store(profile, parameters.results_dir)
        self.machine = Machine(parameters.data_dir, parameters.device)
        self.corpora = list(dict.fromkeys(parameters.corpora or CORPORA))
        names = (run.name for run in plan(profile))
        planned = zip(names, plan(profile, parameters.seed), strict=True)
        left_out = set(CORPORA) - set(self.corpora)
        self.runs = {name: run for name, run in planned if run.corpus not in left_out}
        self._records: dict[str, Record] = {}
        self._read_predictions = cache(self.store.predictions)

    @property
    def trained_corpora(self) -> list[str]:
        """The corpora asked for, or else all that the profile trains on."""
        for corpus in self.parameters.corpora or ():
            marker_run(self.profile, corpus)  # refuses one that the profile does not train on
        return self.corpora if self.parameters.corpora else list(self.profile.recipes)

    def record(self, run: str) -> Record | None:
        """The run's record. A missing one is made first, if `run_missing` allows."""
        if run in self.runs and run not in self._records:
            record = self._require(self.runs[run])
            self._warn_of_other_versions(record)
            self._records[run] = record
        return self._records.get(run)

    def predictions(self, run: str, evaluation: str = "", **settings: object) -> list[Prediction]:
        """The predictions of the evaluation of that name, or of all that have these `settings`.

        Examples: `("marker-aan", "sind")`, `("poster-aan", "naive-bayes.test")`, and
        `("released", corpus="aan", split="validation", decoding="best")`.
        """
        if bool(evaluation) == bool(settings):
            raise TypeError("Give either an evaluation's name or its settings.")
        if settings:
            names = (report.settings.name for report in self.evaluations(run, **settings))
            return [prediction for name in names for prediction in self.predictions(run, name)]
        record = self.record(run)
        if record and predictions_file(evaluation) in record.checksums:
            return self._read_predictions(record.name, evaluation)
        return []

    def evaluations(self, run: str, **settings: object) -> list[EvaluationReport]:
        """A training's evaluations that have these settings: by default, after its last stage."""
        record = self.record(run)
        return record.select(**settings) if isinstance(record, TrainingRecord) else []

    def tested(self) -> dict[str, list[Prediction]]:
        """Each text-to-marker run's predictions for its own test split, by the corpus's title."""
        return {CORPORA[c]: self.predictions(f"marker-{c}", c) for c in self.trained_corpora}

    def validations(self, run: str) -> dict[int, list[Prediction]]:
        """A run's validation predictions, by the percentage of its training that was done."""
        evaluations = (report.settings for report in self.evaluations(run, split="validation"))
        return {each.percent: self.predictions(run, each.name) for each in evaluations}

    def attention(self) -> AttentionMap:
        return self._lines("marker-rocstories", ATTENTION_FILE, AttentionMap)[0]

    def probe(self, name: str) -> Probed:
        stories = self._lines(f"probe-{name}", STORIES_FILE, ProbedStory)
        return Probed(stories, self._lines(f"probe-{name}", LAYOUTS_FILE, UmapLayout))

    def projection(self, run: str, category: str | None = None) -> list[Point]:
        """The projected fragments of a poster's run, or a mixture's for one category."""
        return self._lines(run, projection_file(category) if category else PROJECTION_FILE, Point)

    def findings(self) -> dict[str, list[Finding]]:
        """Every verdict of the book, by the chapter that holds its evidence."""
        find = self.predictions
        tested = {
            (category, model): find(f"poster-{category}", f"{model}.test")
            for category in CATEGORIES
            for model in POSTER_MODELS
        }
        points = {category: self.projection(f"poster-{category}") for category in CATEGORIES}
        return {
            "main_results": systems.main_results(find),
            "bart_vs_t5": systems.bart_vs_t5(find, self.probe),
            "ablations": systems.ablations(find),
            "zero_shot": transfer.zero_shot(find),
            "shuffling": trends.shuffling(find),
            "length": trends.length(find),
            "position": trends.position(find),
            "errors": [trends.errors_are_near(find)],
            "attention": [trends.attention_stays_near_markers(self.attention)],
            "poster": poster.findings(tested, points),
        }

    def stand_ins(self, runs: Iterable[str] | None = None, corpora: Iterable[str] = ()) -> str:
        """A note naming the backbones and corpora of `runs` (by default, the main runs) that
        differ from the paper's."""
        if runs is None:
            runs, corpora = [f"marker-{c}" for c in self.trained_corpora], self.trained_corpora
        return describe_stand_ins(list(filter(None, map(self.record, runs))), corpora)

    def _require(self, run: Run) -> Record:
        parameters, run_missing = self.parameters, self.parameters.run_missing
        if isinstance(run, BaselineFit):
            changed = poster_run(
                self.profile, run.corpus, parameters.seed, **parameters.poster_changes
            )
            if changed != run:  # it has no committed record, and only takes minutes
                run, run_missing = changed, run_missing is not False
        return require(run, self.store, self.machine, run_missing)

    def _lines(self, run: str, file: str, kind: type[Line]) -> list[Line]:
        record = self.record(run)
        if not (record and file in record.checksums):
            raise NoEvidence(run, file)
        return self.store.lines(record.name, file, kind)

    def _warn_of_other_versions(self, record: Record) -> None:
        for (corpus, split), version in record.split_fingerprints.items():
            for other in self._records.values():
                if other.split_fingerprints.get((corpus, split), version) != version:
                    warning = f"`{other.name}` and `{record.name}` used different versions of"
                    display(Markdown(f"**Warning:** {warning} `{corpus}/{split}`."))
                    break
