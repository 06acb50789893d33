"""A notebook's view of the records that its parameters select."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from IPython.display import Markdown, display

from rebart.analysis.claims import poster, systems, transfer, trends
from rebart.analysis.claims.verdicts import Finding, qualify
from rebart.analysis.probes import Probed
from rebart.analysis.published import POSTER_MODELS, published_documents_seen
from rebart.analysis.statistics import NoEvidence, in_common
from rebart.data.names import CATEGORIES, CORPORA, title
from rebart.data.prediction_files import by_id, read_predictions
from rebart.errors import UserError
from rebart.experiments.execution import Machine, require
from rebart.experiments.plan import marker_run, named_runs, poster_run
from rebart.experiments.profiles import load_profile
from rebart.experiments.records import (
    ATTENTION_FILE,
    LAYOUTS_FILE,
    PROJECTION_FILE,
    STORIES_FILE,
    AttentionMap,
    BanExample,
    EvaluationReport,
    FineTuningRecord,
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
from rebart.report.descriptions import STAND_IN_CORPORA, describe_stand_ins, used_our_copy
from rebart.report.parameters import Parameters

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

    run: str
    free: list[Prediction]
    banned: list[Prediction]
    example: BanExample | None


class Study:
    """Runs are named as `rebart runs` lists them; the parameter `seed` selects among their seeds.

    A run that the profile lacks has no record and no predictions, and tables show it as "not run".
    Asking for its other files raises `NoEvidence`.
    """

    def __init__(self, parameters: Parameters) -> None:
        self.parameters = parameters
        self.profile = profile = load_profile(parameters.profile, parameters.recipe)
        self.store = Store(profile, parameters.results_dir)
        self.machine = Machine(parameters.data_dir, parameters.device)
        known = dict.fromkeys([*(CORPORA if profile.is_replication else ()), *profile.recipes])
        asked = dict.fromkeys(parameters.corpora or known)
        if unknown := asked.keys() - known:
            raise UserError(f"Unknown corpus {min(unknown)!r}: choose from {', '.join(known)}.")
        self.corpora = [corpus for corpus in asked if corpus in CORPORA]  # the paper's
        self.own_corpora = [corpus for corpus in asked if corpus not in CORPORA]
        runs, left_out = named_runs(profile, parameters.seed), known.keys() - asked
        self.runs = {name: run for name, run in runs.items() if run.corpus not in left_out}
        self._records: dict[str, Record] = {}
        self._read_predictions = cache(self.store.predictions)

    @property
    def trained_corpora(self) -> list[str]:
        """Of the paper's corpora, those asked for, or else all that the profile trains on."""
        for corpus in self.parameters.corpora or ():
            marker_run(self.profile, corpus)  # refuses one that the profile does not train on
        return [corpus for corpus in self.corpora if corpus in self.profile.recipes]

    def record(self, run: str) -> Record | None:
        """The run's record. A missing one is made first, if `run_missing` allows."""
        if run in self.runs and run not in self._records:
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
        in_order = sorted(evaluations, key=lambda each: each.percent)  # a resumed run's are not
        return {each.percent: self.predictions(run, each.name) for each in in_order}

    def outside_predictions(self, name: str) -> list[Prediction]:
        """Another system's, from the file that the profile's `[predictions]` names."""
        entry = self.profile.predictions[name]
        rows = by_id(read_predictions(entry.file, entry.field))
        evaluation = Evaluation(entry.corpus, entry.split).name
        ours = {p.id: p.gold for p in self.predictions(f"marker-{entry.corpus}", evaluation)}
        if ours and not ours.keys() & rows.keys():
            raise UserError(
                f"{entry.file} has none of the ids of {entry.corpus}'s {entry.split} split: check "
                "its `corpus` and `split`, and keep the ids that `rebart shuffle` gives."
            )
        for key, row in rows.items():
            if ours.get(key, row.gold) != row.gold:
                raise UserError(
                    f"{row.place} has another shuffle than the book's: give the system the output "
                    f"of `rebart shuffle {entry.corpus} --split {entry.split}`."
                )
        return [Prediction(id=key, gold=r.gold, predicted=r.predicted) for key, r in rows.items()]

    def ban_tests(self) -> dict[str, BanTest]:
        """By corpus, the first run that was tested both without and with the ban on bigrams."""
        tests: dict[str, BanTest] = {}
        for name, variant in self.profile.variants.items():
            if variant.no_repeat_ngram_size == 2 and variant.corpus not in tests:
                for report in self.evaluations(name, split="test", no_repeat_ngram_size=2):
                    both = (
                        self.predictions(name, e) for e in (variant.corpus, report.settings.name)
                    )
                    free, banned = in_common(*both)
                    tests[variant.corpus] = BanTest(name, free, banned, report.example)
        return {corpus: tests[corpus] for corpus in self.corpora if corpus in tests}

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
        findings = CLAIM_CHAPTERS[chapter](self)
        return [qualify(finding, self.is_stand_in, self.budget) for finding in findings]

    def is_stand_in(self, corpus: str) -> bool:
        """Whether the records read so far had other documents than the paper under that name."""
        return corpus in STAND_IN_CORPORA and used_our_copy(self._records.values(), corpus)

    def budget(self, corpus: str) -> float:
        """The documents that the main run on a corpus trained on, as a fraction of the paper's."""
        record = self.record(f"marker-{corpus}")
        assert isinstance(record, FineTuningRecord)
        return record.training.documents / published_documents_seen(corpus)

    def poster_tests(self) -> dict[tuple[str, str], list[Prediction]]:
        """The test predictions of the poster's models, by category and model."""
        return {
            (category, model): self.predictions(f"poster-{category}", f"{model}.test")
            for category in CATEGORIES
            for model in (*POSTER_MODELS, "centroids-unit")
        }

    def label(self, corpus: str) -> str:
        """A corpus's title, marked if its scores cannot be compared with the published ones."""
        return f"{title(corpus)} (stand-in)" if self.is_stand_in(corpus) else title(corpus)

    def stand_ins(self) -> str:
        """A sentence on the backbones and corpora of the records read that are not the paper's."""
        records = [
            r for name, r in self._records.items() if name != "probe-bart-base"
        ]  # our addition
        return describe_stand_ins(records, self.corpora)

    @property
    def caveat(self) -> str:
        """For a caption: a link to that sentence, if there is one."""
        return "[Our setup is not the paper's](provenance.html#stand-ins)." * bool(self.stand_ins())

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
        if isinstance(run, Training) and parameters.corpora and not run.is_mixture:
            # Zero-shot tests on corpora that were not asked for are shown if the record has them.
            needed = tuple(each for each in run.evaluations if each.corpus in parameters.corpora)
            run = replace(run, evaluations=needed)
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


def _backbone_findings(study: Study) -> list[Finding]:
    *tuned, purity, clusters = systems.bart_vs_t5(study.predictions, study.probe)
    probe = study.profile.probes.get("bart")
    if probe and "mnli" in probe.backbone:
        note = "Our BART-large is not quite untuned: it has been tuned on MNLI."
        purity, clusters = purity.with_note(note), clusters.with_note(note)
    return [*tuned, purity, clusters]


def _poster_findings(study: Study) -> list[Finding]:
    points = {category: study.projection(f"poster-{category}") for category in CATEGORIES}
    return poster.findings(study.poster_tests(), points)


CLAIM_CHAPTERS: dict[str, Callable[[Study], list[Finding]]] = {
    "main_results": lambda study: systems.main_results(study.predictions),
    "bart_vs_t5": _backbone_findings,
    "ablations": lambda study: systems.ablations(study.predictions),
    "zero_shot": lambda study: transfer.zero_shot(study.predictions),
    "shuffling": lambda study: trends.shuffling(study.predictions),
    "length": lambda study: trends.length(study.predictions),
    "position": lambda study: trends.position(study.predictions),
    "errors": lambda study: [trends.errors_are_near(study.predictions)],
    "attention": lambda study: [trends.attention_stays_near_markers(study.attention)],
    "poster": _poster_findings,
}
