"""A claim is a rule over 95% intervals. It is only settled when a whole interval settles it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from math import hypot
from typing import Literal, TypeVar

from rebart.analysis.intervals import Estimate

Verdict = Literal["reproduced", "not reproduced", "inconclusive", "not tested"]
Case = TypeVar("Case")


class NoEvidence(LookupError):
    """The profile has no such run, or its predictions hold nothing to measure."""


@dataclass(frozen=True)
class Finding:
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


def above(found: Estimate, threshold: float = 0) -> Verdict:
    if found.low > threshold:
        return "reproduced"
    return "not reproduced" if found.high <= threshold else "inconclusive"


def below(found: Estimate, threshold: float = 0) -> Verdict:
    return above(Estimate(-found.value, -found.high, -found.low), -threshold)


def within(found: Estimate, target: float, margin: float) -> Verdict:
    return all_of([above(found, target - margin), below(found, target + margin)])


def all_of(verdicts: Iterable[Verdict]) -> Verdict:
    found = set(verdicts)
    if "not reproduced" in found:
        return "not reproduced"
    return found.pop() if len(found) == 1 else "inconclusive"


def weigh(
    claim: str,
    rule: str,
    cases: Mapping[Case, str],
    measure: Callable[[Case], Estimate],
    test: Callable[[Estimate], Verdict] = above,
    scale: str = "tau",
) -> Finding:
    """A claim about all of `cases`, which are given with their labels.

    One case can refute it. While any is without evidence, the others cannot establish it.
    """
    evidence: dict[str, Estimate | None] = {}
    for case, label in cases.items():
        try:
            evidence[label] = measure(case)
        except NoEvidence:
            evidence[label] = None
    verdict = all_of(test(found) if found else "not tested" for found in evidence.values())
    return Finding(claim, rule, verdict, evidence, scale)


def gap(first: Estimate, second: Estimate) -> Estimate:
    """`first` minus `second`, for estimates from different documents."""
    value = first.value - second.value
    down = hypot(first.value - first.low, second.high - second.value)
    up = hypot(first.high - first.value, second.value - second.low)
    return Estimate(value, value - down, value + up)
