"""Ordering anyone's text. torch is only imported once a model is needed."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress, islice
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from rebart.data.documents import Hold, Query, arrange
from rebart.errors import UserError
from rebart.files import digest, file_digest
from rebart.models.cards import CARD, WEIGHTS, read_card
from rebart.models.settings import SUBSETS_ABOVE, UNITS_PER_PASS, Quality
from rebart.resources import RELEASED_MODEL

if TYPE_CHECKING:
    from rebart.models.search import Search, SearchResult

MOST_UNITS = 300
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

    def __init__(self, folder: Path, device: str, *, brief: bool = False) -> None:
        from rebart.models.loading import load_folder

        self.model = load_folder(folder, device, brief=brief)
        self.calibrations = read_card(folder).calibrations
        self._origin = (folder.absolute(), device, _folder_digest(folder))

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
        numbered = enumerate(documents)
        checked = (checked_document(units, f"Document {i}", hold) for i, units in numbered)
        while batch := list(islice(checked, DOCUMENTS_AT_ONCE)):
            texts, holds = zip(*batch, strict=True)
            yield from map(_ordering, texts, search(texts, holds))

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
        units, held = checked_document(sentences, "The document", hold, one_pass=True)
        [found] = self._search(quality).likeliest([Query(units, held)], width=2 * k + 2)
        _warn(self.note_on(units))
        return [Candidate(h.order, arrange(units, h.order), h.probability) for h in found[:k]]

    def log_probability(self, sentences: Sequence[str], quality: Quality = "fast") -> float:
        """The natural logarithm of the probability of this order, among all of these sentences'.

        Of two drafts with the same sentences, the model prefers the one with the higher value.
        It is the probability of the numbers: the text target, if the model has one, takes no part.
        """
        units, _ = checked_document(sentences, "The document", one_pass=True)
        _warn(self.note_on(units))
        return self._search(quality).log_probabilities([units])[0]

    def note_on(self, units: Sequence[str]) -> str | None:
        """Says so if one pass, as in `top_orders` and `log_probability`, cannot read it whole."""
        return TRUNCATED if len(units) > 1 and self.model.format.source(units).truncated else None

    def _search(self, quality: Quality) -> "Search":
        from rebart.models.search import Search

        if quality not in get_args(Quality):
            raise UserError(f"Unknown quality {quality!r}: use fast or best.")
        return Search(self.model, quality, self.calibrations.get(quality))


def load(path: str | Path | None = None, device: str = "auto") -> Orderer:
    """The released model, or the one in a folder that `rebart train` or `rebart export` wrote.

    `device` is auto, cpu, cuda, cuda:N or mps (Apple's GPU, which we have not tried). The backbone
    is downloaded when it is first needed.
    """
    return Orderer(RELEASED_MODEL if path is None else Path(path).expanduser(), device)


def order(
    sentences: Sequence[str],
    quality: Quality = "fast",
    model: str | Path | None = None,
    hold: Hold | None = None,
) -> Ordering:
    """Order one document with the released model, or that in `model`. It then stays loaded."""
    units, _ = checked_document(sentences, "The document", hold)
    if len(units) == 1:
        return Ordering([0], units, 1.0)
    return _load_once(model and Path(model).expanduser().absolute()).order(units, quality, hold)


def checked_document(
    units: Iterable[str], place: str, hold: Hold | None = None, one_pass: bool = False
) -> tuple[list[str], dict[int, int]]:
    """`units` as a list, and `hold` counted from the start. `place` names them in an error."""
    if isinstance(units, Mapping) or hasattr(units, "columns"):  # these iterate over their names
        raise UserError(
            f"{place} has named fields, and is no list of sentences: give the field that holds "
            'them, like row["sentences"] or dataset["sentences"].'
        )
    listed = list(units) if isinstance(units, Iterable) and not isinstance(units, str) else None
    if not (listed and all(isinstance(unit, str) for unit in listed)):
        raise UserError(f"{place} must be a list of one or more sentences, each a string.")
    limit, purpose = (UNITS_PER_PASS, " for probabilities") if one_pass else (MOST_UNITS, "")
    if len(listed) > limit:
        raise UserError(
            f"{place} has {len(listed):,} units, and the limit{purpose} is {limit}: split it, or "
            "order its paragraphs with --unit paragraph."
        )
    try:
        "".join(listed).encode()
    except UnicodeError:
        raise UserError(f"{place} holds a lone surrogate, which is no text: remove it.") from None
    return listed, {} if hold is None else _checked_hold(hold, len(listed), place)


def _checked_hold(hold: Hold, size: int, place: str) -> dict[int, int]:
    numbers = [*hold, *hold.values()] if isinstance(hold, Mapping) else [hold]
    if not (isinstance(hold, Mapping) and all(isinstance(n, Integral) for n in numbers)):
        raise UserError("hold must map sentences' indices to their positions, like {0: 0}.")
    if outside := [number for number in numbers if not -size <= number < size]:
        raise UserError(
            f"{place} has {size} units, so it has no place {outside[0]} to hold: count from 0."
        )
    pairs = {(int(unit) % size, int(position) % size) for unit, position in hold.items()}
    held = dict(pairs)
    if not len(pairs) == len(held) == len(set(held.values())):
        raise UserError(f"{place} would hold a unit at two places, or two at one: drop a hold.")
    return held


def _ordering(units: list[str], result: "SearchResult") -> Ordering:
    truncated = result.truncated and len(units) > 1
    notes = compress((IN_SUBSETS, TRUNCATED), (result.in_subsets, truncated))
    note = "; it also ".join(notes) or None
    return Ordering(result.order, arrange(units, result.order), result.confidence, note)


def _warn(note: str | None) -> None:
    if note:
        warnings.warn(f"The document {note}.", PartlySeen, stacklevel=3)


def _folder_digest(folder: Path) -> str:
    return digest([file_digest(folder / name) for name in (CARD, WEIGHTS)])


def _unpickle(folder: Path, device: str, content: str) -> Orderer:
    if _folder_digest(folder) != content:
        raise UserError(f"The model in {folder} has changed since it was loaded: load it again.")
    return load(folder, device)


_load_once = lru_cache(maxsize=1)(load)
