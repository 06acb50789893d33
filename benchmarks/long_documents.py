"""Where subsets should take over from one pass, and how they should be combined.

    python benchmarks/long_documents.py DATA MODEL > book/guide/measured/long_documents.md

The documents are the first sentences of held-out Wikipedia articles, and of validation plots.
"""

import sys
from pathlib import Path
from typing import NamedTuple

from reporting import markdown_table, measured_on
from validation import as_predictions, puzzles_of

from rebart.analysis.statistics import estimate
from rebart.data.documents import Puzzle
from rebart.models.loading import load_folder
from rebart.models.long_documents import Subsets
from rebart.models.network import ReBart
from rebart.models.search import Search
from rebart.models.settings import UNITS_PER_PASS


class Sample(NamedTuple):
    corpora: tuple[str, ...]
    sentences: int
    documents: int  # of each corpus

    def puzzles(self, data: Path) -> list[Puzzle]:
        return [
            p for c in self.corpora for p in puzzles_of(data, c, self.documents, self.sentences)
        ]


WIKIPEDIA = ("wikipedia_any", "wikipedia_people", "wikipedia_cities")
SAMPLES = {
    **{f"Articles, {n}": Sample(WIKIPEDIA, n, 64) for n in (20, 30, 40)},
    "Articles, 100": Sample(WIKIPEDIA, 100, 32),
    "Plots, 20": Sample(("movie_plots",), 20, 192),
}
# The most units in a subset, the rounds of random subsets, and the sweeps of windows.
DIVISIONS = [(10, 3, 3), (20, 3, 0), (20, 3, 3), (20, 6, 0), (20, 6, 3), (40, 3, 3), (40, 6, 0)]
METHODS = {"One pass": Subsets(above=UNITS_PER_PASS)} | {
    f"Subsets of {size}: {rounds} rounds, {sweeps} sweeps": Subsets(size, size, rounds, sweeps)
    for size, rounds, sweeps in DIVISIONS
}


def tau(model: ReBart, data: Path, sample: str, method: str) -> str:
    subsets = METHODS[method]
    if (SAMPLES[sample].sentences > subsets.above) == (method == "One pass"):
        return "–"
    puzzles = SAMPLES[sample].puzzles(data)
    results = Search(model, "fast", subsets=subsets)([puzzle.sentences for puzzle in puzzles])
    found = estimate(as_predictions(puzzles, (result.order for result in results)), "tau")
    return f"{found.value:.3f} ± {(found.high - found.low) / 2:.3f}"


def report(model: ReBart, data: Path, taus: dict[tuple[str, str], str]) -> None:
    rows = [{"Method": m} | {sample: taus[sample, m] for sample in SAMPLES} for m in METHODS]
    counts = {name: str(len(sample.puzzles(data))) for name, sample in SAMPLES.items()}
    print(markdown_table([*rows, {"Method": "Documents"} | counts]))
    print(measured_on(model.hardware))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    data, model = Path(sys.argv[1]), load_folder(Path(sys.argv[2]))
    report(model, data, {(s, m): tau(model, data, s, m) for s in SAMPLES for m in METHODS})
