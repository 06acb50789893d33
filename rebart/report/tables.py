"""The book's tables: escaped, scrolling when wide, with a CSV and LaTeX to download."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from itertools import groupby

import pandas as pd

from rebart.analysis.claims.verdicts import Finding
from rebart.metrics import METRICS
from rebart.report.exports import as_csv, as_latex
from rebart.report.markup import Output, caption_html, download_links
from rebart.report.numbers import EMPTY, FORMATS, Value, format_number

NOT_RUN = "not run"
NOTHING_RUN = "<p>Not run under this profile.</p>"


@dataclass(frozen=True)
class Rich:
    """A cell with more than its text: a smaller line under it, a link, or an anchor for its row."""

    text: str
    detail: str = ""
    link: str = ""
    anchor: str = ""


Cell = Value | Rich
Rows = Sequence[Mapping[str, Cell]]


def table(
    rows: Rows | pd.DataFrame,
    name: str,
    caption: str,
    labels: int = 1,
    formats: Mapping[str, str] | None = None,
    data: Rows | None = None,
    folded: bool = False,
) -> Output:
    """Show rows of numbers. `name` is the table's anchor, and the name of its downloads.

    The first column names a row; with `labels=2` it names a group, and the second the row. A
    DataFrame's index, if it has names, gives those columns.
    `formats` gives a column's format; the default is that in `FORMATS`, or else percent. A row of 0
    `Documents` was not run. `data` takes the place of `rows` in the CSV, if those are laid out for
    reading. A `folded` table opens with a click.
    """
    if isinstance(rows, pd.DataFrame) and all(rows.index.names):
        rows, labels = rows.reset_index(), rows.index.nlevels
    records = _records(rows) if isinstance(rows, pd.DataFrame) else rows
    if not records:
        return Output(f'<div class="rebart-table" id="{escape(name)}">{NOTHING_RUN}</div>', {})
    specs = _specs(records, formats)
    cells = [[_cell(row, column, spec) for column, spec in specs.items()] for row in records]
    texts = [[f"{c.text} ({c.detail})" if c.detail else c.text for c in row] for row in cells]
    plain = [
        {k: v.text if isinstance(v, Rich) else v for k, v in r.items()} for r in data or records
    ]
    files = {f"{name}.csv": as_csv(plain, _specs(plain, formats))}
    files[f"{name}.tex"] = as_latex([*specs], texts, labels)
    heading = f"{caption_html(caption)} {download_links(files)}"
    grid = f'<div class="rebart-scroll" tabindex="0">{_grid([*specs], cells, labels > 1)}</div>'
    content = (
        f"<details><summary>{heading}</summary>{grid}</details>"
        if folded
        else f"<p>{heading}</p>\n{grid}"
    )
    return Output(f'<div class="rebart-table" id="{escape(name)}">{content}</div>', files)


def findings_table(findings: Mapping[str, Finding], name: str, caption: str) -> Output:
    """Show claims, each with its rule, its verdict and its evidence."""
    rows: Rows = [
        {
            "Claim, and its rule": Rich(f.claim, detail=f.rule, anchor=claim_anchor(f, name)),
            "Verdict": Rich(f.verdict, detail=f.remarks),
            "Evidence": _evidence(f),
        }
        for f in findings.values()
    ]
    data: Rows = [
        {"Claim": f.claim, "Rule": f.rule, "Verdict": f.verdict, "Remarks": f.remarks}
        | {"Case": label, "Runs": case.recipe}
        | {"Points" if case.scale != "tau" else "Value": case.interval}
        for f in findings.values()
        for label, case in f.evidence.items()
    ]
    caption += (
        " A case holds only if its whole 95% interval meets the rule: see "
        "[what the verdicts mean](overview.html#the-paper-s-claims)."
    )
    return table(rows, name, caption, formats={"Value": ".3f"}, data=data)


def claim_anchor(finding: Finding, table_name: str) -> str:
    words = re.findall(r"[a-z0-9]+", finding.claim.lower().replace("τ", "tau"))
    return "-".join([table_name, *words])


def _records(frame: pd.DataFrame) -> Rows:
    """Not `to_dict`, which would make a plain float of a `Published` one."""
    return [dict(zip(frame, row, strict=True)) for row in frame.to_numpy(object)]


def _specs(rows: Rows, formats: Mapping[str, str] | None) -> dict[str, str]:
    known = FORMATS | dict(formats or {})
    return {column: known.get(column, ".1%") for row in rows for column in row}


def _cell(row: Mapping[str, Cell], column: str, spec: str) -> Rich:
    value = row.get(column)
    if isinstance(value, Rich):
        return value
    untested = column in ("Documents", "Test documents") and value == 0
    return Rich(NOT_RUN if untested else format_number(value, spec))


def _grid(columns: list[str], rows: list[list[Rich]], grouped: bool) -> str:
    """A group's name gets a line of its own, so that one column is enough to name any row."""
    head = "".join(f'<th scope="col">{escape(column)}</th>' for column in columns[grouped:])
    lines = []
    for group, members in groupby(rows, lambda row: row[0] if grouped else None):
        if group:
            span = f'scope="rowgroup" colspan="{len(columns) - 1}"'
            lines.append(f"<tr><th {span}><span>{_html(group)}</span></th></tr>")
        for label, *others in (row[grouped:] for row in members):
            anchor = f' id="{escape(label.anchor)}"' if label.anchor else ""
            cells = "".join(f"<td>{_html(cell)}</td>" for cell in others)
            lines.append(f'<tr{anchor}><th scope="row">{_html(label)}</th>{cells}</tr>')
    return "\n".join([f"<table><thead><tr>{head}</tr></thead><tbody>", *lines, "</tbody></table>"])


def _html(cell: Rich) -> str:
    html = re.sub(r"\[.*?\]", r"<small>\g<0></small>", escape(cell.text))  # keeps intervals whole
    html = f'<a href="{escape(cell.link)}">{html}</a>' if cell.link else html
    return f'{html}<small class="detail">{escape(cell.detail)}</small>' if cell.detail else html


def _evidence(finding: Finding) -> str:
    recipes = {case.recipe for case in finding.evidence.values() if case.recipe}
    lines = [
        f"{label} {format_number(case.interval, FORMATS[METRICS[case.scale]])}"
        + (f", {case.recipe}" if case.recipe and len(recipes) > 1 else "")
        for label, case in finding.evidence.items()
        if case.interval
    ]
    if len(recipes) == 1:
        lines.append(f"runs: {recipes.pop()}")
    if lines and (
        lacking := [label for label in finding.evidence if label not in finding.intervals]
    ):
        lines.append(f"no evidence: {'; '.join(lacking)}")
    return "\n".join(lines) or EMPTY
