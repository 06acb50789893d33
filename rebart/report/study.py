"""What a notebook works with: its parameters, and the records that they select."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from IPython.display import Markdown, display

from rebart.analysis.exams import Exams
from rebart.analysis.metrics import Outcome, judge
from rebart.analysis.probes import Probed
from rebart.analysis.verdicts import NoEvidence
from rebart.data.names import CORPORA
from rebart.errors import UserError
from rebart.experiments.execution import Machine, carry_out, require
from rebart.experiments.plan import (
    census_run,
    fine_tunings,
    marker_run,
    plan,
    poster_run,
    probe_run,
)
from rebart.experiments.profiles import Profile, load_profile
from rebart.experiments.records import (
    LAYOUTS_FILE,
    PROJECTION_FILE,
    STORIES_FILE,
    AttentionMap,
    BaselineRecord,
    CensusRecord,
    FineTuningRecord,
    Layout,
    MixtureRecord,
    Placement,
    Point,
    Prediction,
    ProbedStory,
    ProbeRecord,
    Record,
    fingerprints,
    predictions_file,
    projection_file,
)
from rebart.experiments.runs import FineTuning, Run
from rebart.experiments.store import Store
from rebart.report.parameters import Parameters, read_parameters

TOY_NOTICE = (
    "**The numbers on this page mean nothing.** They come from tiny models and from a built-in "
    "corpus of model-written stories, which stands in for every corpus named below. "
    "They only show that the code runs."
)


@dataclass(frozen=True)
class Study:
    parameters: Parameters
    store: Store
    machine: Machine
    _texts: dict[tuple[str, str], tuple[str, str]] = field(default_factory=dict)
    _found: dict[tuple[str, str], list[Prediction]] = field(default_factory=dict)

    @property
    def profile(self) -> Profile:
        return self.store.profile

    @property
    def corpora(self) -> tuple[str, ...]:
        """The corpora asked for, or else all seven."""
        return self.parameters.corpora or tuple(CORPORA)

    @property
    def trained_corpora(self) -> tuple[str, ...]:
        """The corpora asked for, or else all that the profile trains on."""
        for corpus in self.parameters.corpora or ():
            marker_run(self.profile, corpus)  # refuses one that the profile does not train on
        return self.parameters.corpora or tuple(self.profile.recipes)

    def census(self, corpus: str) -> CensusRecord:
        record = self._require(census_run(self.profile, corpus))
        assert isinstance(record, CensusRecord)
        return record

    def marker(self, corpus: str) -> FineTuningRecord:
        """The record of text-to-marker RE-BART, trained on `corpus`."""
        record = self._require(marker_run(self.profile, corpus, self.parameters.seed))
        assert isinstance(record, FineTuningRecord)
        return record

    @property
    def runs(self) -> dict[str, FineTuning]:
        """The fine-tunings on the corpora asked for, by their names without a seed."""
        runs = fine_tunings(self.profile, self.parameters.seed)
        return {name: run for name, run in runs.items() if run.corpus in self.corpora}

    def records(self) -> list[Record]:
        """Of the whole plan, less the runs on corpora that were not asked for."""
        runs = plan(self.profile, self.parameters.seed)
        left_out = set(CORPORA) - set(self.corpora)
        return [self._require(run) for run in runs if run.corpus not in left_out]

    def record(self, name: str) -> FineTuningRecord:
        if name not in self.runs:
            raise NoEvidence(name)
        record = self._require(self.runs[name])
        assert isinstance(record, FineTuningRecord)
        return record

    def find(self, name: str, evaluation: str) -> list[Prediction]:
        """A run's predictions. The claims call this, and `NoEvidence` tells them of a lack."""
        if (name, evaluation) not in self._found:
            record = self.record(name)
            if evaluation not in record.evaluations:
                raise NoEvidence(evaluation)
            self._found[name, evaluation] = self.store.predictions(record.name, evaluation)
        return self._found[name, evaluation]

    def predictions(self, name: str, evaluation: str) -> list[Prediction]:
        """The same for a table: none, if the profile has no such run or evaluation."""
        try:
            return self.find(name, evaluation)
        except NoEvidence:
            return []

    def validations(self, name: str) -> dict[int, list[Prediction]]:
        """A run's validation predictions, by the percent of its training that was done."""
        return {
            report.settings.percent: self.find(name, key)
            for key, report in self.record(name).evaluations.items()
            if report.settings.split == "validation"
        }

    def tested(self) -> dict[str, list[Prediction]]:
        """Each text-to-marker run's predictions of its own test split, by the corpus's title."""
        return {CORPORA[c]: self.find(f"marker-{c}", c) for c in self.trained_corpora}

    def attention(self) -> AttentionMap:
        record = self.record("marker-rocstories")
        if not record.attention:
            raise NoEvidence("attention")
        return self.store.attention(record.name)

    def probe_record(self, name: str) -> ProbeRecord:
        if name not in self.profile.probes:
            raise NoEvidence(name)
        record = self._require(probe_run(self.profile, name))
        assert isinstance(record, ProbeRecord)
        return record

    def probe(self, name: str) -> Probed:
        run = self.probe_record(name).name
        stories = self.store.lines(run, STORIES_FILE, ProbedStory)
        return Probed(stories, self.store.lines(run, LAYOUTS_FILE, Layout))

    def released(self) -> Exams:
        return self.mixture("released")

    def mixture(self, name: str) -> Exams:
        """The exams of the mixture of that name: none, if the profile lacks it."""
        run = self.profile.mixtures.get(name)
        record = self._require(run) if run else None
        assert record is None or isinstance(record, MixtureRecord)
        return Exams(record, self.store)

    def encoded_fragments(self, category: str) -> list[Point]:
        """The released model's projection of a category, if it has one."""
        record = self.released().record
        if not (record and record.showcase):
            return []
        return self.store.lines(record.name, projection_file(category), Point)

    def baselines(self, corpus: str, **changes: Any) -> BaselineRecord:
        """The record of the poster's models. Under changed settings they are fitted if need be."""
        run = poster_run(self.profile, corpus, self.parameters.seed, **changes)
        if run not in plan(self.profile, self.parameters.seed) and not self.store.matching(run):
            if self.parameters.run_missing is False:
                raise UserError(f"There is no record under {changes}: set run_missing to fit it.")
            carry_out(run, self.store, self.machine)
        record = self._require(run)
        assert isinstance(record, BaselineRecord)
        return record

    def placements(
        self, record: BaselineRecord, method: str, split: str = "test"
    ) -> list[Placement]:
        return self.store.lines(record.name, predictions_file(f"{method}.{split}"), Placement)

    def projection(self, record: BaselineRecord) -> list[Point]:
        return self.store.lines(record.name, PROJECTION_FILE, Point)

    def outcomes(
        self, record: FineTuningRecord, evaluation: str, decoding: Literal["free", "constrained"]
    ) -> list[Outcome]:
        predictions = self.store.predictions(record.name, evaluation)
        if decoding == "free":
            return [judge(p.gold, p.predicted) for p in predictions]
        if record.recipe.output == "text":
            raise UserError(
                f"{record.name} writes text, which has no constraint: use free decoding."
            )
        return [judge(p.gold, p.constrained or []) for p in predictions]

    def _require(self, run: Run) -> Record:
        record = require(run, self.store, self.machine, self.parameters.run_missing)
        for (corpus, split), text in fingerprints(record).items():
            first, first_text = self._texts.setdefault((corpus, split), (record.name, text))
            if text != first_text:
                warning = f"`{first}` and `{record.name}` used different versions of"
                display(Markdown(f"**Warning:** {warning} `{corpus}/{split}`."))
        return record


def open_study(namespace: Mapping[str, Any], own: Sequence[str] = ()) -> Study:
    """Check the parameters among a notebook's `globals()`."""
    warnings.filterwarnings("ignore", "IProgress not found")  # tqdm then draws plain bars
    parameters = read_parameters(namespace, own)
    store = Store(load_profile(parameters.profile), parameters.results_dir)
    study = Study(parameters, store, Machine(parameters.data_dir, parameters.device))
    if study.profile.toy:
        display(Markdown(TOY_NOTICE))
    return study
