"""What a notebook needs to open the records, and to show numbers as tables, figures and prose."""

from rebart.experiments.costs import Cost, duration
from rebart.report.descriptions import (
    describe_machines,
    describe_mixture,
    describe_recipe,
    describe_settings,
)
from rebart.report.diagrams import draw_framework, draw_task
from rebart.report.figures import (
    COLOURS,
    PALETTE,
    THIN_BINS,
    canvas,
    draw_curves,
    draw_estimates,
    figure,
    legend,
    scale_of,
)
from rebart.report.numbers import DIFFERENCES, FORMATS, format_number
from rebart.report.parameters import PosterParameters, TextParameters
from rebart.report.prose import by_sign, listed, number, paragraph, ranked, span
from rebart.report.study import CLAIM_CHAPTERS, open_study
from rebart.report.tables import Rich, claim_anchor, findings_table, metric_grid, table
from rebart.report.texts import side_by_side, source, two_orders

__all__ = [
    "CLAIM_CHAPTERS",
    "COLOURS",
    "DIFFERENCES",
    "FORMATS",
    "PALETTE",
    "THIN_BINS",
    "Cost",
    "PosterParameters",
    "Rich",
    "TextParameters",
    "by_sign",
    "canvas",
    "claim_anchor",
    "describe_machines",
    "describe_mixture",
    "describe_recipe",
    "describe_settings",
    "draw_curves",
    "draw_estimates",
    "draw_framework",
    "draw_task",
    "duration",
    "figure",
    "findings_table",
    "format_number",
    "legend",
    "listed",
    "metric_grid",
    "number",
    "open_study",
    "paragraph",
    "ranked",
    "scale_of",
    "side_by_side",
    "source",
    "span",
    "table",
    "two_orders",
]
