"""Sentence ordering with RE-BART, and the replication of its paper."""

from rebart.comparison import Comparison, Difference, compare
from rebart.errors import UserError
from rebart.metrics import Scores, score
from rebart.ordering import Candidate, Orderer, Ordering, load, order

__version__ = "0.1.0"
__all__ = [
    "Candidate",
    "Comparison",
    "Difference",
    "Orderer",
    "Ordering",
    "Scores",
    "UserError",
    "compare",
    "load",
    "order",
    "score",
]
