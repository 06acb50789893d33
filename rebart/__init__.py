"""Sentence ordering with RE-BART, and the replication of its paper."""

from rebart.analysis.metrics import Scores, score
from rebart.errors import UserError

__version__ = "0.1.0"
__all__ = ["Scores", "UserError", "score"]
