"""Ordering documents of any length, as users get it and as the released model is scored."""

from collections.abc import Sequence
from dataclasses import dataclass

from rebart.data.documents import arrange
from rebart.files import digest
from rebart.models.agreement import agree
from rebart.models.cards import Calibration
from rebart.models.decoding import constrain, ready
from rebart.models.long_documents import order_in_subsets
from rebart.models.network import ReBart
from rebart.models.settings import ONE_PASS, Decoding

SHUFFLES = BEAM = 4
SEARCHES = {"beam": (1, BEAM), "agreement": (SHUFFLES, 1), "best": (SHUFFLES, BEAM)}


@dataclass(frozen=True)
class Found:
    order: list[int]
    confidence: float
    shortened: bool
    source_tokens: int  # of one shuffle of each pass


@dataclass(frozen=True)
class Search:
    model: ReBart
    decoding: Decoding
    calibration: Calibration | None = None

    def __call__(self, documents: Sequence[Sequence[str]]) -> list[Found]:
        short = iter(self._in_one_pass([units for units in documents if len(units) <= ONE_PASS]))
        return [next(short) if len(u) <= ONE_PASS else self._in_subsets(u) for u in documents]

    def _in_one_pass(self, documents: Sequence[Sequence[str]]) -> list[Found]:
        neutral = [_neutral(units) for units in documents]
        inputs = list(map(arrange, documents, neutral))
        sources = [self.model.format.source(units) for units in inputs]
        if self.decoding == "fast":
            ordered = constrain(self.model, sources)
        else:
            with ready(self.model):
                ordered = [agree(self.model, units, *SEARCHES[self.decoding]) for units in inputs]
        calibrate = self.calibration or (lambda probability, _: probability)
        return [
            Found(
                [places[i] for i in each.order],
                calibrate(each.confidence, len(places)),
                source.shortened,
                len(source.tokens),
            )
            for places, source, each in zip(neutral, sources, ordered, strict=True)
        ]

    def _in_subsets(self, units: Sequence[str]) -> Found:
        neutral, passes = _neutral(units), list[Found]()

        def order_each(subsets: list[list[str]]) -> list[tuple[list[int], float]]:
            found = self._in_one_pass(subsets)
            passes.extend(found)
            return [(each.order, each.confidence) for each in found]

        order, confidence = order_in_subsets(arrange(units, neutral), order_each)
        shortened, tokens = any(p.shortened for p in passes), sum(p.source_tokens for p in passes)
        return Found([neutral[place] for place in order], confidence, shortened, tokens)


def _neutral(units: Sequence[str]) -> list[int]:
    """An order that follows from the texts alone, so that the input's cannot sway the result."""
    whole = digest(sorted(units))
    return sorted(range(len(units)), key=lambda place: digest([whole, units[place]]))
