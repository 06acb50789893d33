"""Ordering anyone's text. torch is only imported once a model is needed."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import get_args

from rebart.data.documents import arrange
from rebart.errors import UserError
from rebart.files import digest, file_digest
from rebart.models.cards import CARD, WEIGHTS, read_card
from rebart.models.settings import UNITS_PER_PASS, Quality
from rebart.resources import RELEASED_MODEL

MOST_UNITS = 300
DOCUMENTS_AT_ONCE = 128


@dataclass(frozen=True)
class Ordering:
    """A document in its order."""

    order: list[int]  #: For each sentence of the result, its index in the input.
    sentences: list[str]  #: The result. None is lost, doubled or altered.
    confidence: float  #: An estimate of the chance that the whole order is right.
    note: str | None = None  #: Says so if the model did not see the document whole.


class Orderer:
    """A loaded model. Several threads can share one, and it pickles as the path of its folder."""

    def __init__(self, folder: Path, device: str) -> None:
        from rebart.models.loading import load_folder

        self.model = load_folder(folder, device)
        self.calibrations = read_card(folder).calibrations
        self._origin = (folder.absolute(), device, _folder_digest(folder))

    def __reduce__(self) -> tuple[object, ...]:
        """`datasets.map` hashes the pickle of whatever its function uses, so that must be small."""
        return _unpickle, self._origin

    def order(self, sentences: Sequence[str], quality: Quality = "fast") -> Ordering:
        """Order one document. If the model did not see it whole, there is a warning."""
        [ordering] = self.order_many([sentences], quality)
        if ordering.note:
            warnings.warn(f"The document {ordering.note}.", stacklevel=2)
        return ordering

    def order_many(
        self, documents: Iterable[Sequence[str]], quality: Quality = "fast"
    ) -> Iterator[Ordering]:
        """Order documents in batches. It is lazy, so there can be any number of them."""
        from rebart.models.search import Search

        if quality not in get_args(Quality):
            raise UserError(f"Unknown quality {quality!r}: use fast or best.")
        search = Search(self.model, quality, self.calibrations.get(quality))
        checked = (checked_units(units, f"Document {i}") for i, units in enumerate(documents))
        while batch := list(islice(checked, DOCUMENTS_AT_ONCE)):
            for units, result in zip(batch, search(batch), strict=True):
                note = _note(len(units), result.truncated)
                yield Ordering(result.order, arrange(units, result.order), result.confidence, note)


def load(path: str | Path | None = None, device: str = "auto") -> Orderer:
    """The released model, or the one in a folder that `rebart train` or `rebart export` wrote.

    `device` is auto, cpu, cuda or cuda:N. The backbone is downloaded when it is first needed.
    """
    return Orderer(RELEASED_MODEL if path is None else Path(path).expanduser(), device)


def order(
    sentences: Sequence[str], quality: Quality = "fast", model: str | Path | None = None
) -> Ordering:
    """Order one document with the released model, or that in `model`. It then stays loaded."""
    units = checked_units(sentences, "The document")
    if len(units) == 1:
        return Ordering([0], units, 1.0)
    return _load_once(model and Path(model).expanduser().absolute()).order(units, quality)


def checked_units(units: Iterable[str], place: str) -> list[str]:
    """`units` as a list, if it is a document that can be ordered. `place` names it in an error."""
    listed = list(units) if isinstance(units, Iterable) and not isinstance(units, str) else None
    if not (listed and all(isinstance(unit, str) for unit in listed)):
        raise UserError(f"{place} must be a list of one or more sentences, each a string.")
    if len(listed) > MOST_UNITS:
        raise UserError(
            f"{place} has {len(listed):,} units, and the limit is {MOST_UNITS}: split it, or "
            "order its paragraphs with --unit paragraph."
        )
    try:
        "".join(listed).encode()
    except UnicodeError:
        raise UserError(f"{place} holds a lone surrogate, which is no text: remove it.") from None
    return listed


def _note(units: int, truncated: bool) -> str | None:
    if units > UNITS_PER_PASS:
        return f"has over {UNITS_PER_PASS} units, and was ordered from overlapping subsets"
    if units > 1 and truncated:
        return "has one or more long units, of which the model saw only a part"
    return None


def _folder_digest(folder: Path) -> str:
    return digest([file_digest(folder / name) for name in (CARD, WEIGHTS)])


def _unpickle(folder: Path, device: str, content: str) -> Orderer:
    if _folder_digest(folder) != content:
        raise UserError(f"The model in {folder} has changed since it was loaded: load it again.")
    return load(folder, device)


_load_once = lru_cache(maxsize=1)(load)
