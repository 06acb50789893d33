"""What a notebook works with: its parameters, and the records that they select."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from IPython.display import Markdown, display

from rebart.analysis.metrics import Outcome, judge
from rebart.data.names import CORPORA
from rebart.errors import UserError
from rebart.experiments.execution import Machine, carry_out, require
from rebart.experiments.plan import census_run, marker_run, plan, poster_run
from rebart.experiments.profiles import Profile, load_profile
from rebart.experiments.records import (
    PROJECTION_FILE,
    BaselineRecord,
    CensusRecord,
    FineTuningRecord,
    Placement,
    Point,
    Record,
    fingerprints,
    predictions_file,
)
from rebart.experiments.runs import Run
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
    parameters = read_parameters(namespace, own)
    store = Store(load_profile(parameters.profile), parameters.results_dir)
    study = Study(parameters, store, Machine(parameters.data_dir, parameters.device))
    if study.profile.toy:
        display(Markdown(TOY_NOTICE))
    return study
