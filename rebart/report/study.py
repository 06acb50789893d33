"""A notebook's view of the records that its parameters select."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, cached_property
from itertools import islice
from typing import Any

from IPython.display import Markdown, display

from rebart.analysis.claims.verdicts import qualify
from rebart.analysis.probes import Probed
from rebart.corpora.names import CORPORA, title
from rebart.errors import UserError
from rebart.experiments.execution import require
from rebart.experiments.plan import marker_run, poster_run
from rebart.experiments.profiles import load_profile
from rebart.experiments.records import (
    ATTENTION_FILE,
    HEADERS_FILE,
    LAYOUTS_FILE,
    PROJECTION_FILE,
    STORIES_FILE,
    AttentionMap,
    EvaluationReport,
    Headers,
    Point,
    Prediction,
    ProbedStory,
    Record,
    TrainingRecord,
    UmapLayout,
    predictions_file,
    projection_file,
)
from rebart.experiments.runs import BaselineFit, Training
from rebart.experiments.store import Line, Store
from rebart.published import published_documents_seen
from rebart.report.descriptions import STAND_INS, describe_stand_ins, used_our_copy
from rebart.report.findings import Findings, judge
from rebart.report.markup import code_span
from rebart.report.numbers import listed
from rebart.report.parameters import Parameters
from rebart.report.shown_runs import check_run_name, shown_runs
from rebart.report.texts import paragraph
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
    paragraph.is_strict = study.is_committed
    if study.profile.toy:
        display(Markdown(TOY_NOTICE))
    return study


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
        `("released", corpus="aan", split="validation", decoding="best")`. A zero-shot test on
        another copy of its corpus compares with nothing, so it counts as not run.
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

    def validations(self, run: str) -> dict[int, list[Prediction]]:
        """A run's validation predictions, by the percentage of its training that was done."""
        evaluations = (report.settings for report in self.evaluations(run, split="validation"))
        in_order = sorted(evaluations, key=lambda each: each.percent)  # a resumed run's are not
        return {each.percent: self.predictions(run, each.name) for each in in_order}

    def attention(self) -> AttentionMap:
        return self._lines("marker-rocstories", ATTENTION_FILE, AttentionMap)[0]

    def probe(self, name: str) -> Probed:
        stories = self._lines(f"probe-{name}", STORIES_FILE, ProbedStory)
        return Probed(stories, self._lines(f"probe-{name}", LAYOUTS_FILE, UmapLayout))

    def headers(self) -> list[Headers]:
        """NSF's test documents that have a header."""
        return self._lines("census-nsf", HEADERS_FILE, Headers)

    def projection(self, run: str, category: str | None = None) -> list[Point]:
        """The projected fragments of a poster's run, or a mixture's for one category."""
        return self._lines(run, projection_file(category) if category else PROJECTION_FILE, Point)

    def findings(self, chapter: str) -> Findings:
        """The verdicts on the claims whose evidence is in `chapter`, one of `CLAIM_CHAPTERS`."""
        return {name: qualify(finding) for name, finding in judge(self, chapter).items()}

    def is_stand_in(self, corpus: str) -> bool:
        """Whether its runs had other documents than the paper or the poster under that name."""
        return corpus in STAND_INS and used_our_copy(self._main_records(corpus), corpus)

    def budget(self, corpus: str, run: str | None = None) -> float:
        """The documents that a run, or the main one, trained on, as a fraction of the paper's."""
        record = self.record(run or f"marker-{corpus}")
        if not isinstance(record, TrainingRecord):
            raise NoEvidence(run)
        return record.training.documents / published_documents_seen(corpus)

    def used_other_copy(self, run: str, corpus: str) -> bool:
        """Whether a run was tested on another copy of a corpus than that corpus's own runs."""
        records = filter(None, [self.record(run), *self._main_records(corpus)])
        return len({each.split_fingerprints.get((corpus, "test")) for each in records} - {None}) > 1

    def label(self, corpus: str, run: str | None = None) -> str:
        """A corpus's title, marked if its scores, or a run's on it, are not comparable."""
        if run and self.used_other_copy(run, corpus):
            return f"{title(corpus)} (another copy)"
        return f"{title(corpus)} (stand-in)" if self.is_stand_in(corpus) else title(corpus)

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
        shown = (name for name in names if name in self.runs)
        found = (self._records.get(n) or self._stores[n].read(self.runs[n].name) for n in shown)
        return list(islice(filter(None, found), 1))

    def _read_predictions_anew(self, run: str, evaluation: str) -> list[Prediction]:
        record = self._records[run]
        if isinstance(record, TrainingRecord):
            test = record.evaluations[evaluation].settings
            if record.run.is_zero_shot(test) and self.used_other_copy(run, test.corpus):
                return []
        return self._stores[run].predictions(record.name, evaluation)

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
        """Among the runs on one corpus. For the other runs' tests, see `used_other_copy`."""
        alike = [other for other in self._records.values() if other.corpus == record.corpus]
        for (corpus, split), version in record.split_fingerprints.items():
            for other in alike if corpus == record.corpus else ():
                if other.split_fingerprints.get((corpus, split), version) != version:
                    warning = f"`{other.name}` and `{record.name}` used different versions of"
                    display(Markdown(f"**Warning:** {warning} {code_span(f'{corpus}/{split}')}."))
                    break
