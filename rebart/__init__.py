"""Sentence ordering with RE-BART, and the replication of its paper."""
# ruff: noqa: F401

from rebart.errors import UserError
from rebart.inputs import load_corpus, shuffle
from rebart.metrics import Scores
from rebart.ordering.interface import Candidate, Orderer, Ordering, load, order
from rebart.readers.segmentation import split_sentences
from rebart.scoring import Comparison, Difference, compare, score

__version__ = "0.3.0.dev0"
