"""Printing numbers, alike in tables and in prose.

A format is Python's, such as `.3f` or `+.1%`, except that `%` does not print a percent sign.
"""

import re
from collections.abc import Iterable
from dataclasses import astuple
from numbers import Integral

import pandas as pd

from rebart.published import Published
from rebart.statistics import Estimate

FORMATS = {"Acc (pooled)": ".1%", "PMR": ".1%", "τ": ".3f"}  # by column
DIFFERENCES = {column: f"+{spec}" for column, spec in FORMATS.items()}
EMPTY = "–"
Value = str | int | float | Estimate | None


def format_number(value: Value, spec: str = ".1%") -> str:
    """A number as the book prints it. An `Estimate` is followed by its interval."""
    if isinstance(value, str):
        return value
    if isinstance(value, Estimate):
        middle, low, high = (format_number(float(number), spec) for number in astuple(value))
        return f"{middle} [{low}, {high}]"
    if value is None or pd.isna(value):
        return EMPTY
    if isinstance(value, Integral):
        return f"{value:,}"
    if isinstance(value, Published):
        spec = re.sub(r"\d+", str(value.decimals), spec)
    without_negative_zero = re.sub(r"^\+?", r"\g<0>z", spec)
    return re.sub("^-", "−", format(value, without_negative_zero).removesuffix("%"))


def number(value: Estimate | float, spec: str = ".1%") -> str:
    """A number without its interval."""
    return format_number(float(value), spec)


def span(values: Iterable[Estimate | float], spec: str = ".1%") -> str:
    """From the least to the greatest, as in "1.3 to 10.5"."""
    ordered = sorted(map(float, values))
    return " to ".join(dict.fromkeys(number(end, spec) for end in (ordered[0], ordered[-1])))


def listed(names: Iterable[str]) -> str:
    """As in "A, B and C"."""
    names = list(names)
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
