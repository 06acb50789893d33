"""What a notebook needs to open the records, and to show numbers as tables, figures and prose."""
# ruff: noqa: F401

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
from rebart.report.findings import CLAIM_CHAPTERS
from rebart.report.markup import code_span
from rebart.report.numbers import DIFFERENCES, FORMATS, format_number
from rebart.report.parameters import PosterParameters, TextParameters
from rebart.report.prose import by_sign, listed, number, paragraph, ranked, span
from rebart.report.study import open_study
from rebart.report.tables import Rich, claim_anchor, findings_table, metric_grid, table
from rebart.report.texts import side_by_side, source, two_orders
