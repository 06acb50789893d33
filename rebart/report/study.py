"""A notebook's view of the records that its parameters select."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, cached_property
from itertools import islice
from typing import Any, NamedTuple

from IPython.display import Markdown, display

from rebart.analysis.claims.verdicts import Finding, qualify
from rebart.analysis.estimates import in_common
from rebart.analysis.probes import Probed
from rebart.analysis.text_scoring import Matching
from rebart.corpora.names import CATEGORIES, CORPORA, title
from rebart.errors import UserError
from rebart.experiments.execution import require
from rebart.experiments.plan import marker_run, poster_run
from rebart.experiments.profiles import load_profile
from rebart.experiments.records import (
    ATTENTION_FILE,
    LAYOUTS_FILE,
    PROJECTION_FILE,
    STORIES_FILE,
    AttentionMap,
    BanExample,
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
from rebart.experiments.runs import BaselineFit, Evaluation, Training
from rebart.experiments.store import Line, Store
from rebart.published import POSTER_MODELS, published_documents_seen
from rebart.report.descriptions import STAND_INS, describe_stand_ins, used_our_copy
from rebart.report.findings import judge
from rebart.report.markup import code_span
from rebart.report.outside import read_outside
from rebart.report.parameters import Parameters
from rebart.report.prose import listed
from rebart.report.shown_runs import check_run_name, shown_runs
from rebart.runtime.options import RunOptions
from rebart.statistics import NoEvidence

RECIPE_NAMES = {"gpu": "paper's recipe", "cpu": "LoRA"}
TOY_NOTICE = (
    "**The numbers on this page mean nothing.** They come from tiny models and from a built-in "
    "corpus of model-written stories, which stands in for every corpus named below. "
    "They only show that the code runs."
)


def open_study(
    namespace: Mapping[str, Any], kind: type[Parameters] = Parameters, of_paper: bool = False
) -> "Study":
    """Begin a notebook with `study = open_study(globals())`.

    A chapter that is `of_paper` refuses a profile that trains on none of the paper's corpora.
    """
    warnings.filterwarnings("ignore", "IProgress not found")  # tqdm then draws plain bars
    study = Study(kind.read(namespace))
    if of_paper and not (study.profile.is_replication and study.corpora):
        raise UserError(
            "This chapter is about the paper's corpora: for yours, use own_corpus.ipynb."
        )
    if study.profile.toy:
        display(Markdown(TOY_NOTICE))
    return study


class BanTest(NamedTuple):
    """One model's predictions for the same documents, without and with a ban on bigrams."""

    study: "Study"
    record: TrainingRecord
    free: list[Prediction]
    banned: list[Prediction]
    example: BanExample | None


class Pair(NamedTuple):
    """Markers' and text's predictions for the same test documents, after the same training."""

    study: "Study"
    record: TrainingRecord  # of the markers' run
    markers: list[Prediction]
    text: list[Prediction]


class Study:
    """Runs are named as `rebart runs` lists them; the parameter `seed` selects among their seeds.

    A run that the profile lacks has no record and no predictions, and tables show it as "not run".
    Asking for its other files raises `NoEvidence`.

    The project's own book has two sets of runs: `gpu`'s at the paper's recipe, as far as they
    exist, and `cpu`'s with LoRA. Each is a study, and `by_recipe` has both.
    """

    def __init__(self, parameters: Parameters) -> None:
        self.parameters = parameters
        self.profile = profile = load_profile(parameters.profile, parameters.recipe)
        self.store = Store(profile, parameters.results_dir)
        self.options = RunOptions(parameters.data_dir, parameters.device)
        known = dict.fromkeys([*(CORPORA if profile.is_replication else ()), *profile.recipes])
        asked = dict.fromkeys(parameters.corpora or known)
        if unknown := asked.keys() - known:
            raise UserError(f"Unknown corpus {min(unknown)!r}: choose from {', '.join(known)}.")
        self.corpora = [corpus for corpus in asked if corpus in CORPORA]  # the paper's
        self.own_corpora = [corpus for corpus in asked if corpus not in CORPORA]
        shown = shown_runs(self.store, parameters.seed, parameters.run_missing)
        left_out = known.keys() - asked
        self.runs = {name: run for name, (run, _) in shown.items() if run.corpus not in left_out}
        self._stores = {name: store for name, (_, store) in shown.items()}
        self._records: dict[str, Record] = {}
        self._read_predictions = cache(self._read_predictions_anew)

    @property
    def is_committed(self) -> bool:
        """Whether it shows the records that come with the project, and all of them."""
        given = self.parameters
        chosen = given.results_dir or given.seed or given.recipe or given.corpora
        return self.profile.name == "cpu" and not chosen

    @cached_property
    def lora(self) -> "Study":
        """The study with every kind of run: `cpu`'s, if this profile only has a queue of some."""
        return self._committed("cpu") if self.profile.queue else self

    @cached_property
    def by_recipe(self) -> dict[str, "Study"]:
        """The studies shown, by row label, most faithful first. A rerun stands alone."""
        given = self.parameters
        is_rerun = given.results_dir or given.seed or given.recipe
        full = self._committed("gpu") if self.profile.name == "cpu" and not is_rerun else self
        if full is self.lora:
            return {"ours": self}
        return {f"ours ({study.recipe_name})": study for study in (full, self.lora)}

    @property
    def recipe_name(self) -> str:
        name = self.profile.name
        return f"{name}, changed" if self.profile.changes else RECIPE_NAMES.get(name, name)

    def versions(self, run: str) -> dict[str, "Study"]:
        """Those of `by_recipe` that have the run; if none has, the last, which shows "not run"."""
        having = {name: study for name, study in self.by_recipe.items() if run in study.runs}
        return having or dict([*self.by_recipe.items()][-1:])

    def most_faithful(self, run: str) -> "Study":
        return next(iter(self.versions(run).values()))

    @property
    def trained_corpora(self) -> list[str]:
        """Of the paper's corpora, those asked for, or else all that the profile trains on."""
        for corpus in self.parameters.corpora or ():
            marker_run(self.profile, corpus)  # refuses one that the profile does not train on
        return [corpus for corpus in self.corpora if corpus in self.profile.recipes]

    def record(self, run: str) -> Record | None:
        """The run's record. A missing one is made first, if `run_missing` allows."""
        if run not in self.runs:
            check_run_name(run, self.profile)
        elif run not in self._records:
            record = self._require(run)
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
            return self._read_predictions(run, evaluation)
        return []

    def evaluations(self, run: str, **settings: object) -> list[EvaluationReport]:
        """A training's evaluations that have these settings: by default, after its last stage."""
        record = self.record(run)
        return record.select(**settings) if isinstance(record, TrainingRecord) else []

    def tested(self) -> dict[str, list[Prediction]]:
        """The test predictions of each corpus's most faithful text-to-marker run, by its title."""
        runs = {corpus: f"marker-{corpus}" for corpus in self.trained_corpora}
        return {CORPORA[c]: self.most_faithful(run).predictions(run, c) for c, run in runs.items()}

    @property
    def tested_by(self) -> str:
        """For a caption: which recipe is behind each corpus of `tested`, if there are several."""
        corpora: dict[str, list[str]] = {}
        for corpus in self.trained_corpora:
            recipe = self.most_faithful(f"marker-{corpus}").recipe_name
            corpora.setdefault(recipe, []).append(CORPORA[corpus])
        parts = (f"{recipe} on {listed(names)}" for recipe, names in corpora.items())
        return f"The runs differ: {'; '.join(parts)}." if len(corpora) > 1 else ""

    def pairs(self, corpus: str) -> list[tuple[str, str]]:
        """The runs on a corpus whose names differ just in `marker` and `text`, as such pairs."""
        names = (name for name, run in self.runs.items() if run.corpus == corpus and "text" in name)
        twins = ((name.replace("text", "marker"), name) for name in names)
        return [(markers, text) for markers, text in twins if markers in self.runs]

    def longest_pair(self, corpus: str) -> tuple[str, str]:
        """Of those on the profile's backbone, the one with the most training."""
        main, recipes = self.profile.recipes.get(corpus), self.profile.fine_tuning_recipes
        longer = {
            pair: recipe.documents
            for pair in self.pairs(corpus)
            if main and main.documents and (recipe := recipes.get(pair[0]))
            if recipe.backbone == main.backbone and (recipe.documents or 0) > main.documents
        }
        usual = f"marker-{corpus}", f"text-{corpus}"
        return max(longer, key=lambda pair: longer[pair] or 0, default=usual)

    def pair(self, markers: str, text: str) -> Pair | None:
        record = self.record(markers)
        if not (isinstance(record, TrainingRecord) and text in self.runs):
            return None
        both = in_common(*(self.predictions(run, record.corpus) for run in (markers, text)))
        return Pair(self, record, both[0], both[1]) if both[0] else None

    def deciding_pairs(self) -> dict[str, Pair]:
        """By corpus, the pair that the verdicts rest on: the most faithful, and the longest."""
        pairs = {}
        for corpus in self.trained_corpora:
            found = (study.pair(*study.longest_pair(corpus)) for study in self.by_recipe.values())
            if pair := next(filter(None, found), None):
                pairs[corpus] = pair
        return pairs

    def validations(self, run: str) -> dict[int, list[Prediction]]:
        """A run's validation predictions, by the percentage of its training that was done."""
        evaluations = (report.settings for report in self.evaluations(run, split="validation"))
        in_order = sorted(evaluations, key=lambda each: each.percent)  # a resumed run's are not
        return {each.percent: self.predictions(run, each.name) for each in in_order}

    def outside_predictions(self, name: str) -> list[Prediction]:
        """Another system's, from the file that the profile's `[predictions]` names."""
        entry = self.profile.predictions[name]
        evaluation = Evaluation(entry.corpus, entry.split).name
        return read_outside(entry, self.predictions(f"marker-{entry.corpus}", evaluation))

    def ban_tests(self, corpus: str) -> list[BanTest]:
        """The runs that were tested with the ban too, the main backbone's longest first."""
        tests = []
        for name, run in self.runs.items():
            evaluations = run.evaluations if isinstance(run, Training) else ()
            for banned in evaluations:
                if (banned.corpus, banned.no_repeat_ngram_size) == (corpus, 2):
                    record = self.record(name)
                    assert isinstance(record, TrainingRecord)
                    both = in_common(*(self.predictions(name, e) for e in (corpus, banned.name)))
                    example = record.evaluations[banned.name].example
                    tests.append(BanTest(self, record, both[0], both[1], example))
        main = self.profile.recipes.get(corpus)
        tests.sort(key=lambda test: -test.record.training.documents)
        return sorted(tests, key=lambda t: not main or t.record.recipe.backbone != main.backbone)

    def best_ban_tests(self) -> dict[str, BanTest]:
        """By corpus, the first of `ban_tests` in the most faithful study that has one."""
        studies = self.by_recipe.values()
        tests = {c: [t for study in studies for t in study.ban_tests(c)] for c in self.corpora}
        return {corpus: found[0] for corpus, found in tests.items() if found}

    def attention(self) -> AttentionMap:
        return self._lines("marker-rocstories", ATTENTION_FILE, AttentionMap)[0]

    def probe(self, name: str) -> Probed:
        stories = self._lines(f"probe-{name}", STORIES_FILE, ProbedStory)
        return Probed(stories, self._lines(f"probe-{name}", LAYOUTS_FILE, UmapLayout))

    def projection(self, run: str, category: str | None = None) -> list[Point]:
        """The projected fragments of a poster's run, or a mixture's for one category."""
        return self._lines(run, projection_file(category) if category else PROJECTION_FILE, Point)

    def findings(self, chapter: str) -> list[Finding]:
        """The verdicts on the claims whose evidence is in `chapter`, one of `CLAIM_CHAPTERS`."""
        return list(map(qualify, self.unqualified_findings(chapter)))

    def unqualified_findings(self, chapter: str, matching: Matching = "loose") -> list[Finding]:
        return judge(self, chapter, matching)

    def premise(self, holds: object) -> None:
        """Within a `paragraph`: what its words take for granted.

        If that fails, the committed book does not build, and any other does without the paragraph.
        """
        if not holds:
            raise AssertionError("A premise fails.") if self.is_committed else NoEvidence

    def is_stand_in(self, corpus: str) -> bool:
        """Whether its runs had other documents than the paper or the poster under that name."""
        return corpus in STAND_INS and used_our_copy(self._main_records(corpus), corpus)

    def budget(self, corpus: str, run: str | None = None) -> float:
        """The documents that a run, or the main one, trained on, as a fraction of the paper's."""
        record = self.record(run or f"marker-{corpus}")
        if not isinstance(record, TrainingRecord):
            raise NoEvidence(run)
        return record.training.documents / published_documents_seen(corpus)

    def poster_tests(self) -> dict[tuple[str, str], list[Prediction]]:
        """The test predictions of the poster's models, by category and model."""
        return {
            (category, model): self.predictions(f"poster-{category}", f"{model}.test")
            for category in CATEGORIES
            for model in (*POSTER_MODELS, "centroids-unit")
        }

    def own_label(self, corpus: str) -> str:
        """A corpus's title, marked if its scores cannot be compared with the published ones."""
        return f"{title(corpus)} (stand-in)" if self.is_stand_in(corpus) else title(corpus)

    def label(self, corpus: str) -> str:
        """The same, for a row or a column that has the runs of every recipe."""
        studies = self.versions(f"marker-{corpus}").values()
        first, *others = {study.own_label(corpus) for study in studies}
        return f"{title(corpus)} ({self.lora.recipe_name}: stand-in)" if others else first

    def stand_ins(self) -> str:
        """A sentence on the backbones and corpora of the main runs that are not the paper's."""
        studies = self.by_recipe.values()
        records = [r for study in studies for c in self.corpora for r in study._main_records(c)]
        return describe_stand_ins(records, self.corpora)

    @property
    def caveat(self) -> str:
        """For a caption: a link to that sentence, if there is one."""
        return "[Our setup is not the paper's](provenance.html#stand-ins)." * bool(self.stand_ins())

    def _committed(self, profile: str) -> "Study":
        corpora = self.corpora if self.parameters.corpora else None
        reset = {"results_dir": None, "seed": 0, "recipe": None, "run_missing": False}
        return Study(
            self.parameters.model_copy(update=reset | {"profile": profile, "corpora": corpora})
        )

    def _main_records(self, corpus: str) -> list[Record]:
        """The records that tell which copy of a corpus is in use, whether read so far or not."""
        names = (f"{kind}-{corpus}" for kind in ("marker", "census", "poster"))
        found = (self._stores[n].read(self.runs[n].name) for n in names if n in self.runs)
        return list(islice(filter(None, found), 1))

    def _read_predictions_anew(self, run: str, evaluation: str) -> list[Prediction]:
        return self._stores[run].predictions(self._records[run].name, evaluation)

    def _require(self, name: str) -> Record:
        run, parameters, run_missing = self.runs[name], self.parameters, self.parameters.run_missing
        if isinstance(run, BaselineFit):
            changed = poster_run(
                self.profile, run.corpus, parameters.seed, **parameters.poster_changes
            )
            if changed != run:  # it has no committed record, and only takes minutes
                run, run_missing = changed, run_missing is not False
        elif name in self.profile.changed_runs:  # asking for another recipe is asking to train
            run_missing = run_missing is not False
        if isinstance(run, Training) and parameters.corpora:
            # Zero-shot tests on corpora that were not asked for are shown if the record has them.
            asked = {*run.trained_corpora, *parameters.corpora}
            run = replace(run, evaluations=tuple(e for e in run.evaluations if e.corpus in asked))
        return require(run, self._stores[name], self.options, run_missing)

    def _lines(self, run: str, file: str, kind: type[Line]) -> list[Line]:
        record = self.record(run)
        if not (record and file in record.checksums):
            raise NoEvidence(run, file)
        return self._stores[run].lines(record.name, file, kind)

    def _warn_of_other_versions(self, record: Record) -> None:
        for (corpus, split), version in record.split_fingerprints.items():
            for other in self._records.values():
                if other.split_fingerprints.get((corpus, split), version) != version:
                    warning = f"`{other.name}` and `{record.name}` used different versions of"
                    display(Markdown(f"**Warning:** {warning} {code_span(f'{corpus}/{split}')}."))
                    break
