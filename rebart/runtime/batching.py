"""Token budgets: how many documents go through the network in one pass.

A budget changes speed and memory, and not what is computed, so it is no part of a run's settings.
"""

from collections.abc import Callable, Iterator, Sequence, Sized
from dataclasses import dataclass
from typing import TypeVar

from rebart.errors import is_out_of_memory
from rebart.progress import say

T = TypeVar("T")


@dataclass
class TokenBudget:
    """The most source tokens in one pass, padding included."""

    tokens: int

    def batches(self, sources: Sequence[Sized]) -> Iterator[list[int]]:
        """Indices into `sources`, longest first, in as few groups as the budget allows."""
        rows = sorted(range(len(sources)), key=lambda row: -len(sources[row]))
        while rows:
            size = max(1, self.tokens // len(sources[rows[0]]))
            yield rows[:size]
            rows = rows[size:]

    def fit_in_memory(
        self,
        work: Callable[[], T],
        sources: Sequence[Sized],
        undo: Callable[[], None] | None = None,
    ) -> T:
        """Call `work`, which batches `sources`. If memory runs out, halve the budget and retry."""
        while True:
            try:
                return work()
            except Exception as error:
                passes = [rows for rows in self.batches(sources) if len(rows) > 1]
                if not (passes and is_out_of_memory(error)):
                    raise
            if undo:
                undo()
            self.tokens = max(len(rows) * len(sources[rows[0]]) for rows in passes) // 2
            say(f"Memory ran out: going on with {self.tokens:,} tokens a pass.")
