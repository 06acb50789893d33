"""Ordering anyone's text. torch is only imported once a model is needed."""

import gc
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress, islice
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from rebart.documents import arrange
from rebart.errors import UserError
from rebart.files import digest, file_digest
from rebart.ordering.folders import CARD, WEIGHTS, load_folder, read_card
from rebart.ordering.queries import (
    SUBSETS_ABOVE,
    Hold,
    Quality,
    Query,
    checked_query,
)
from rebart.readers.labels import split_labels
from rebart.resources import RELEASED_MODEL

if TYPE_CHECKING:
    from rebart.method.decoding import ScoredOrder
    from rebart.ordering.search import Search

MOST_CANDIDATES = 20
DOCUMENTS_AT_ONCE = 128
IN_SUBSETS = f"has over {SUBSETS_ABOVE} units, and was ordered from overlapping subsets"
TRUNCATED = "has one or more long units, of which the model saw only a part"


@dataclass(frozen=True)
class Ordering:
    """A document in its order."""

    order: list[int]  #: For each sentence of the result, its index in the input.
    sentences: list[str]  #: The result. None is lost, doubled or altered.
    confidence: float  #: An estimate of the chance that the whole order is right.
    note: str | None = None  #: Says so if the model did not see the document whole.


@dataclass(frozen=True)
class Candidate:
    """One of a document's likeliest orders."""

    order: list[int]  #: For each sentence of the result, its index in the input.
    sentences: list[str]  #: The result.
    probability: float  #: The model's own, not calibrated. All allowed orders add up to 1.


class PartlySeen(UserWarning):
    """The model did not see a document whole."""


class Orderer:
    """A loaded model. Several threads can share one, and it pickles as the path of its folder."""

    def __init__(self, folder: Path, device: str, hide_labels: bool) -> None:
        with collector_paused():
            self.model = load_folder(folder, device)
        self.calibrations = read_card(folder).calibrations
        self._hide_labels = hide_labels
        self._origin = (folder.absolute(), device, hide_labels, _folder_digest(folder))

    def __reduce__(self) -> tuple[object, ...]:
        """`datasets.map` hashes the pickle of whatever its function uses, so that must be small."""
        return _unpickle, self._origin

    def order(
        self, sentences: Sequence[str], quality: Quality = "fast", hold: Hold | None = None
    ) -> Ordering:
        """Order one document. If the model did not see it whole, there is a warning.

        `hold` maps a sentence's index in the input to its position in the result: `{2: 0}` opens
        with the third sentence, and `{-1: -1}` keeps the last one last.
        """
        [ordering] = self.order_many([sentences], quality, hold)
        _warn(ordering.note)
        return ordering

    def order_many(
        self,
        documents: Iterable[Sequence[str]],
        quality: Quality = "fast",
        hold: Hold | None = None,
    ) -> Iterator[Ordering]:
        """Order documents in batches. It is lazy, so there can be any number of them."""
        search = self._search(quality)
        for batch in _batches(documents, hold, one_pass=False):
            yield from map(_ordering, batch, search([Query(self._texts(s), h) for s, h in batch]))

    def top_orders(
        self,
        sentences: Sequence[str],
        k: int = 5,
        quality: Quality = "fast",
        hold: Hold | None = None,
    ) -> list[Candidate]:
        """The `k` (1 to 20) likeliest orders that a beam search finds, the likeliest first."""
        if not (isinstance(k, Integral) and 1 <= k <= MOST_CANDIDATES):
            raise UserError(f"k must be a whole number from 1 to {MOST_CANDIDATES}, not {k!r}.")
        units, held = checked_query(sentences, "The document", hold, one_pass=True)
        [beam] = self._search(quality).likeliest([Query(self._texts(units), held)], width=2 * k + 2)
        _warn(self.note_on(units))
        return [Candidate(o.order, arrange(units, o.order), o.probability) for o in beam[:k]]

    def log_probability(self, sentences: Sequence[str], quality: Quality = "fast") -> float:
        """The natural logarithm of the probability of this order, among all of these sentences'.

        Of two drafts with the same sentences, the model prefers the one with the higher value.
        It is the probability of the numbers: the text target, if the model has one, takes no part.
        """
        units, _ = checked_query(sentences, "The document", one_pass=True)
        _warn(self.note_on(units))
        return next(self.log_probabilities([units], quality))

    def log_probabilities(
        self, documents: Iterable[Sequence[str]], quality: Quality = "fast"
    ) -> Iterator[float]:
        """`log_probability` in batches, lazily, and with no warnings."""
        search = self._search(quality)
        for batch in _batches(documents, hold=None, one_pass=True):
            yield from search.log_probabilities([self._texts(units) for units, _ in batch])

    def note_on(self, units: Sequence[str]) -> str | None:
        """Says so if one pass, as in `top_orders` and `log_probability`, cannot read it whole."""
        truncated = len(units) > 1 and self.model.format.source(self._texts(units)).truncated
        return TRUNCATED if truncated else None

    def _texts(self, units: Sequence[str]) -> Sequence[str]:
        """What the model reads. It would follow labels, and not the text."""
        return [unit.text for unit in split_labels(units)] if self._hide_labels else units

    def _search(self, quality: Quality) -> "Search":
        from rebart.ordering.search import Search

        if quality not in get_args(Quality):
            raise UserError(f"Unknown quality {quality!r}: use fast or best.")
        return Search(self.model, quality, self.calibrations.get(quality))


def load(path: str | Path | None = None, device: str = "auto", hide_labels: bool = True) -> Orderer:
    """The released model, or the one in a folder that `rebart train` or `rebart export` wrote.

    `device` is auto, cpu, cuda, cuda:N or mps (Apple's GPU, which we have not tried). The backbone
    is downloaded when it is first needed. Labels that form a series, such as "1." or "Step 2:", are
    returned with their sentences, but the model reads them only if `hide_labels` is false.
    """
    return Orderer(RELEASED_MODEL if path is None else Path(path).expanduser(), device, hide_labels)


def order(
    sentences: Sequence[str],
    quality: Quality = "fast",
    model: str | Path | None = None,
    hold: Hold | None = None,
) -> Ordering:
    """Order one document with the released model, or that in `model`. It then stays loaded."""
    units, _ = checked_query(sentences, "The document", hold)
    if len(units) == 1:
        return Ordering([0], list(units), 1.0)
    return _load_once(model and Path(model).expanduser().absolute()).order(units, quality, hold)


@contextmanager
def collector_paused() -> Iterator[None]:
    """Importing torch makes many lasting objects, and searching them for garbage takes a second."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _batches(
    documents: Iterable[Sequence[str]], hold: Hold | None, one_pass: bool
) -> Iterator[list[Query]]:
    queries = (checked_query(d, f"Document {i}", hold, one_pass) for i, d in enumerate(documents))
    while batch := list(islice(queries, DOCUMENTS_AT_ONCE)):
        yield batch


def _ordering(query: Query, found: "ScoredOrder") -> Ordering:
    truncated = len(found.order) > 1 and any(source.truncated for source in found.sources)
    notes = compress((IN_SUBSETS, TRUNCATED), (len(found.sources) > 1, truncated))
    note = "; it also ".join(notes) or None
    return Ordering(found.order, arrange(query.sentences, found.order), found.probability, note)


def _warn(note: str | None) -> None:
    if note:
        warnings.warn(f"The document {note}.", PartlySeen, stacklevel=3)


def _folder_digest(folder: Path) -> str:
    return digest([file_digest(folder / name) for name in (CARD, WEIGHTS)])


def _unpickle(folder: Path, device: str, hide_labels: bool, content: str) -> Orderer:
    if _folder_digest(folder) != content:
        raise UserError(f"The model in {folder} has changed since it was loaded: load it again.")
    return load(folder, device, hide_labels)


_load_once = lru_cache(maxsize=1)(load)
