"""Showing text: a finding, a document in two orders, and the package's own source."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from html import escape
from textwrap import dedent
from typing import Any

from IPython.display import HTML, Markdown, display

from rebart.ordering.interface import Ordering
from rebart.report.tables import NOTHING_RUN
from rebart.statistics import NoEvidence


class paragraph(AbstractContextManager[Callable[..., None]]):
    """`with paragraph() as say: say(text, holds=premise)` shows a finding that was written whole.

    If its premise fails, or the block lacks some evidence, the committed book does not build. Any
    other does without the paragraph.
    """

    is_strict = False  # `open_study` sets it

    def __enter__(self) -> Callable[..., None]:
        return self.say

    def say(self, text: str, holds: object = True) -> None:
        if not holds:
            raise NoEvidence(f"The premise fails of: {text}")
        display(Markdown(text))

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> bool:
        return isinstance(error, LookupError | ValueError) and not self.is_strict


def two_orders(
    shuffled: Sequence[str], gold: Sequence[int], predicted: Sequence[int], caption: str
) -> HTML:
    """A shuffled document beside its predicted order, each sentence under its true position."""

    def sentence(place: int) -> str:
        return f"<b>{gold.index(place) + 1}</b> {escape(shuffled[place])}"

    marked = [
        sentence(place) if place == true else f'<mark title="misplaced">{sentence(place)}</mark>'
        for place, true in zip(predicted, gold, strict=True)
    ]
    given = list(map(sentence, range(len(gold))))
    return _columns({"Shuffled input": given, "The model's order": marked}, caption)


def side_by_side(ordering: Ordering | None) -> HTML:
    """A reader's text beside its order."""
    if not ordering:
        return HTML(f'<div class="rebart-table">{NOTHING_RUN}</div>')
    placed = zip(ordering.order, ordering.sentences, strict=True)
    cells = {place: f"<b>{place}</b> {escape(unit)}" for place, unit in placed}
    note = f" The document {ordering.note}." if ordering.note else ""
    return _columns(
        {"As given": [cells[place] for place in sorted(cells)], "In order": list(cells.values())},
        f"Confidence {ordering.confidence:.2f}.{note}",
    )


def _columns(columns: Mapping[str, Sequence[str]], caption: str) -> HTML:
    """Cells that are already escaped. There is no CSV, to rule out formula injection."""
    head = "".join(f'<th scope="col">{escape(title)}</th>' for title in columns)
    rows = (f"<tr><td>{a}</td><td>{b}</td></tr>" for a, b in zip(*columns.values(), strict=True))
    return HTML(
        f'<div class="rebart-table rebart-text tex2jax_ignore mathjax_ignore"><p>{escape(caption)}'
        f"</p><table><thead><tr>{head}</tr></thead><tbody>{''.join(rows)}</tbody></table></div>"
    )


def source(function: Callable[..., Any]) -> Markdown:
    file = function.__module__.replace(".", "/")
    return Markdown(f"```python\n# {file}.py\n{dedent(inspect.getsource(function))}```")
