"""Tables as the book shows them: escaped, scrolling when wide, and with a CSV to download."""

import re
from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from html import escape

import pandas as pd
from IPython.display import HTML

from rebart.analysis.intervals import Estimate, estimate
from rebart.analysis.metrics import Outcome
from rebart.analysis.verdicts import Finding

METRIC_LABELS = {"acc_pooled": "Acc", "pmr": "PMR", "tau": "τ"}
EMPTY = "–"
NOT_RUN = "not run"
NOTHING_RUN = "<p>Not run under this profile.</p>"


def number(value: float | None, metric: str, *, digits: int | None = None, sign: str = "") -> str:
    """Shares are in percent, as in the paper; τ is not."""
    if value is None or pd.isna(value):
        return EMPTY
    scale, usual = (1, 3) if metric == "tau" else (100, 1)
    return f"{value * scale:{sign}z.{usual if digits is None else digits}f}".replace("-", "−")


def printed(value: float | None, metric: str) -> str:
    """A published number, with the two decimals that the paper gives it."""
    return number(value, metric, digits=2)


def with_interval(found: Estimate, metric: str, sign: str = "") -> str:
    value, low, high = (number(v, metric, sign=sign) for v in (found.value, found.low, found.high))
    return f"{value} [{low}, {high}]"


def our_cells(outcomes: Sequence[Outcome]) -> dict[str, str]:
    """The number of documents and the paper's three metrics, with their intervals."""
    if not outcomes:
        return {"Documents": NOT_RUN}
    return {"Documents": f"{len(outcomes):,}"} | {
        label: with_interval(estimate(outcomes, metric), metric)
        for metric, label in METRIC_LABELS.items()
    }


def published_cells(value_of: Callable[[str], float | None]) -> dict[str, str]:
    return {label: printed(value_of(metric), metric) for metric, label in METRIC_LABELS.items()}


def table(
    rows: list[dict[str, str]],
    name: str,
    caption: str,
    labels: int = 1,
    links: Mapping[str, str] | None = None,
) -> HTML:
    """The first `labels` columns name a row; a repeated name is shown once.

    `links` gives an address for each cell's text that is to have one.
    """

    if not rows:
        return HTML(f'<div class="rebart-table" id="{escape(name)}">{NOTHING_RUN}</div>')

    def cell(text: str) -> str:
        html = _keep_intervals_whole(escape(text))
        return f'<a href="{escape(links[text])}">{html}</a>' if links and text in links else html

    frame = pd.DataFrame(rows).fillna(EMPTY)
    download = b64encode(frame.to_csv(index=False, lineterminator="\n").encode("utf-8-sig"))
    head = "".join(f'<th scope="col">{escape(column)}</th>' for column in frame.columns)
    body, above = [], None
    for first, *others in frame.itertuples(index=False):
        opens = first != above
        names = [first if opens else "", *others[: labels - 1]]
        cells = [f'<th scope="row">{escape(text)}</th>' for text in names]
        cells += [f"<td>{cell(text)}</td>" for text in others[labels - 1 :]]
        body.append(f"""<tr{' class="opens"' * opens}>{"".join(cells)}</tr>""")
        above = first
    link = f'<a download="{escape(name)}.csv" href="data:text/csv;base64,{download.decode()}">'
    return HTML(
        f'<div class="rebart-table" id="{escape(name)}"><p>{escape(caption)} {link}CSV</a></p>\n'
        f'<div style="overflow-x: auto"><table><thead><tr>{head}</tr></thead><tbody>\n'
        + "\n".join(body)
        + "\n</tbody></table></div></div>"
    )


def findings_table(findings: Sequence[Finding], name: str, caption: str) -> HTML:
    rows = [
        {
            "Claim": finding.claim,
            "Verdict": finding.verdict,
            "Rule": finding.rule,
            "Found": _evidence(finding),
        }
        for finding in findings
    ]
    return table(rows, name, caption)


def _evidence(finding: Finding) -> str:
    found = finding.evidence.items()
    lines = [f"{label} {with_interval(each, finding.scale)}" for label, each in found if each]
    lacking = [label for label, each in found if not each]
    if lines and lacking:
        lines.append(f"no evidence: {'; '.join(lacking)}")
    return "\n".join(lines) or EMPTY


def _keep_intervals_whole(html: str) -> str:
    return re.sub(r"\[.*?\]", r"<small>\g<0></small>", html)
