"""The book's one style of figure: colour-blind safe, a colour a corpus, a caption and alt text."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple
from html import escape
from io import BytesIO
from typing import Any

import pandas as pd
import seaborn as sns
from IPython.display import HTML
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from rebart.corpora.names import CORPORA
from rebart.metrics import METRICS
from rebart.report.markup import caption_html, data_address, download_link
from rebart.statistics import Estimate

PALETTE = sns.color_palette("colorblind")
_HUES = (*(PALETTE[i] for i in (0, 1, 2, 4)), (0.15, 0.15, 0.15), PALETTE[9], PALETTE[7])
COLOURS = dict(zip(CORPORA.values(), _HUES, strict=True))
SOLID_DOCUMENTS = 30
PDF_STAMPS = ("Creator", "Producer", "CreationDate")  # left out: equal figures are equal files
LEGEND_CHARACTERS = 70  # of labels, that fit one line
THIN_BINS = (
    f"Bands and bars are 95% intervals. A hollow point has fewer than {SOLID_DOCUMENTS} documents "
    "behind it."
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
        colour, scale = colours[label], scale_of(metric)
        x, solid = curve["x"], curve["documents"] >= SOLID_DOCUMENTS
        value, low, high = (scale * curve[column] for column in ("value", "low", "high"))
        stretch = (~solid).cumsum()  # a line stops at a thin bin
        line = {"marker": "o", "markersize": 4, "estimator": None, "units": stretch[solid]}
        sns.lineplot(x=x[solid], y=value[solid], color=colour, ax=axes, **line)
        axes.fill_between(x, low, high, where=solid, color=colour, alpha=0.18, linewidth=0)
        lone = solid & ~solid.shift(1, fill_value=False) & ~solid.shift(-1, fill_value=False)
        axes.vlines(x[lone], low[lone], high[lone], color=colour, alpha=0.3, linewidth=3)
        axes.scatter(x[~solid], value[~solid], s=12, facecolors="none", edgecolors=[colour])


def legend(
    drawing: Figure, labels: Sequence[str], colours: Mapping[str, Any] = COLOURS, crosses: str = ""
) -> None:
    """Add one legend for all panels, above them. `crosses` names the points that are marked so."""
    keys = {
        label: Line2D([], [], color=colours[label], marker="o", markersize=4) for label in labels
    }
    if crosses:
        keys[crosses] = Line2D([], [], color="black", marker="x", linestyle="none")
    columns = 4 if sum(map(len, labels[:4])) <= LEGEND_CHARACTERS else 2
    drawing.legend(
        [*keys.values()], [*keys], loc="outside upper center", ncols=columns, frameon=False
    )


def draw_estimates(axes: Axes, estimates: Mapping[str, Estimate], metric: str, colour: Any) -> None:
    """Draw a dot with its interval on each labelled line of `axes`, the first at the top."""
    for label, estimate in estimates.items():
        value, low, high = (scale_of(metric) * each for each in astuple(estimate))
        axes.hlines(label, low, high, color=colour)
        axes.scatter(value, label, color=colour)
    axes.set(xlabel=METRICS[metric], ylim=(max(len(axes.get_yticks()), 1) - 0.5, -0.5))


def scale_of(metric: str) -> int:
    """τ is drawn as it is, and the other metrics in percent."""
    return 1 if metric == "tau" else 100


def figure(drawing: Figure, caption: str, alt: str, name: str = "figure") -> HTML:
    """Show a drawing with its caption, with `alt` for screen readers, and as a PDF to download.

    `name` is the figure's anchor, and the name of the PDF.
    """
    image, document = BytesIO(), BytesIO()
    drawing.savefig(image, format="png", dpi=130, metadata={"Software": None})
    drawing.set_layout_engine("none")  # it has been laid out
    with rc_context({"pdf.fonttype": 42}):  # publishers refuse the default, Type 3
        drawing.savefig(document, format="pdf", metadata=dict.fromkeys(PDF_STAMPS))
    download = download_link("PDF", f"{name}.pdf", document.getvalue(), "application/pdf")
    return HTML(
        f'<figure class="rebart-figure" id="{escape(name)}"><img alt="{escape(alt)}" '
        f'src="{data_address(image.getvalue(), "image/png")}">'
        f"<figcaption>{caption_html(caption)} {download}</figcaption></figure>"
    )
