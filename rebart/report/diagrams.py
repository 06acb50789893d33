"""The two drawings of the method chapter, made from a puzzle and not from results."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from rebart.documents import Puzzle, arrange
from rebart.method.formats import with_markers
from rebart.report.figures import canvas

BLUE, AMBER, GREY = "#cfe3f1", "#f8e3b8", "#ececec"


def draw_task(puzzle: Puzzle) -> Figure:
    """Figure 1: the shuffled sentences, with a line from each to its place in the text."""
    size = len(puzzle.gold)
    drawing, axes = _sheet(size + 0.8, height=0.45 * size + 0.4)
    for left, title in ((0, "Shuffled input"), (57, "Ordered output")):
        axes.text(left + 21.5, 0.4, title, ha="center", va="center", weight="bold")
    ordered = arrange(puzzle.sentences, puzzle.gold)
    for row, place in enumerate(puzzle.gold):
        for left, label, text in ((0, row, puzzle.sentences[row]), (57, place, ordered[row])):
            _box(axes, left, row + 0.9, 4, str(label), AMBER)
            _box(axes, left + 4, row + 0.9, 39, text, GREY)
        _arrow(axes, (43, place + 1.3), (57, row + 1.3))
    return drawing


def draw_framework(puzzle: Puzzle) -> Figure:
    """Figure 2: from the marked input, through the encoder and the decoder, to the numbers."""
    drawing, axes = _sheet(5.6, height=2.6)
    pieces = with_markers(["…"] * len(puzzle.gold))
    left, unit = 0.0, 100 / sum(len(piece) + 2 for piece in pieces)
    for piece in pieces:
        _box(axes, left, 0, unit * (len(piece) + 2), piece, GREY if piece == "…" else AMBER)
        left += unit * (len(piece) + 2)
    _box(axes, 0, 1.8, 40, "Encoder: reads all sentences at once", BLUE, height=1.2)
    _box(axes, 58, 1.8, 42, "Decoder: writes a number at a time", BLUE, height=1.2)
    _arrow(axes, (20, 0.8), (20, 1.8))
    _arrow(axes, (40, 2.4), (58, 2.4))
    _arrow(axes, (79, 3.0), (79, 4.0))
    axes.text(49, 2.2, "attention", ha="center", size=9)
    output = [*map(str, puzzle.gold), "</s>"]
    for i, token in enumerate(output):
        _box(axes, 58 + 42 * i / len(output), 4.0, 42 / len(output), token, AMBER)
    axes.text(
        56, 4.4, "Where each next sentence stands in the input:", ha="right", va="center", size=9
    )
    return drawing


def _sheet(rows: float, height: float) -> tuple[Figure, Axes]:
    drawing, [axes] = canvas(height=height)
    axes.set(xlim=(-0.5, 100.5), ylim=(rows, -0.1))
    axes.set_axis_off()
    return drawing, axes


def _box(
    axes: Axes, left: float, top: float, width: float, text: str, colour: str, height: float = 0.8
) -> None:
    axes.add_patch(Rectangle((left, top), width, height, facecolor=colour, linewidth=2))
    centre = (left + width / 2, top + height / 2)
    axes.text(*centre, text, ha="center", va="center", size=9, parse_math=False)


def _arrow(axes: Axes, start: tuple[float, float], end: tuple[float, float]) -> None:
    axes.annotate("", end, start, arrowprops={"arrowstyle": "-|>", "color": "0.3"})
