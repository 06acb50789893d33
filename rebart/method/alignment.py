"""Reading an order out of generated text, which the paper leaves open.

The text is cut into sentences, and these are matched one to one with the input's. It is done on
tokens, and a faithful copy of an input sentence is recognised before any punctuation is trusted,
so that a perfect output is never lost to an abbreviation or to a missing full stop.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from scipy.optimize import linear_sum_assignment

from rebart.documents import NO_PLACE

Tokens = list[int]
# Unrelated sentences share a full stop and a word or two, which must not count as a match.
MIN_SIMILARITY = 0.25


class Alignment(NamedTuple):
    places: list[int]  # of the sentences that the text follows; what matches none is passed over
    copies: list[int]  # for each sentence written: the place that it is the first to copy exactly
    verbatim: bool  # whether the text is just the input's sentences, each once


def align(
    output: Tokens, sentences: Sequence[Tokens], ends_sentence: Callable[[int], bool]
) -> Alignment:
    """Match the sentences of `output` with the input's."""
    segments = _segments(output, sentences, ends_sentence)
    if not segments:
        return Alignment([], [], False)
    similarity = [[_overlap(segment, sentence) for sentence in sentences] for segment in segments]
    pairs = zip(*linear_sum_assignment(similarity, maximize=True), strict=True)
    places = [int(place) for row, place in pairs if similarity[row][place] >= MIN_SIMILARITY]
    copies: list[int] = []
    for segment in segments:
        same = (place for place, sentence in enumerate(sentences) if sentence == segment)
        copies.append(next((place for place in same if place not in copies), NO_PLACE))
    return Alignment(places, copies, sorted(segments) == sorted(sentences))


def count_new_words(text: str, given: str) -> int:
    """How many words of `text` are nowhere in `given`. Case and punctuation do not count."""
    written, known = (re.findall(r"[^\W_]+", each.casefold()) for each in (text, given))
    return sum(word not in known for word in written)


def _segments(
    output: Tokens, sentences: Sequence[Tokens], ends_sentence: Callable[[int], bool]
) -> list[Tokens]:
    segments: list[Tokens] = [[]]
    at = 0
    while at < len(output):
        copies = [s for s in sentences if s and output[at : at + len(s)] == s]
        if copies:
            copy = max(copies, key=len)
            segments += [copy, []]
            at += len(copy)
        else:
            segments[-1].append(output[at])
            if ends_sentence(output[at]):
                segments.append([])
            at += 1
    return [segment for segment in segments if segment]


def _overlap(first: Tokens, second: Tokens) -> float:
    """The Dice coefficient of tokens and token pairs: 1 only for a copy, or nearly so."""
    one, other = (Counter([*tokens, *pairwise(tokens)]) for tokens in (first, second))
    return 2 * (one & other).total() / (one.total() + other.total())
