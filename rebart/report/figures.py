"""The book's one style of figure: colour-blind safe, a colour a corpus, a caption and alt text."""

from base64 import b64encode
from html import escape
from io import BytesIO

import seaborn as sns
from IPython.display import HTML
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rebart.data.names import CORPORA

_PALETTE = sns.color_palette("colorblind")
COLOURS = dict(zip(CORPORA.values(), (_PALETTE[i] for i in (0, 1, 2, 4, 3, 9, 7)), strict=True))


def canvas(columns: int = 1, height: float = 3.2, rows: int = 1) -> tuple[Figure, list[Axes]]:
    sns.set_theme(style="whitegrid", font="DejaVu Sans", font_scale=0.9)
    drawing = Figure(figsize=(7.5, height), layout="constrained")
    return drawing, list(drawing.subplots(rows, columns, squeeze=False).flat)


def figure(drawing: Figure, caption: str, alt: str) -> HTML:
    image = BytesIO()
    drawing.savefig(image, format="png", dpi=130, metadata={"Software": None})
    source = f"data:image/png;base64,{b64encode(image.getvalue()).decode()}"
    return HTML(
        f'<figure class="rebart-figure"><img alt="{escape(alt)}" src="{source}">'
        f"<figcaption>{escape(caption)}</figcaption></figure>"
    )
