"""Reading an order out of generated text, which the paper leaves open.

The text is cut into sentences, and these are matched one to one with the input's. It is done on
tokens, and a faithful copy of an input sentence is recognised before any punctuation is trusted,
so that a perfect output is never lost to an abbreviation or to a missing full stop.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise

from scipy.optimize import linear_sum_assignment

Tokens = list[int]
# Unrelated sentences share a full stop and a word or two, which must not count as a match.
MIN_SIMILARITY = 0.25


def align(
    output: Tokens, sentences: Sequence[Tokens], ends_sentence: Callable[[int], bool]
) -> tuple[list[int], bool]:
    """The places of the sentences that `output` follows, and whether it is just a copy of them.

    A sentence that was left out has no place in the result. Text that matches none is passed over.
    """
    segments = _segments(output, sentences, ends_sentence)
    if not segments:
        return [], False
    similarity = [[_overlap(segment, sentence) for sentence in sentences] for segment in segments]
    pairs = zip(*linear_sum_assignment(similarity, maximize=True), strict=True)
    places = [int(place) for row, place in pairs if similarity[row][place] >= MIN_SIMILARITY]
    return places, sorted(segments) == sorted(sentences)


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
