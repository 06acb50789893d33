"""Formatting numbers as the book's tables: escaped, scrolling when wide, with a CSV to download.

A format is Python's, such as `.3f` or `+.1%`, except that `%` does not print a percent sign.
"""

import re
from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import astuple
from html import escape
from numbers import Integral

import pandas as pd
from IPython.display import HTML

from rebart.analysis.claims.verdicts import Finding
from rebart.analysis.published import Published
from rebart.analysis.statistics import METRICS, Estimate
from rebart.ordering import Ordering

FORMATS = {"Acc": ".1%", "PMR": ".1%", "τ": ".3f"}  # by column
DIFFERENCES = {column: f"+{spec}" for column, spec in FORMATS.items()}
EMPTY = "–"
NOT_RUN = "not run"
NOTHING_RUN = "<p>Not run under this profile.</p>"
Cell = str | int | float | Estimate | None


def format_number(value: Cell, spec: str = ".1%") -> str:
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


def table(
    rows: Sequence[Mapping[str, Cell]] | pd.DataFrame,
    name: str,
    caption: str,
    labels: int = 1,
    formats: Mapping[str, str] | None = None,
    links: Mapping[str, str] | None = None,
) -> HTML:
    """Show rows of numbers. `name` is the table's anchor, and that of its CSV.

    The first `labels` columns name a row. `formats` gives a column's format; the default is that
    in `FORMATS`, or else percent. A row of 0 `Documents` was not run. `links` gives an address for
    a cell's text.
    """
    records = rows.to_dict("records") if isinstance(rows, pd.DataFrame) else rows
    if not records:
        return HTML(f'<div class="rebart-table" id="{escape(name)}">{NOTHING_RUN}</div>')
    known = FORMATS | dict(formats or {})
    specs = {column: known.get(column, ".1%") for row in records for column in row}

    def cell(row: Mapping[str, Cell], column: str) -> str:
        not_run = column == "Documents" and row.get(column) == 0
        text = NOT_RUN if not_run else format_number(row.get(column), specs[column])
        html = re.sub(r"\[.*?\]", r"<small>\g<0></small>", escape(text))  # keeps intervals whole
        return f'<a href="{escape(links[text])}">{html}</a>' if links and text in links else html

    head = "".join(f'<th scope="col">{escape(column)}</th>' for column in specs)
    body, above = [], None
    for row in records:
        first, *others = (cell(row, column) for column in specs)
        opens_group, above = first != above, first  # a repeated name is shown once
        names = [first if opens_group else "", *others[: labels - 1]]
        cells = [f'<th scope="row">{html}</th>' for html in names]
        cells += [f"<td>{html}</td>" for html in others[labels - 1 :]]
        body.append(f"""<tr{' class="opens"' * opens_group}>{"".join(cells)}</tr>""")
    download = b64encode(_as_csv(records, specs)).decode()
    link = f'<a download="{escape(name)}.csv" href="data:text/csv;base64,{download}">'
    return HTML(
        f'<div class="rebart-table" id="{escape(name)}"><p>{escape(caption)} {link}CSV</a></p>\n'
        f'<div style="overflow-x: auto"><table><thead><tr>{head}</tr></thead><tbody>\n'
        + "\n".join(body)
        + "\n</tbody></table></div></div>"
    )


def findings_table(findings: Sequence[Finding], name: str, caption: str) -> HTML:
    """Show claims, each with its verdict, its rule and its evidence."""
    rows = [
        {
            "Claim": finding.claim,
            "Verdict": f"{finding.verdict}\n{finding.remarks}".strip(),
            "Rule": finding.rule,
            "Found": _evidence(finding),
        }
        for finding in findings
    ]
    return table(rows, name, caption)


def side_by_side(ordering: Ordering | None) -> HTML:
    """A reader's text beside its order. There is no CSV, to rule out formula injection."""
    if not ordering:
        return HTML(f'<div class="rebart-table">{NOTHING_RUN}</div>')
    placed = list(zip(ordering.order, ordering.sentences, strict=True))
    cells = {place: f"<td><b>{place}</b> {escape(unit)}</td>" for place, unit in placed}
    rows = "\n".join(f"<tr>{cells[i]}{cells[place]}</tr>" for i, place in enumerate(ordering.order))
    note = f" The document {ordering.note}." if ordering.note else ""
    return HTML(
        '<div class="rebart-table tex2jax_ignore mathjax_ignore">'
        f"<p>Confidence {ordering.confidence:.2f}.{note}</p><table><thead><tr>"
        f'<th scope="col">As given</th><th scope="col">In order</th></tr></thead><tbody>\n{rows}'
        "\n</tbody></table></div>"
    )


def _as_csv(rows: Sequence[Mapping[str, Cell]], specs: Mapping[str, str]) -> bytes:
    """Plain numbers, in the units shown. Each end of an interval gets a column of its own."""
    columns: dict[str, list[Cell]] = {}
    for column, spec in specs.items():
        cells, scale = [row.get(column) for row in rows], 100 if spec.endswith("%") else 1
        values = {column: [c.value if isinstance(c, Estimate) else c for c in cells]}
        if any(isinstance(c, Estimate) for c in cells):
            for end in ("low", "high"):
                values[f"{column}, {end}"] = [getattr(c, end, None) for c in cells]
        for name, numbers in values.items():
            columns[name] = [f"{n * scale:.5g}" if isinstance(n, float) else n for n in numbers]
    frame = pd.DataFrame(columns, dtype=object)
    return str(frame.to_csv(index=False, lineterminator="\n")).encode("utf-8-sig")


def _evidence(finding: Finding) -> str:
    spec = FORMATS[METRICS[finding.scale]]
    intervals = {label: case.interval for label, case in finding.evidence.items()}
    lines = [f"{label} {format_number(each, spec)}" for label, each in intervals.items() if each]
    lacking = [label for label, each in intervals.items() if not each]
    if lines and lacking:
        lines.append(f"no evidence: {'; '.join(lacking)}")
    return "\n".join(lines) or EMPTY
