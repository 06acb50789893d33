"""Showing text: a document in two orders, and the package's own source."""

import ast
from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path
from textwrap import dedent
from typing import Any

from IPython.display import HTML, Markdown

import rebart
from rebart.ordering.interface import Ordering
from rebart.report.tables import NOTHING_RUN


def two_orders(
    shuffled: Sequence[str], gold: Sequence[int], predicted: Sequence[int], caption: str
) -> HTML:
    """A document in its true order beside the predicted one, with what is misplaced marked."""

    def sentence(place: int) -> str:
        return f"<b>{gold.index(place) + 1}</b> {escape(shuffled[place])}"

    marked = [
        sentence(place) if place == true else f'<mark title="misplaced">{sentence(place)}</mark>'
        for place, true in zip(predicted, gold, strict=True)
    ]
    return _columns({"True order": list(map(sentence, gold)), "The model's order": marked}, caption)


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


def source(file: str, name: str) -> Markdown:
    """A function or a method, such as `ReBart.forward`, read from the package and not imported."""
    text = (Path(rebart.__file__).parent / file).read_text(encoding="utf-8")
    node: Any = ast.parse(text)
    for part in name.split("."):
        [node] = [child for child in node.body if getattr(child, "name", None) == part]
    code = dedent("\n".join(text.splitlines()[node.lineno - 1 : node.end_lineno]))
    return Markdown(f"```python\n# rebart/{file}\n{code}\n```")
