"""A claim is a rule over 95% intervals. It is only settled when a whole interval settles it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, TypeVar

from rebart.analysis.statistics import Estimate, NoEvidence, Predictions

Verdict = Literal["reproduced", "not reproduced", "inconclusive", "not tested"]
Case = TypeVar("Case")
# Gives the predictions of a run and an evaluation, by their names: `Study.predictions`.
Find = Callable[[str, str], Predictions]


@dataclass(frozen=True)
class Finding:
    """A claim, the rule that it is judged by, and the result."""

    claim: str
    rule: str
    verdict: Verdict
    evidence: Mapping[str, Estimate | None]
    scale: str = "tau"  # the metric on whose scale the evidence is printed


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
) -> Finding:
    """Judge a claim about all `cases`, given with their labels, by `test(measure(case))`.

    One case can refute the claim. It is only reproduced if every case has evidence, and passes.
    """
    evidence: dict[str, Estimate | None] = {}
    for case, label in cases.items():
        try:
            evidence[label] = measure(case)
        except NoEvidence:
            evidence[label] = None
    verdict = all_of(test(interval) if interval else "not tested" for interval in evidence.values())
    return Finding(claim, rule, verdict, evidence, scale)
