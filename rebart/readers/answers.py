"""Orders as files spell them, and the true order that a row of shuffled sentences holds."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from numbers import Real
from typing import Any

from rebart.documents import NO_PLACE
from rebart.errors import UserError
from rebart.readers.rows import plain

Fields = dict[str, Any]  # a row, by the plain names of its keys
SAYS_SHUFFLED = re.compile("(?<!un)(shuf|jumbled|scrambled)")
# What a model, NumPy or torch prints around the numbers of an order.
WRAPPING = re.compile(
    r"</?s>|<eos>|<pad>|\[orig\]|\b(np\.\w+|array|tensor)\(|\b(dtype|device)=\S+|[,;()\[\]'\"]"
)
PLACE = r"(?<![\w.])-?\d++(?!\w|\.\d)"
PLACES = re.compile(rf"{PLACE}(?:(?:[ \t,;>→]|-+>|=>|(?<=\d)-|\b(?:and )?then\b)++{PLACE})+")
PLACE_A_LINE = re.compile(r"^[ \t-]*+(\d++)[ \t,]*+\n(?=[ \t-]*+\d++[ \t,]*+$)", re.MULTILINE)
LIST_NUMBER = re.compile(r"^[ \t]*+\d++[.)][ \t]", re.MULTILINE)
DECORATION = re.compile(r"""(?i:\bsentence ?#?|\bS)(?=\d)|[*_`'"()\[\]<\r]""")


def parse_order(value: object) -> list[int] | None:
    """Read `[2, 0, 1]`, `2 0 1`, `<S2> <S0> <S1>`, or an order as Python or NumPy prints it.

    A word that names no place becomes `NO_PLACE`. Returns None for a value that is no order at all.
    """
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, tuple | range):
        value = list(value)
    if isinstance(value, list) and all(type(item) is int for item in value):
        return value
    if isinstance(value, list) and all(isinstance(item, Real | str) for item in value):
        value = " ".join(map(str, value))
    if not isinstance(value, str):
        return None
    return list(map(_place, WRAPPING.sub(" ", re.sub(r"<S(\d+)>", r" \1 ", value)).split()))


def parse_answer(value: object) -> list[int] | None:
    """A system's answer: an order, nothing at all, or words, whose last list of places counts."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return []
    order = parse_order(value)
    if not (isinstance(value, str) and NO_PLACE in (order or ())):
        return order
    if len(LIST_NUMBER.findall(value)) > 1:  # as in "1. Sentence 2", an item a line
        value = LIST_NUMBER.sub("", value)
    text = PLACE_A_LINE.sub(r"\1, ", DECORATION.sub(" ", value))
    lists = PLACES.findall(text)
    return list(map(_place, re.findall(PLACE, lists[-1]))) if lists else [NO_PLACE]


def _place(word: str) -> int:
    is_number = re.fullmatch(r"[0-9]{1,9}(\.[0-9]*(e\+0[0-8])?)?", word)
    return int(float(word)) if is_number and float(word).is_integer() else NO_PLACE


def gold_of(location: str, row: Fields, column: str, units: list[str]) -> list[int] | None:
    """The true order of a row that says it is shuffled; empty if it does not give one."""
    key = "orig_sents" if column == "shufsents" else "gold"
    value = _merged(row).get(plain(key))
    gold = _places(value, units) or parse_order(value) or []
    if key == "gold" and "order" in row:  # `rebart order` has since moved the sentences
        return None
    if gold and sorted(gold) == list(range(len(units))):
        return gold
    # Beside other columns, or in another shape, `gold` is some other kind of label.
    is_meant = column == "sentences" and len(gold) == len(units) and NO_PLACE not in gold
    if value and (key == "orig_sents" or is_meant):
        raise UserError(f"{location}: {key} must hold each of 0 to {len(units) - 1} once.")
    return [] if SAYS_SHUFFLED.search(column) else None


def order_column(rows: Iterable[Fields], column: str) -> str:
    """A column that holds an order in every row, and not always the one in which `column` is.

    Only `gold` says how it is meant. Any other may list sentences by position, or the reverse.
    """
    orders = defaultdict(list)
    for row in map(_merged, rows):
        own = {column, "order"} if "confidence" in row else {column}  # `rebart order` applied it
        for name, value in row.items():
            if value and name not in own and not SAYS_SHUFFLED.search(name):
                orders[name].append(_places(value, row.get(column)) or _counters(value))
    return next((name for name, each in orders.items() if _are_orders(each)), "")


def _merged(row: Fields) -> Fields:
    """With `answer0`, `answer1`, ... as one list, `answer`."""
    numbered = defaultdict(list)
    for name, value in row.items():
        if (match := re.fullmatch(r"(\D+)(\d{1,4})", name)) and value not in ("", None):
            numbered[match[1]].append((int(match[2]), value))
    lists = {stem: sorted(cells, key=lambda cell: cell[0]) for stem, cells in numbered.items()}
    return {stem: [value for _, value in cells] for stem, cells in lists.items()} | row


def _places(texts: Any, units: Any) -> list[int]:
    """Where each of `texts` is among `units`, if they are the same texts."""
    if not (isinstance(texts, list) and isinstance(units, list)):
        return []
    places = defaultdict(list)
    for place, unit in reversed(list(enumerate(units))):
        places[repr(unit)].append(place)
    same = sorted(map(repr, texts)) == sorted(map(repr, units))
    return [places[repr(text)].pop() for text in texts] if same else []


def _counters(value: Any) -> list[int]:
    """The numbers of `2 0 1`, or the letters' ranks in `QRPS` or `B-A-C`."""
    if re.fullmatch(r"\W*+([A-Z]\W*+)++", str(value)):
        return [ord(letter) for letter in str(value) if letter.isalpha()]
    return parse_order(value) or [NO_PLACE]


def _are_orders(orders: list[list[int]]) -> bool:
    return any(order != sorted(order) for order in orders) and all(
        NO_PLACE not in order and sorted(order) == list(range(min(order), min(order) + len(order)))
        for order in orders
    )
