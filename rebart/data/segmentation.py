"""Cutting text into units. No character is changed, but for list marks and spaces at line ends.

A block of lines can be a list, a sentence a line, or running text, wrapped or not. It is taken for
one of them on clear evidence only.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

from sentencex import segment

from rebart.errors import UserError
from rebart.progress import say

Layout = Literal["auto", "lines", "prose"]
MARK = re.compile(r"(?:[-*+•◦▪‣·–]|\(?(?:\d{1,3}|[a-z])[.):]|[A-Z]\)|\[\d{1,3}\])\s+(?=\S)")
_TITLES = "".join(rf"(?<!\b{word})" for word in ("Mr", "Mrs", "Ms", "Dr", "Prof", r"e\.g", r"i\.e"))
CLOSED = re.compile(_TITLES + r"""[.!?…。！？]["'”’»)\]*]*$""")  # noqa: RUF001
NARROWEST_WRAP = 35
FULL_SHARE = 0.85  # of the longest line, for text that was wrapped in a proportional font


def split_sentences(text: str) -> list[str]:
    """Of running text, in which a line break always ends a sentence."""
    return [sentence.strip() for sentence in segment("en", text) if sentence.strip()]


def unwrap(lines: Sequence[str]) -> str:
    text = "\n".join(line.strip() for line in lines if line.strip())
    return re.sub(r"(?<=[^\W\d_]-)\n(?!(and|or|to) )", "", text).replace("\n", " ")


@dataclass
class Segmenter:
    """For one file: a doubtful block is read like the clear ones before it, if they all agree."""

    layout: Layout = "auto"
    seen: set[Layout] = field(default_factory=set)

    def sentences(self, text: str, place: str) -> list[str]:
        return [unit for block in _blocks(text) for unit in self._units(block, place)]

    def paragraphs(self, text: str) -> list[str]:
        """Blank lines part them. In a text that has none, each line is one, unless it runs on."""
        blocks = _blocks(text)
        if len(blocks) != 1:
            units = [unwrap(block) for block in blocks]
        else:
            units = blocks[0] if self.layout == "lines" else _join(blocks[0], at_stops=False)
        return _items(blocks[0] if len(blocks) == 1 else units) or units

    def _units(self, lines: list[str], place: str) -> list[str]:
        if self.layout == "prose":
            return split_sentences(unwrap(lines))
        if items := _items(lines):
            return items
        if self.layout == "lines":
            return lines
        if len(lines) == 1:
            return split_sentences(lines[0])
        running = split_sentences("\n".join(_join(lines, at_stops=True)))
        layout = _clear_layout(lines)
        if layout:
            if self.seen and layout not in self.seen:
                say(f"{place} is read as {layout}, unlike the text before it; see --layout.")
            self.seen.add(layout)
        elif len(self.seen) == 1:
            [layout] = self.seen
        elif running != lines:
            raise UserError(
                f"{place}: this is {len(lines)} sentences if each line is one, and {len(running)} "
                "other ones if it is running text. Give --layout lines or --layout prose."
            )
        return running if layout == "prose" else lines


def _blocks(text: str) -> list[list[str]]:
    blocks = re.split(r"\n\s*\n", re.sub("\r\n?", "\n", text).strip())
    return [[line.strip() for line in block.split("\n")] for block in blocks if block]


def _items(lines: list[str]) -> list[str]:
    """A list's items without their marks, each with the lines that it runs on to; else none."""
    items: list[list[str]] = []
    for line in lines:
        if mark := MARK.match(line):
            items.append([line[mark.end() :]])
        elif items and (not CLOSED.search(items[-1][-1]) or line[0].islower()):
            items[-1].append(line)
        elif len(items) <= 1 and (items or not CLOSED.search(line)):
            items.append([line])  # a heading over the list is kept, as any other line is
        else:
            return []
    marks = sum(bool(MARK.match(line)) for line in lines)
    return [unwrap(item) for item in items] if marks >= max(2, len(items) - 1) else []


def _clear_layout(lines: list[str]) -> Layout | None:
    crowded = sum(len(split_sentences(line)) > 1 for line in lines)
    if not (crowded or any(map(CLOSED.search, lines))):
        return "lines"
    breaks = zip(pairwise(lines), _full(lines), strict=True)
    cuts = [(after, full) for (line, after), full in breaks if not CLOSED.search(line)]
    wraps = sum(full for _, full in cuts)
    if not lines[0][0].islower() and any(after[0].islower() for after, _ in cuts):
        return "prose"
    if 3 * crowded > 2 * len(lines) or (crowded and 2 * wraps >= len(lines) - 1):
        return "prose"
    return "lines" if not wraps and 3 * crowded <= len(lines) else None


def _full(lines: list[str]) -> list[bool]:
    """For each line but the last: was there no room on it for the next one's first word?"""
    width = max(NARROWEST_WRAP, *map(len, lines))
    return [len(f"{a} {b.split()[0]}") > FULL_SHARE * width for a, b in pairwise(lines)]


def _join(lines: list[str], at_stops: bool) -> list[str]:
    """Undo the wrapping. A short line before a capital, such as a title, stays apart."""
    groups = [[lines[0]]]
    for (before, line), full in zip(pairwise(lines), _full(lines), strict=True):
        if (full or line[0].islower()) and (at_stops or not CLOSED.search(before)):
            groups[-1].append(line)
        else:
            groups.append([line])
    return [unwrap(group) for group in groups]
