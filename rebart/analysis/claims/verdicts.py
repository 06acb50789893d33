"""A claim is a rule over 95% intervals. It is only settled when a whole interval settles it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from statistics import NormalDist
from typing import Literal, TypeVar

from rebart.analysis.estimates import Predictions
from rebart.corpora.names import CORPORA, TITLES
from rebart.metrics import METRICS
from rebart.statistics import Estimate, NoEvidence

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
    corpora: tuple[str, ...] = ()  # that it rests on
    scale: str = "tau"  # the metric in whose unit it is printed
    # The study knows the rest.
    recipe: str = ""  # of its runs, where the book has several
    stand_ins: tuple[str, ...] = ()  # a sentence on each of its corpora that is one
    budgets: Mapping[str, float] = field(default_factory=dict)  # shares of the paper's training


@dataclass(frozen=True)
class Finding:
    """A claim, the rule that it is judged by, and the result."""

    claim: str
    rule: str
    verdict: Verdict
    evidence: Mapping[str, Evidence]  # by the case's label
    test: Callable[[Estimate], Verdict] = field(compare=False)
    budget_matters: bool = False  # whether a short training alone is known to make it fail
    of_pairs: bool = False  # whether it rests on each corpus's longest pair of markers and text
    notes: tuple[str, ...] = ()  # what a reader must know to read the verdict

    @property
    def intervals(self) -> dict[str, Estimate]:
        """The evidence of the cases that were measured, by their labels."""
        return {label: case.interval for label, case in self.evidence.items() if case.interval}

    @property
    def holds_on(self) -> list[str]:
        return [label for label, case in self.evidence.items() if case.verdict == "reproduced"]

    def with_note(self, note: str) -> "Finding":
        return replace(self, notes=(*self.notes, note))

    def with_evidence(self, evidence: Mapping[str, Evidence]) -> "Finding":
        verdict = all_of(case.verdict for case in evidence.values())
        return replace(self, evidence=evidence, verdict=verdict)

    @property
    def remarks(self) -> str:
        """The notes, after a tally of the cases if they disagree."""
        held, cases = len(self.holds_on), len(self.evidence)
        tally = [f"It holds in {held} of {cases} cases."] if 0 < held < cases else []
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
    return above(interval.negated(), -threshold)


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
    budget_matters: bool = False,
) -> Finding:
    """Judge a claim about all `cases`, given with their labels, by `test(measure(case))`.

    One case can refute the claim. It is only reproduced if every case has evidence, and passes.
    A case rests on the corpora that it names, and on those in `rests_on`. A case that is a metric
    is on its own scale, and any other on `scale`.
    """
    evidence = {}
    for case, label in cases.items():
        named = [*rests_on, *(case if isinstance(case, tuple) else [case])]
        corpora = tuple(name for name in TITLES if name in named)
        unit = str(case) if case in METRICS else scale
        try:
            interval = measure(case)
            evidence[label] = Evidence(interval, test(interval), corpora, unit)
        except NoEvidence:
            evidence[label] = Evidence(None, "not tested", corpora, unit)
    verdict = all_of(case.verdict for case in evidence.values())
    return Finding(claim, rule, verdict, evidence, test, budget_matters)


def most_faithful(versions: Sequence[Finding]) -> Finding:
    """One claim as judged on several sets of runs: each case comes from the first that has it."""
    sources = {
        label: next((v for v in versions if v.evidence[label].interval), versions[-1])
        for label in versions[0].evidence
    }
    notes = dict.fromkeys(note for source in sources.values() for note in source.notes)
    evidence = {label: source.evidence[label] for label, source in sources.items()}
    return replace(versions[0].with_evidence(evidence), notes=tuple(notes))


def with_holm(finding: Finding) -> Finding:
    """The finding under Holm's correction over its cases, with intervals taken to be normal.

    While k cases are open, their intervals are widened to 1 - 0.05 / k. Those that are settled even
    so are set aside, and the others are tried again.
    """
    quantile, evidence, unsettled = NormalDist().inv_cdf, dict(finding.evidence), finding.intervals
    while unsettled:
        factor = quantile(1 - 0.025 / len(unsettled)) / quantile(0.975)
        for label, interval in unsettled.items():
            verdict = finding.test(interval.widened(factor))
            evidence[label] = replace(evidence[label], verdict=verdict)
        left = {k: each for k, each in unsettled.items() if evidence[k].verdict == "inconclusive"}
        unsettled = left if len(left) < len(unsettled) else {}
    return finding.with_evidence(evidence)


def qualify(finding: Finding, small_budget: float = SMALL_BUDGET) -> Finding:
    """Change the verdict to "not testable here" if it says more about our runs than the paper.

    That is so if the claim rests on stand-in corpora alone, or if every case that refutes it rests
    on a stand-in, or on a small budget where the budget matters.
    """

    def small_budgets(case: Evidence) -> tuple[str, ...]:
        return tuple(
            f"On {CORPORA[corpus]} we have {budget:.1%} of the paper's training."
            for corpus, budget in case.budgets.items()
            if finding.budget_matters and budget < small_budget
        )

    measured = [case for case in finding.evidence.values() if case.interval]
    reasons = [case.stand_ins for case in measured]
    if not all(reasons):
        refuting = (case for case in measured if case.verdict == "not reproduced")
        reasons = [case.stand_ins or small_budgets(case) for case in refuting]
    if not (reasons and all(reasons)):
        count = sum(bool(case.stand_ins) for case in measured)
        note = f"{count} of its {len(measured)} cases use a stand-in corpus."
        return finding.with_note(note) if 2 * count > len(measured) else finding
    notes = (
        *dict.fromkeys(chain(*reasons)),
        f"Ignoring that, it is {finding.verdict}.",
    )
    return replace(finding, verdict="not testable here", notes=(*notes, *finding.notes))
