"""Sentence ordering with RE-BART, and the replication of its paper."""

__version__ = "0.1.0"
