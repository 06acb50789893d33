"""For the notebook that orders a reader's text: reading its parameters, and showing the result."""

from collections.abc import Mapping
from html import escape
from typing import Any, get_args

from IPython.display import HTML

from rebart.analysis.exams import Exams
from rebart.data.documents import arrange
from rebart.data.entries import UnitKind
from rebart.data.segmentation import Layout, Segmenter
from rebart.errors import UserError
from rebart.models.settings import Quality
from rebart.ordering import Ordering, checked_units
from rebart.report.tables import NOTHING_RUN

TEXT_PARAMETERS = ("text", "unit", "layout", "quality", "model")
CHOICES = {"unit": get_args(UnitKind), "layout": get_args(Layout), "quality": get_args(Quality)}


def given_units(namespace: Mapping[str, Any]) -> list[str] | None:
    """The sentences or paragraphs of the parameter `text`, if there is one."""
    for name, choices in CHOICES.items():
        if namespace[name] not in (None, *choices):
            wanted = " or ".join(choices)
            raise UserError(f"Parameter {name} cannot be {namespace[name]!r}: give {wanted}.")
    text, segmenter = namespace["text"], Segmenter(namespace["layout"] or "auto")
    if text is None:
        return None
    if isinstance(text, str):
        cut = segmenter.paragraphs if namespace["unit"] == "paragraph" else segmenter.sentences
        text = [unit.text for unit in cut(text, "text")]
    return checked_units(text, "Parameter text")


def recorded_example(exams: Exams) -> Ordering | None:
    """What the released model made of a story of ours, when its run was recorded."""
    if not (exams.record and (shown := exams.record.showcase)):
        return None
    calibrate = exams.calibrations().get("fast")
    confidence = calibrate(shown.probability, len(shown.story)) if calibrate else shown.probability
    return Ordering(shown.order, arrange(shown.story, shown.order), confidence)


def side_by_side(found: Ordering | None) -> HTML:
    """The input, numbered, and the result. There is no CSV: a spreadsheet would run the text."""
    if not found:
        return HTML(f'<div class="rebart-table">{NOTHING_RUN}</div>')
    placed = list(zip(found.order, found.sentences, strict=True))
    cells = {place: f"<td><b>{place}</b> {escape(unit)}</td>" for place, unit in placed}
    rows = "\n".join(f"<tr>{cells[i]}{cells[place]}</tr>" for i, place in enumerate(found.order))
    note = f" The document {found.note}." if found.note else ""
    return HTML(
        '<div class="rebart-table tex2jax_ignore mathjax_ignore">'
        f"<p>Confidence {found.confidence:.2f}.{note}</p><table><thead><tr>"
        f'<th scope="col">As given</th><th scope="col">In order</th></tr></thead><tbody>\n{rows}'
        "\n</tbody></table></div>"
    )
