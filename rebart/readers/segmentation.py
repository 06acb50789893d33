"""Cutting text into units. Every character but white space ends up in one unit, or in its label.

A block of lines can be a list, a sentence a line, or running text, wrapped or not. It is taken for
one of them on clear evidence only.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import Literal

from sentence_splitter import SentenceSplitter

from rebart.errors import UserError
from rebart.progress import say
from rebart.readers.labels import (
    Unit,
    is_bullet,
    is_doubtful,
    is_series,
    label_of,
    split_inline,
    split_labels,
    unlabel,
)

Layout = Literal["auto", "list", "lines", "prose"]
Block = tuple[str, list[str]]  # its location, and its stripped lines, of which none is blank
_TITLES = "".join(rf"(?<!\b{word})" for word in ("Mr", "Mrs", "Ms", "Dr", "Prof", r"e\.g", r"i\.e"))
CLOSED = re.compile(_TITLES + r"""[.!?…。！？]["'”’»)\]*]*$""")  # noqa: RUF001
CODE_BLOCK = re.compile(r"(?ms)^(```[^`\n]*\n.*?^```)[ \t]*$")
SPLITTER = SentenceSplitter("en")
LOWER_OPENING = re.compile(r"(?<=[.!?] )(?<!\b[a-z]\. )[a-z]")  # but not the "coli" of "e. coli"
NARROWEST_WRAP = 35
FULL_SHARE = 0.85  # of the longest line, for text that was wrapped in a proportional font


def split_sentences(text: str) -> list[str]:
    """Cut English text into sentences. A line break always ends one."""
    sentences: list[str] = []
    for line in (" ".join(line.split()) for line in text.split("\n")):
        if line.islower():  # as several of the field's corpora are; the splitter goes by capitals
            cased = LOWER_OPENING.sub(lambda letter: letter[0].upper(), line)
            sentences += map(str.lower, SPLITTER.split(cased))
        else:
            sentences += SPLITTER.split(line)
    return sentences


def unwrap(lines: Sequence[str]) -> str:
    text = "\n".join(line.strip() for line in lines if line.strip())
    return re.sub(r"(?<=[^\W\d_]-)\n(?!(and|or|to) )", "", text).replace("\n", " ")


@dataclass
class Segmenter:
    """For one file: a doubtful block is read like the clear ones before it, if they all agree."""

    layout: Layout = "auto"
    seen: set[Layout] = field(default_factory=set)

    def sentences(self, text: str, location: str) -> list[Unit]:
        blocks = self.join_spaced_lists((location, lines) for lines in _blocks(text))
        return [unit for _, lines in blocks for unit in self.block_sentences(lines, location)]

    def paragraphs(self, text: str, location: str) -> list[Unit]:
        """Blank lines part them. In a text that has none, each line is one, unless it runs on."""
        parts, blocks = CODE_BLOCK.split(text), _blocks(text)
        if len(parts) == len(blocks) == 1:
            [lines] = blocks
            paragraphs = lines if self.layout == "lines" else _join(lines)
            return self._list(lines, location) or list(map(Unit, paragraphs))
        paragraphs = []
        for is_code, part in ((i % 2, part) for i, part in enumerate(parts)):
            paragraphs += [part] if is_code else map(unwrap, _blocks(part))
        return self._labelled(paragraphs, location) or list(map(Unit, paragraphs))

    def join_spaced_lists(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """Make one block of a list that has blank lines between its items."""
        for are_items, run in groupby(blocks, lambda block: _is_item(block[1])):
            if not are_items or self.layout == "prose":
                yield from run
                continue
            for items in _until_a_label_repeats(run):
                location, labels = items[0][0], [label_of(lines[0]) for _, lines in items]
                texts = [unlabel(unwrap(lines)).text for _, lines in items]
                crowded = 2 * sum(len(split_sentences(text)) > 1 for text in texts) > len(texts)
                if self.layout == "list" or (is_series(labels) and not crowded):
                    yield location, [unwrap(lines) for _, lines in items]
                elif self.layout == "auto" and is_series(labels):
                    raise UserError(
                        f"{location}: give --layout list if {labels[0]} and {labels[1]} label the "
                        "steps of one document, or --layout prose if each opens a document."
                    )
                else:
                    yield from items

    def block_sentences(self, lines: list[str], location: str) -> list[Unit]:
        if items := self._list(lines, location):
            parts = ([i] if i.label else map(Unit, split_sentences(i.text)) for i in items)
            return [unit for part in parts for unit in part]
        sentences = self._lines_or_prose(lines, location)
        return split_labels(sentences) if self.layout == "auto" else list(map(Unit, sentences))

    def _list(self, lines: list[str], location: str) -> list[Unit]:
        """A list's items and any headings among them; empty if `lines` are no list."""
        labels = list(filter(None, map(label_of, lines)))
        inline = split_inline(unwrap(lines))
        if len(inline) > len(labels) and is_series(list(map(label_of, inline))):
            return self._labelled(inline, location)
        first = next((i for i, line in enumerate(lines) if label_of(line)), 0)
        # Wrapping can bring a number or a dash to the start of a line.
        wrapped = first and _full(lines)[first - 1] and lines[first - 1][-1] not in '.!?:"”'
        if wrapped and self.layout != "list" and (not is_series(labels) or is_bullet(labels[0])):
            return []
        return self._labelled(_join(lines, in_list=True), location)

    def _labelled(self, items: list[str], location: str) -> list[Unit]:
        """`items` with their labels split off; empty if what they begin with is no label."""
        units = list(map(unlabel, items))
        labels = [unit.label for unit in units if unit.label]
        doubtful = is_doubtful(labels)
        if self.layout == "auto" and doubtful and 2 * len(labels) > len(items):
            raise UserError(
                f"{location}: give --layout list if {' '.join(labels[:5])} are labels, or "
                "--layout lines if they belong to the text."
            )
        is_list = bool(labels) if self.layout == "list" else is_series(labels) and not doubtful
        return units if is_list and self.layout != "prose" else []

    def _lines_or_prose(self, lines: list[str], location: str) -> list[str]:
        if self.layout in ("lines", "list"):
            return lines
        if self.layout == "prose" or len(lines) == 1:
            return split_sentences(unwrap(lines))
        running = split_sentences("\n".join(_join(lines, over_stops=True)))
        layout = _clear_layout(lines)
        if layout:
            if self.seen and layout not in self.seen:
                say(f"{location} is read as {layout}, unlike the text before it; see --layout.")
            self.seen.add(layout)
        elif len(self.seen) == 1:
            [layout] = self.seen
        elif running != lines:
            raise UserError(
                f"{location}: this is {len(lines)} sentences if each line is one, and "
                f"{len(running)} other ones if it is running text. Give --layout lines or "
                "--layout prose."
            )
        return running if layout == "prose" else lines


def _blocks(text: str) -> list[list[str]]:
    lines = map(str.strip, re.split("\r\n?|\n", text))
    return [list(block) for filled, block in groupby(lines, bool) if filled]


def _is_item(lines: list[str]) -> bool:
    return bool(label_of(lines[0])) and not any(map(label_of, lines[1:]))


def _until_a_label_repeats(items: Iterable[Block]) -> Iterator[list[Block]]:
    run: list[Block] = []
    labels: set[str] = set()
    for item in items:
        label = label_of(item[1][0])
        if label in labels and not is_bullet(label):
            yield run
            run, labels = [], set()
        run.append(item)
        labels.add(label)
    yield run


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


def _join(lines: list[str], over_stops: bool = False, in_list: bool = False) -> list[str]:
    """Undo the wrapping. A short line before a capital, such as a title, stays apart."""
    groups = [[lines[0]]]
    for (before, line), full in zip(pairwise(lines), _full(lines), strict=True):
        runs_on = (full or line[0].islower()) and (over_stops or not CLOSED.search(before))
        if in_list:
            runs_on = (runs_on or line[0].islower()) and not label_of(line)
        if runs_on:
            groups[-1].append(line)
        else:
            groups.append([line])
    return [unwrap(group) for group in groups]
