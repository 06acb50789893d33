"""Other systems' predictions, from the files that a profile's `[predictions]` names."""

from collections.abc import Sequence

from rebart.errors import UserError
from rebart.experiments.profiles import OutsidePredictions
from rebart.experiments.records import Prediction
from rebart.progress import say
from rebart.readers.predictions import by_id, read_predictions


def read_outside(entry: OutsidePredictions, main: Sequence[Prediction]) -> list[Prediction]:
    """The entry's predictions for exactly the documents of `main`, the main run's on that split.

    Those may be a sample. With no corpus at hand, they are all that is known to be in the split.
    """
    run, split = f"marker-{entry.corpus}", f"{entry.corpus}'s {entry.split} split"
    remedy = f"give the system the output of `rebart shuffle {entry.corpus} --split {entry.split}`"
    if not main:
        raise UserError(
            f"{entry.file} cannot be checked, as no run {run} was tested on {split}: check its "
            "`corpus` and `split`, or add that corpus to the profile's [corpora]."
        )
    rows = by_id(read_predictions(entry.file, entry.field))
    if missing := [ours.id for ours in main if ours.id not in rows]:
        raise UserError(
            f"{entry.file} lacks {len(missing):,} of the {len(main):,} documents of {split} that "
            f"{run} was tested on, such as {missing[0]!r}: {remedy}, and keep its ids. "
            "`rebart compare` takes a part of a split."
        )
    for ours in main:
        if rows[ours.id].gold != ours.gold:
            raise UserError(
                f"{rows[ours.id].location} has another shuffle than the book's: {remedy}."
            )
    if others := len(rows.keys() - {ours.id for ours in main}):
        say(f"{entry.file}: {others:,} rows are left out, as {run} was not tested on them.")
    return [Prediction(id=p.id, gold=p.gold, predicted=rows[p.id].predicted) for p in main]
