"""Findings in sentences. They are generated from the records, so they hold under any profile."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TypeVar

from IPython.display import Markdown, display

from rebart.report.numbers import format_number
from rebart.statistics import Estimate, NoEvidence

Key = TypeVar("Key")
NO_FINDING = "This profile lacks the runs to say."


@contextmanager
def paragraph(lead: str = "") -> Iterator[Callable[[str], None]]:
    """Yield a function that takes sentences, and show them under a `lead` in bold.

    If a sentence lacks its evidence, none is shown: the rest might have lost their caveat.
    """
    sentences: list[str] = []
    try:
        yield sentences.append
    except NoEvidence:
        sentences.clear()
    text = " ".join(filter(None, sentences))
    if text or lead:
        display(Markdown(f"**{lead}** {text or NO_FINDING}" if lead else text))


def listed(names: Iterable[str]) -> str:
    """As in "A, B and C"."""
    *others, last = _some(list(names))
    return f"{', '.join(others)} and {last}" if others else last


def number(value: Estimate | float, spec: str = ".1%") -> str:
    """A number without its interval."""
    return format_number(_value(value), spec)


def span(values: Iterable[Estimate | float], spec: str = ".1%") -> str:
    """From the least to the greatest, as in "1.3 to 10.5"."""
    ordered = sorted(map(_value, _some(list(values))))
    return " to ".join(dict.fromkeys(number(end, spec) for end in (ordered[0], ordered[-1])))


def ranked(values: Mapping[Key, Estimate] | Mapping[Key, float]) -> list[Key]:
    """The keys, from that of the greatest value down."""
    return _some(sorted(values, key=lambda key: -_value(values[key])))


def by_sign(
    gaps: Mapping[str, Estimate], above: str, below: str, level: str, spec: str = ".1%"
) -> str:
    """A sentence each on the gaps whose whole interval is above 0, below 0, or neither.

    In a template, `{names}` lists the keys, and `{size}` is the span of the gaps' sizes.
    """
    templates = {"above": above, "below": below, "not distinguishable from": level}
    sentences = []
    for side, template in templates.items():
        sizes = {
            name: abs(gaps[name].value) for name in _some([*gaps]) if gaps[name].against(0) == side
        }
        if sizes:
            sentences.append(template.format(names=listed(sizes), size=span(sizes.values(), spec)))
    return " ".join(filter(None, sentences))


def _value(value: Estimate | float) -> float:
    return value.value if isinstance(value, Estimate) else value


def _some(items: list[Key]) -> list[Key]:
    if not items:
        raise NoEvidence
    return items
