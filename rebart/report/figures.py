"""The book's one style of figure: colour-blind safe, a colour a corpus, a caption and alt text."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from html import escape
from io import BytesIO
from typing import Any

import pandas as pd
import seaborn as sns
from IPython.display import HTML
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from rebart.data.names import CORPORA

PALETTE = sns.color_palette("colorblind")
COLOURS = dict(zip(CORPORA.values(), (PALETTE[i] for i in (0, 1, 2, 4, 3, 9, 7)), strict=True))
SOLID_DOCUMENTS = 30
THIN_BINS = (
    f"Bands are 95% intervals. A hollow point has fewer than {SOLID_DOCUMENTS} documents behind it."
)


def canvas(columns: int = 1, height: float = 3.2, rows: int = 1) -> tuple[Figure, list[Axes]]:
    """A figure of the page's width, and its panels in a flat list."""
    sns.set_theme(style="whitegrid", font="DejaVu Sans", font_scale=0.9)
    drawing = Figure(figsize=(7.5, height), layout="constrained")
    return drawing, list(drawing.subplots(rows, columns, squeeze=False).flat)


def draw_curves(
    axes: Axes,
    curves: Mapping[str, pd.DataFrame],
    metric: str,
    colours: Mapping[str, Any] = COLOURS,
) -> None:
    """Draw curves from `analysis.curve`. Bins of few documents get neither a line nor a band."""
    for label, curve in curves.items():
        colour, scale = colours[label], 1 if metric == "tau" else 100
        x, solid = curve["x"], curve["documents"] >= SOLID_DOCUMENTS
        value, low, high = (scale * curve[column] for column in ("value", "low", "high"))
        stretch = (~solid).cumsum()  # a line stops at a thin bin
        line = {"marker": "o", "markersize": 4, "estimator": None, "units": stretch[solid]}
        sns.lineplot(x=x[solid], y=value[solid], color=colour, ax=axes, **line)
        axes.fill_between(x, low, high, where=solid, color=colour, alpha=0.18, linewidth=0)
        lone = solid & ~solid.shift(1, fill_value=False) & ~solid.shift(-1, fill_value=False)
        axes.vlines(x[lone], low[lone], high[lone], color=colour, alpha=0.3, linewidth=3)
        axes.scatter(x[~solid], value[~solid], s=12, facecolors="none", edgecolors=[colour])


def legend(drawing: Figure, labels: Sequence[str], colours: Mapping[str, Any] = COLOURS) -> None:
    """Add one legend for all panels, above them."""
    lines = [Line2D([], [], color=colours[label], marker="o", markersize=4) for label in labels]
    drawing.legend(lines, labels, loc="outside upper center", ncols=4, frameon=False)


def figure(drawing: Figure, caption: str, alt: str) -> HTML:
    """Show a drawing with its caption, and with `alt` for screen readers."""
    image = BytesIO()
    drawing.savefig(image, format="png", dpi=130, metadata={"Software": None})
    source = f"data:image/png;base64,{b64encode(image.getvalue()).decode()}"
    return HTML(
        f'<figure class="rebart-figure"><img alt="{escape(alt)}" src="{source}">'
        f"<figcaption>{escape(caption)}</figcaption></figure>"
    )
