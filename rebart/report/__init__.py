"""What a notebook needs to open the records, and to show numbers as tables, figures and prose."""
# ruff: noqa: F401

from rebart.report.figures import BANDS, COLOURS, ERROR, LINES, canvas, figure
from rebart.report.markup import code_span
from rebart.report.numbers import DIFFERENCES, format_number, listed, number, span
from rebart.report.pairs import ban_tests, best_ban_tests, deciding_pairs, pair, pair_names
from rebart.report.parameters import CompareParameters, PosterParameters, TextParameters
from rebart.report.study import open_study
from rebart.report.tables import Rich, claim_anchor, findings_table, table
from rebart.report.texts import paragraph, side_by_side, source, two_orders
