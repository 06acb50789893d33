"""Cutting an article into runs of sentences, which are then ordered as sentences are."""

from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise

from rebart.documents import Document, permutation


def cut(document: Document, count: int, ends: int | None = None) -> Document | None:
    """`count` fragments, or None if there would be fewer than two or an empty one.

    The leftover sentences go to fragments at random, or a length would give a position away.
    With `ends`, a fragment keeps only so many of its first sentences, and of its last.
    """
    sentences = document.sentences
    if not 2 <= count <= len(sentences):
        return None
    size, leftover = divmod(len(sentences), count)
    sizes = (size + (lot < leftover) for lot in permutation(count, "leftover", sentences))
    runs = [sentences[start:end] for start, end in pairwise([0, *accumulate(sizes)])]
    if ends:
        runs = [run[:ends] + run[ends:][-ends:] for run in runs]
    return Document(document.id, tuple(map(" ".join, runs)))


def in_fragments(
    whole: Iterable[Document], count: int, length: int | None = None
) -> Iterator[Document]:
    """Each long enough document as `count` fragments: of `length` sentences, or of all of it."""
    for document in whole:
        if len(document.sentences) >= count * (length or 1):
            part = document.sentences[: length and count * length]
            yield from filter(None, [cut(Document(document.id, part), count)])
