"""A claim is a rule over 95% intervals. It is only settled when a whole interval settles it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import Literal, TypeVar

from rebart.analysis.statistics import METRICS, Estimate, NoEvidence, Predictions
from rebart.data.names import CORPORA

Verdict = Literal["reproduced", "not reproduced", "inconclusive", "not testable here", "not tested"]
SMALL_BUDGET = 0.25  # of the documents that the paper trained on
Case = TypeVar("Case")
# Gives the predictions of a run and an evaluation, by their names: `Study.predictions`.
Find = Callable[[str, str], Predictions]


@dataclass(frozen=True)
class Evidence:
    """One case of a claim, such as one corpus."""

    interval: Estimate | None
    verdict: Verdict
    corpora: tuple[str, ...] = ()  # the paper's corpora that it rests on
    scale: str = "tau"  # the metric in whose unit it is printed


@dataclass(frozen=True)
class Finding:
    """A claim, the rule that it is judged by, and the result."""

    claim: str
    rule: str
    verdict: Verdict
    evidence: Mapping[str, Evidence]  # by the case's label
    against_published: bool = False  # whether our scores have to reach published ones
    notes: tuple[str, ...] = ()  # what a reader must know to read the verdict

    @property
    def intervals(self) -> dict[str, Estimate]:
        """The evidence of the cases that were measured, by their labels."""
        return {label: case.interval for label, case in self.evidence.items() if case.interval}

    def with_note(self, note: str) -> "Finding":
        return replace(self, notes=(*self.notes, note))

    @property
    def remarks(self) -> str:
        """The notes, after a tally of the cases if they disagree."""
        verdicts = [case.verdict for case in self.evidence.values()]
        held = verdicts.count("reproduced")
        tally = (
            [f"It holds in {held} of {len(verdicts)} cases."] if 0 < held < len(verdicts) else []
        )
        return " ".join([*tally, *self.notes])


def quoted(score: float | None) -> float:
    """A published score that a claim needs. Where none is printed, the claim has no evidence."""
    if score is None:
        raise NoEvidence("no published score")
    return score


def above(interval: Estimate, threshold: float = 0) -> Verdict:
    if interval.low > threshold:
        return "reproduced"
    return "not reproduced" if interval.high <= threshold else "inconclusive"


def below(interval: Estimate, threshold: float = 0) -> Verdict:
    return above(Estimate(-interval.value, -interval.high, -interval.low), -threshold)


def within(interval: Estimate, target: float, margin: float) -> Verdict:
    return all_of([above(interval, target - margin), below(interval, target + margin)])


def all_of(verdicts: Iterable[Verdict]) -> Verdict:
    distinct = set(verdicts)
    if "not reproduced" in distinct:
        return "not reproduced"
    return distinct.pop() if len(distinct) == 1 else "inconclusive"


def check_claim(
    claim: str,
    rule: str,
    cases: Mapping[Case, str],
    measure: Callable[[Case], Estimate],
    test: Callable[[Estimate], Verdict] = above,
    scale: str = "tau",
    rests_on: tuple[str, ...] = (),
    against_published: bool = False,
) -> Finding:
    """Judge a claim about all `cases`, given with their labels, by `test(measure(case))`.

    One case can refute the claim. It is only reproduced if every case has evidence, and passes.
    A case rests on the corpora that it names, and on those in `rests_on`. A case that is a metric
    is on its own scale, and any other on `scale`.
    """
    evidence = {}
    for case, label in cases.items():
        named = [*rests_on, *(case if isinstance(case, tuple) else [case])]
        corpora = tuple(name for name in CORPORA if name in named)
        unit = str(case) if case in METRICS else scale
        try:
            interval = measure(case)
            evidence[label] = Evidence(interval, test(interval), corpora, unit)
        except NoEvidence:
            evidence[label] = Evidence(None, "not tested", corpora, unit)
    verdict = all_of(case.verdict for case in evidence.values())
    return Finding(claim, rule, verdict, evidence, against_published)


def qualify(
    finding: Finding, is_stand_in: Callable[[str], bool], budget: Callable[[str], float]
) -> Finding:
    """Change the verdict to "not testable here" if it says more about our runs than the paper.

    That is so if the claim rests on stand-in corpora alone, or if every case that refutes it rests
    on a stand-in or falls short of a published score on a small `budget`: the fraction of the
    paper's training that our run on a corpus had.
    """

    def stand_ins(case: Evidence) -> list[str]:
        return [f"Our {CORPORA[c]} is a stand-in." for c in case.corpora if is_stand_in(c)]

    def small_budgets(case: Evidence) -> list[str]:
        return [
            f"Our {CORPORA[corpus]} run had {budget(corpus):.1%} of the paper's training."
            for corpus in case.corpora
            if finding.against_published and budget(corpus) < SMALL_BUDGET
        ]

    measured = [case for case in finding.evidence.values() if case.interval]
    reasons = [stand_ins(case) for case in measured]
    if not all(reasons):
        refuting = (case for case in measured if case.verdict == "not reproduced")
        reasons = [stand_ins(case) or small_budgets(case) for case in refuting]
    if not (reasons and all(reasons)):
        count = sum(bool(stand_ins(case)) for case in measured)
        note = f"{count} of its {len(measured)} cases use a stand-in corpus."
        return finding.with_note(note) if 2 * count > len(measured) else finding
    notes = (*dict.fromkeys(chain(*reasons)), *finding.notes)
    return replace(finding, verdict="not testable here", notes=notes)
