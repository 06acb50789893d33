"""Ordering anyone's text. torch is only imported once a model is needed."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from rebart.data.documents import arrange
from rebart.errors import UserError
from rebart.files import digest
from rebart.models.long_documents import order_in_subsets

if TYPE_CHECKING:
    from rebart.models.network import ReBart

Quality = Literal["fast", "best"]
ONE_PASS = 40
MOST_UNITS = 300
DOCUMENTS_AT_ONCE = 128


@dataclass(frozen=True)
class Ordering:
    order: list[int]  # order[i] is the index, in the input, of the result's i-th sentence
    sentences: list[str]
    confidence: float
    note: str | None = None  # says so if the model did not see the document whole


@dataclass(frozen=True)
class Orderer:
    """A loaded model."""

    model: "ReBart"

    def order(self, sentences: Sequence[str], quality: Quality = "fast") -> Ordering:
        [ordering] = self.order_many([sentences], quality)
        if ordering.note:
            warnings.warn(f"The document {ordering.note}.", stacklevel=2)
        return ordering

    def order_many(
        self, documents: Iterable[Sequence[str]], quality: Quality = "fast"
    ) -> Iterator[Ordering]:
        """Faster than one by one, and lazy, so that there can be any number of documents."""
        if quality not in ("fast", "best"):
            raise UserError(f"Unknown quality {quality!r}: use fast or best.")
        checked = (checked_units(units, f"Document {i}") for i, units in enumerate(documents))
        while batch := list(islice(checked, DOCUMENTS_AT_ONCE)):
            short = iter(self._order_each([u for u in batch if len(u) <= ONE_PASS], quality))
            for units in batch:
                if len(units) <= ONE_PASS:
                    order, confidence = next(short)
                else:
                    neutral, each = _neutral(units), partial(self._order_each, quality=quality)
                    found, confidence = order_in_subsets(arrange(units, neutral), each)
                    order = [neutral[place] for place in found]
                yield Ordering(order, arrange(units, order), confidence, self._note(units))

    def _order_each(
        self, documents: list[list[str]], quality: Quality
    ) -> list[tuple[list[int], float]]:
        from rebart.models.agreement import agree
        from rebart.models.decoding import constrain, ready

        neutral = [_neutral(units) for units in documents]
        inputs = list(map(arrange, documents, neutral))
        if quality == "fast":
            found = constrain(self.model, [self.model.format.source(units) for units in inputs])
        else:
            with ready(self.model):
                found = [agree(self.model, units) for units in inputs]
        pairs = zip(neutral, found, strict=True)
        return [([places[i] for i in each.order], each.confidence) for places, each in pairs]

    def _note(self, units: list[str]) -> str | None:
        if len(units) > ONE_PASS:
            return f"has over {ONE_PASS} units, and was ordered from overlapping subsets"
        if len(units) > 1 and self.model.format.source(units).shortened:
            return "is long, so the model saw only the beginnings of its longest units"
        return None


def load(path: str | Path | None = None, device: str = "auto") -> Orderer:
    """The model in a folder that `rebart train` wrote."""
    if path is None:
        raise UserError(
            "No trained weights come with rebart yet: make a model with `rebart train`, and give "
            "its folder to --model or to rebart.load."
        )
    from rebart.models.saved import load_model

    model = load_model(Path(path).expanduser(), device)
    model.finish()
    return Orderer(model)


def order(
    sentences: Sequence[str], quality: Quality = "fast", model: str | Path | None = None
) -> Ordering:
    """Order one document. The model stays loaded for the next call."""
    units = checked_units(sentences, "The document")
    if len(units) == 1:
        return Ordering([0], units, 1.0)
    return _kept(model and Path(model).absolute()).order(units, quality)


def checked_units(units: Iterable[str], place: str) -> list[str]:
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


def _neutral(units: list[str]) -> list[int]:
    """An order that follows from the texts alone, so that the input's cannot sway the result."""
    whole = digest(sorted(units))
    return sorted(range(len(units)), key=lambda place: digest([whole, units[place]]))


_kept = lru_cache(maxsize=1)(load)
