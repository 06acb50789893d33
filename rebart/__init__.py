"""Sentence ordering with RE-BART, and the replication of its paper."""
# ruff: noqa: F401

from rebart.comparison import Comparison, Difference, compare
from rebart.errors import UserError
from rebart.metrics import Scores, score
from rebart.ordering.interface import Candidate, Orderer, Ordering, load, order

__version__ = "0.3.0.dev0"
