"""The labels of a list's items: `1.`, `(B)`, `iii)`, `P:`, `Step 2:` or a bullet.

A model that sees labels follows them, so they are kept apart from the text. What only looks like a
label, such as a year or an initial, is told by its forming no series with the others.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from string import ascii_lowercase
from typing import NamedTuple

BULLETS = "-*+•◦▪‣·–"
_COUNTER = r"(?:\d{1,3}|[ivx]{2,7}|[IVX]{2,7}|[a-zA-Z])"
# "Step 1.", "S1:" or "Part B:", but not "John F."
_WORD = r"(?:[A-Z][A-Za-z]{0,11}|step|sentence)(?: ?#?(?=\d)| (?=\w+:))"
LABEL = re.compile(
    rf"(?:[{BULLETS}]|\[(?:{_WORD})?{_COUNTER}\]"
    rf"|\(?(?:{_WORD})?{_COUNTER}(?:[.)]| ?:| [-–—](?=\s)|(?=\t)))"
    r"(?=\s+\S|(?<=\d[.:]|.[)\]])[A-Z])"
)
COUNTER = re.compile(rf"{_COUNTER}(?=\W*$)")
BEFORE_LABEL = re.compile(rf"""(?<=[.!?"”)])\s+(?=({LABEL.pattern}))""")
_ONES = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
_ROMAN = ["x" * (number // 10) + _ONES[number % 10] for number in range(1, 40)]
_RANKS = [
    {counter: rank for rank, counter in enumerate(counters)}
    for counters in (map(str, range(1000)), ascii_lowercase, _ROMAN)
]


class Unit(NamedTuple):
    text: str
    label: str = ""


def split_labels(sentences: Sequence[str]) -> list[Unit]:
    """Each sentence's text and label if the labels form a series, or else the sentence as it is.

    Numbers may have gaps if every sentence has its own.
    """
    units = list(map(unlabel, sentences))
    labels = [unit.label for unit in units if unit.label]
    numbered = len(set(filter(_is_numbered, labels))) == len(units)
    if is_series(labels) or (len(units) > 1 and numbered and len(set(map(_style, labels))) == 1):
        return units
    return list(map(Unit, sentences))


def label_of(line: str) -> str:
    """What could be a label at the start of `line`, or else an empty string."""
    return match[0] if (match := LABEL.match(line)) else ""


def unlabel(item: str) -> Unit:
    label = label_of(item.lstrip())
    return Unit(item.lstrip().removeprefix(label).lstrip(), label) if label else Unit(item)


def is_bullet(label: str) -> bool:
    return len(label) == 1 and label in BULLETS


def is_series(labels: Sequence[str]) -> bool:
    """Whether they are one repeated bullet, or consecutive counters in one style, in any order.

    Up to two numbers in another style may frame them, as S1 and S6 do P, Q, R and S in an exam.
    """
    if len(labels) < 2:
        return False
    [(style, count)] = Counter(map(_style, labels)).most_common(1)
    frame = [label for label in labels if _style(label) != style]
    if len(frame) > min(2, count - 1) or not all(map(_is_numbered, frame)):
        return False
    if is_bullet(style):
        return True
    found = (COUNTER.findall(label) for label in labels if label not in frame)
    counters = [counter.lower().lstrip("0") or "0" for each in found for counter in each]
    if re.fullmatch("1[:–—-]?", style) and "1" not in counters:  # years, or scores
        return False
    for rank_of in _RANKS:
        ranks = sorted(rank_of.get(counter, -1) for counter in counters)
        if ranks and ranks[0] >= 0 and ranks == list(range(ranks[0], ranks[0] + len(ranks))):
            return True
    return False


def split_inline(text: str) -> list[str]:
    """Cut "1. Peel. 2. Boil." into its items, at the labels that are in the style of the first."""
    style = _style(label_of(text))
    starts = [gap.end() for gap in BEFORE_LABEL.finditer(text) if _style(gap[1]) == style]
    return [text[a:b].strip() for a, b in pairwise([0, *starts, len(text)])]


def is_doubtful(labels: Sequence[str]) -> bool:
    """Whether they are numbers with a gap or a repeat, or two letters that could be initials."""
    if is_series(labels):
        return len(labels) == 2 and bool(re.fullmatch(r"[A-Z]\.", labels[0]))
    return sum(map(_is_numbered, labels)) > 1


def _is_numbered(label: str) -> bool:
    """`7.`, `(7)` and `Step 7:` are. A bare `7:` may as well be a year."""
    return bool(re.search(r"\d[.)\]]|[A-Za-z]\W*\d", label))


def _style(label: str) -> str:
    """`(7)` has the style `(1)`, `iv.` has `a.`, and `Part C :` has `PartA:`."""

    def first(counter: re.Match[str]) -> str:
        return "1" if counter[0].isdigit() else "a" if counter[0].islower() else "A"

    return COUNTER.sub(first, label).replace(" ", "")
