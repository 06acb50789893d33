"""Scoring a text model in other ways, since the paper does not say which it used."""

from typing import Literal, get_args

from rebart.analysis.estimates import Predictions, scores
from rebart.documents import NO_PLACE
from rebart.experiments.records import Prediction
from rebart.metrics import repair
from rebart.statistics import Estimate, NoEvidence

Matching = Literal["strict", "loose", "repaired"]
MATCHINGS = get_args(Matching)


def matched(predictions: Predictions, matching: Matching) -> list[Prediction]:
    """A text model's predictions under one of three rules. Other models' are left as they are.

    `loose` is the book's: an altered sentence stands for the one that it resembles. Under `strict`
    it stands for none, and makes the output invalid. Under `repaired`, an output that leaves out a
    sentence can be a perfect match too, once it has been repaired.
    """

    def order(p: Prediction) -> list[int]:
        if p.verbatim is False and matching == "strict":
            return [*(p.predicted if p.copies is None else p.copies), NO_PLACE]
        if p.verbatim is False and matching == "repaired":
            return repair(p.predicted, len(p.gold))
        return p.predicted

    return [p.model_copy(update={"predicted": order(p)}) for p in predictions]


def capped(predictions: Predictions, tokens: int) -> list[Prediction]:
    """The predictions, had each output been cut off at so many tokens: one of `OUTPUT_CAPS`."""
    if any(p.capped is None for p in predictions):
        raise NoEvidence("the record is older than the caps")
    return [
        p.model_copy(update=dict(p.capped[tokens])) if p.capped and tokens in p.capped else p
        for p in predictions
    ]


def scores_under(predictions: Predictions, matching: Matching) -> dict[str, int | Estimate]:
    """A table's row. Strict Acc and τ need `copies`, which older records lack."""
    row = scores(matched(predictions, matching))
    if matching == "strict" and any(p.copies is None for p in predictions):
        del row["Acc (pooled)"], row["τ"]
    return row
