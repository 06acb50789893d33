"""A claim is a rule over 95% intervals. It is only settled when a whole interval settles it."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import hypot
from typing import Literal

from rebart.analysis.intervals import Estimate

Verdict = Literal["reproduced", "not reproduced", "inconclusive"]


@dataclass(frozen=True)
class Finding:
    claim: str
    rule: str
    verdict: Verdict
    evidence: dict[str, Estimate]


def above(found: Estimate, threshold: float) -> Verdict:
    if found.low > threshold:
        return "reproduced"
    return "not reproduced" if found.high <= threshold else "inconclusive"


def within(found: Estimate, target: float, margin: float) -> Verdict:
    negated = Estimate(-found.value, -found.high, -found.low)
    return all_of([above(found, target - margin), above(negated, -target - margin)])


def all_of(verdicts: Iterable[Verdict]) -> Verdict:
    found = set(verdicts)
    if "not reproduced" in found:
        return "not reproduced"
    return "reproduced" if found == {"reproduced"} else "inconclusive"


def gap(first: Estimate, second: Estimate) -> Estimate:
    """`first` minus `second`, for estimates from different documents."""
    value = first.value - second.value
    down = hypot(first.value - first.low, second.high - second.value)
    up = hypot(first.high - first.value, second.value - second.low)
    return Estimate(value, value - down, value + up)
