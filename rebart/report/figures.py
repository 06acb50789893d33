"""The book's one style of figure: colour-blind safe, a colour a corpus, a caption and alt text."""

from html import escape
from io import BytesIO
from typing import Any

import seaborn as sns
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rebart.corpora.names import CORPORA
from rebart.report.markup import Output, caption_html, data_address, download_links

PALETTE = sns.color_palette("colorblind")
_HUES = (*(PALETTE[i] for i in (0, 1, 2, 4)), (0.15, 0.15, 0.15), PALETTE[9], PALETTE[7])
COLOURS = dict(zip(CORPORA.values(), _HUES, strict=True))
ERROR = {"errorbar": ("se", 1.96)}  # for seaborn, on a frame with a row for each document
LINES = ERROR | {"marker": "o", "markersize": 4}
BANDS = "Bands and bars are 95% intervals, of 1.96 standard errors."
SCORES = {"acc": "Acc, %", "pmr": "PMR, %", "tau": "τ"}  # the labels of a breakdown's columns
PDF_STAMPS = ("Creator", "Producer", "CreationDate")  # left out: equal figures are equal files
LEGEND_CHARACTERS = 85  # of labels, that fit one line


def canvas(columns: int = 1, height: float = 3.2, rows: int = 1) -> tuple[Figure, list[Axes]]:
    """A figure of the page's width, and its panels in a flat list."""
    sns.set_theme(style="whitegrid", palette=PALETTE, font="DejaVu Sans", font_scale=0.9)
    drawing = Figure(figsize=(7.5, height), layout="constrained")
    return drawing, list(drawing.subplots(rows, columns, squeeze=False).flat)


def figure(drawing: Figure, caption: str, alt: str, name: str = "figure") -> Output:
    """Show a drawing with its caption, with `alt` for screen readers, and as a PDF to download.

    `name` is the figure's anchor, and the name of the PDF. The panels' legends become one, above
    them, and an axis that seaborn has labelled `acc` or `pmr` is shown in percent.
    """
    _finish(drawing)
    image, document = BytesIO(), BytesIO()
    drawing.savefig(image, format="png", dpi=130, metadata={"Software": None})
    drawing.set_layout_engine("none")  # it has been laid out
    with rc_context({"pdf.fonttype": 42}):  # publishers refuse the default, Type 3
        drawing.savefig(document, format="pdf", metadata=dict.fromkeys(PDF_STAMPS))
    files = {f"{name}.pdf": document.getvalue()}
    return Output(
        f'<figure class="rebart-figure" id="{escape(name)}"><img alt="{escape(alt)}" '
        f'src="{data_address(image.getvalue(), "image/png")}">'
        f"<figcaption>{caption_html(caption)} {download_links(files)}</figcaption></figure>",
        files,
    )


def _finish(drawing: Figure) -> None:
    keys: dict[str, Any] = {}
    for axes in drawing.axes:
        if legend := axes.get_legend():
            keys |= zip((t.get_text() for t in legend.texts), legend.legend_handles, strict=True)
            legend.remove()
        for axis in (axes.xaxis, axes.yaxis):
            if label := SCORES.get(axis.get_label_text()):
                axis.label.set_text(label)
                low, high = axis.get_view_interval()
                axis.set_view_interval(low, min(high, 1.02), ignore=True)  # a band may pass 1
                if label.endswith("%"):
                    axis.set_major_formatter(lambda share, _: f"{100 * share:g}")
    if keys:
        columns = min(5, max(1, LEGEND_CHARACTERS // (4 + max(map(len, keys)))))
        drawing.legend(
            keys.values(),
            keys,
            loc="outside upper center",
            ncols=columns,
            frameon=False,
            markerscale=1.5,
        )
