"""A table as a file: numbers for a spreadsheet or pandas, and booktabs for a paper."""

from collections.abc import Mapping, Sequence

import pandas as pd

from rebart.report.numbers import Value
from rebart.statistics import Estimate

WRAPPED_ABOVE = 45  # characters in a column's longest cell
LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": "$<$", ">": "$>$", "|": "$|$", "[": "{[}", "]": "{]}", "\n": " ", "–": "--"}
    | {"τ": r"$\tau$", "−": "$-$", "×": r"$\times$", "→": r"$\to$", "±": r"$\pm$"}
)


def as_csv(rows: Sequence[Mapping[str, Value]], specs: Mapping[str, str]) -> bytes:
    """Plain numbers, in the units shown. Each end of an interval gets a column of its own."""
    columns: dict[str, list[Value]] = {}
    for column, spec in specs.items():
        cells, scale = [row.get(column) for row in rows], 100 if spec.endswith("%") else 1
        values = {column: [c.value if isinstance(c, Estimate) else c for c in cells]}
        if any(isinstance(c, Estimate) for c in cells):
            for end in ("low", "high"):
                values[f"{column}, {end}"] = [getattr(c, end, None) for c in cells]
        for name, numbers in values.items():
            columns[name] = [
                f"{n * scale:.5g}" if isinstance(n, float) and pd.notna(n) else n for n in numbers
            ]
    frame = pd.DataFrame(columns, dtype=object)
    return str(frame.to_csv(index=False, lineterminator="\n")).encode("utf-8-sig")


def as_latex(head: Sequence[str], body: Sequence[Sequence[str]], labels: int) -> bytes:
    """A `tabular` of the cells as they are shown. It needs the package booktabs."""
    header, *lines = (" & ".join(c.translate(LATEX) for c in row) + r" \\" for row in (head, *body))
    is_prose = [max(map(len, column)) > WRAPPED_ABOVE for column in zip(head, *body, strict=True)]
    wrapped = rf"p{{{0.7 / max(sum(is_prose), 1):.2f}\linewidth}}"
    columns = (wrapped if wraps else "lr"[i >= labels] for i, wraps in enumerate(is_prose))
    opening = rf"\begin{{tabular}}{{{''.join(columns)}}}"
    parts = [opening, r"\toprule", header, r"\midrule", *lines, r"\bottomrule", r"\end{tabular}"]
    return "".join(f"{part}\n" for part in parts).encode()
