"""The labels of a list's items: `1.`, `(B)`, `iii)` or a bullet.

A model that sees labels follows them, so they are kept apart from the text. What only looks like a
label, such as a year or an initial, is told by its forming no series with the others.
"""

import re
from collections.abc import Sequence
from itertools import pairwise
from string import ascii_lowercase

COUNTER = re.compile(r"\d{1,3}|[ivx]{2,7}|[IVX]{2,7}|[a-zA-Z]")
LABEL = re.compile(
    rf"(?:[-*+•◦▪‣·–]|\(?(?:{COUNTER.pattern})[.)]|\[(?:{COUNTER.pattern})\]|\d{{1,3}}:)(?=\s+\S)"
)
BEFORE_LABEL = re.compile(rf"""(?<=[.!?"”)])\s+(?=({LABEL.pattern}))""")
_ONES = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
_ROMAN = ["x" * (number // 10) + _ONES[number % 10] for number in range(1, 40)]
_RANKS = [
    {counter: rank for rank, counter in enumerate(counters)}
    for counters in (map(str, range(1000)), ascii_lowercase, _ROMAN)
]


def label_of(line: str) -> str:
    """What could be a label at the start of `line`, or else an empty string."""
    return match[0] if (match := LABEL.match(line)) else ""


def is_bullet(label: str) -> bool:
    return len(label) == 1


def is_series(labels: Sequence[str]) -> bool:
    """Whether they are one repeated bullet, or consecutive counters in one style, in any order."""
    if len(labels) < 2 or len(set(map(_style, labels))) > 1:
        return False
    if is_bullet(labels[0]):
        return True
    counters = [label.strip("()[].:").lower().lstrip("0") or "0" for label in labels]
    if labels[0].endswith(":") and "1" not in counters:  # years, or scores
        return False
    for rank_of in _RANKS:
        ranks = sorted(rank_of.get(counter, -1) for counter in counters)
        if ranks[0] >= 0 and ranks == list(range(ranks[0], ranks[0] + len(ranks))):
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
    return sum(bool(re.fullmatch(r"\(?\d+[.)]", label)) for label in labels) > 1


def _style(label: str) -> str:
    """`(7)` has the style `(1)`, `iv.` has `a.`, and `C)` has `A)`."""
    return re.sub(r"\d+", "1", re.sub("[a-z]+", "a", re.sub("[A-Z]+", "A", label)))
