"""Looking up a mixture's predictions by the settings of their exams."""

from dataclasses import dataclass
from typing import get_args

from rebart.analysis.calibration import fit_calibration
from rebart.experiments.records import ExamReport, MixtureRecord, Prediction
from rebart.experiments.store import Store
from rebart.models.cards import Calibration
from rebart.models.settings import ONE_PASS, Quality


@dataclass(frozen=True)
class Exams:
    """With no record, there are none."""

    record: MixtureRecord | None
    store: Store

    def where(self, **settings: object) -> list[ExamReport]:
        """Those of the last stage, unless a `stage` is given."""
        if not self.record:
            return []
        wanted = ({"stage": len(self.record.stages)} | settings).items()
        return [r for r in self.record.exams.values() if wanted <= vars(r.settings).items()]

    def like(self, report: ExamReport, **changes: object) -> list[ExamReport]:
        """Those with its settings but for `changes`, on a sample of any size."""
        settings = {key: value for key, value in vars(report.settings).items() if key != "sample"}
        return self.where(**settings | changes)

    def of(self, *reports: ExamReport) -> list[Prediction]:
        name = self.record.name if self.record else ""
        return [p for r in reports for p in self.store.predictions(name, r.settings.name)]

    def pooled(self, split: str, decoding: str) -> list[Prediction]:
        """All of a split's documents that were ordered in one pass."""
        found = self.of(*self.where(split=split, decoding=decoding))
        return [p for p in found if 1 < len(p.gold) <= ONE_PASS]

    def calibrations(self) -> dict[str, Calibration]:
        """For each quality that users can ask for, if it was tried on validation."""
        fits = {q: fit_calibration(self.pooled("validation", q)) for q in get_args(Quality)}
        return {quality: fit for quality, fit in fits.items() if fit}
