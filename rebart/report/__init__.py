"""What a notebook needs to open the records, and to show numbers as tables and figures."""

from rebart.experiments.costs import Cost, duration
from rebart.report.descriptions import (
    describe_change,
    describe_machines,
    describe_mixture,
    describe_recipe,
    describe_settings,
)
from rebart.report.diagrams import draw_framework, draw_task
from rebart.report.figures import COLOURS, PALETTE, THIN_BINS, canvas, draw_curves, figure, legend
from rebart.report.parameters import PosterParameters, TextParameters
from rebart.report.study import CLAIM_CHAPTERS, open_study
from rebart.report.tables import (
    DIFFERENCES,
    FORMATS,
    findings_table,
    format_number,
    side_by_side,
    table,
)

__all__ = [
    "CLAIM_CHAPTERS",
    "COLOURS",
    "DIFFERENCES",
    "FORMATS",
    "PALETTE",
    "THIN_BINS",
    "Cost",
    "PosterParameters",
    "TextParameters",
    "canvas",
    "describe_change",
    "describe_machines",
    "describe_mixture",
    "describe_recipe",
    "describe_settings",
    "draw_curves",
    "draw_framework",
    "draw_task",
    "duration",
    "figure",
    "findings_table",
    "format_number",
    "legend",
    "open_study",
    "side_by_side",
    "table",
]
