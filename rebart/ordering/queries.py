"""What can be asked of a model, and within which limits."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, Literal, NamedTuple

from rebart.errors import UserError

Hold = Mapping[int, int]  # a sentence's index in the input -> its position in the result
Quality = Literal["fast", "best"]  # the decodings that users can ask for
# An evaluation can also try parts of `best`, or choose between the true order and a random one.
Decoding = Literal["fast", "beam", "agreement", "best", "contrast"]
MOST_UNITS = 300
UNITS_PER_PASS = 40  # the most sentences or paragraphs that are trained on, or read, at once
SUBSETS_ABOVE = 30  # a longer document is ordered better in subsets than in one pass


class Query(NamedTuple):
    """Sentences to be ordered, some of which may be held at given positions."""

    sentences: Sequence[str]
    hold: Hold


def checked_sentences(units: Any, location: str) -> list[str]:
    if isinstance(units, Mapping) or hasattr(units, "columns"):  # these iterate over their names
        raise UserError(
            f"{location} has named fields, and is no list of sentences: give the field that holds "
            'them, like row["sentences"] or dataset["sentences"].'
        )
    listed = list(units) if isinstance(units, Iterable) and not isinstance(units, str) else None
    if not (listed and all(isinstance(unit, str) for unit in listed)):
        raise UserError(f"{location} must be a list of one or more sentences, each a string.")
    try:
        "".join(listed).encode()
    except UnicodeError:
        raise UserError(
            f"{location} holds a lone surrogate, which is no text: remove it."
        ) from None
    return listed


def checked_query(
    units: Iterable[str],
    location: str,
    hold: Hold | None = None,
    one_pass: bool = False,
    how: str = "",
) -> Query:
    """`units` as a list, and `hold` counted from the start. `location` and `how` are for errors."""
    listed = checked_sentences(units, location)
    limit, purpose = (UNITS_PER_PASS, " for probabilities") if one_pass else (MOST_UNITS, "")
    if len(listed) > limit:
        raise UserError(
            f"{location} has {len(listed):,} units, and the limit{purpose} is {limit}: split it, "
            f"or order its paragraphs{how}."
        )
    return Query(listed, {} if hold is None else _checked_hold(hold, len(listed), location))


def _checked_hold(hold: Hold, size: int, location: str) -> dict[int, int]:
    numbers = [*hold, *hold.values()] if isinstance(hold, Mapping) else [hold]
    if not (isinstance(hold, Mapping) and all(isinstance(n, Integral) for n in numbers)):
        raise UserError("hold must map sentences' indices to their positions, like {0: 0}.")
    if outside := [number for number in numbers if not -size <= number < size]:
        raise UserError(
            f"{location} has {size} units, so it has no place {outside[0]} to hold: count from 0."
        )
    pairs = {(int(unit) % size, int(position) % size) for unit, position in hold.items()}
    held = dict(pairs)
    if not len(pairs) == len(held) == len(set(held.values())):
        raise UserError(f"{location} would hold a unit at two places, or two at one: drop a hold.")
    return held
