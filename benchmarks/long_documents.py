"""Where subsets should take over from one pass, and how they should be combined.

    python benchmarks/long_documents.py DATA MODEL

The documents are the first sentences of held-out Wikipedia articles.
"""

import sys
from pathlib import Path

from reporting import markdown_table, measured_on
from validation import as_predictions, puzzles_of

from rebart.analysis.statistics import estimate
from rebart.data.documents import Puzzle
from rebart.models.loading import load_folder
from rebart.models.long_documents import Subsets
from rebart.models.network import ReBart
from rebart.models.search import Search
from rebart.models.settings import UNITS_PER_PASS

SAMPLES = {20: 48, 30: 48, 40: 48, 100: 20}  # documents of each corpus, by their sentences
CORPORA = ("wikipedia_any", "wikipedia_people", "wikipedia_cities")
METHODS = {
    "One pass": Subsets(above=UNITS_PER_PASS),
    **{
        f"{size} units, {rounds} rounds, {sweeps} sweeps": Subsets(size, size, rounds, sweeps)
        for size, rounds, sweeps in [(10, 3, 3), (20, 3, 0), (20, 3, 3), (20, 6, 1), (40, 3, 3)]
    },
}
BATCH_TOKENS_ON_GPU = 131_072


def tau(model: ReBart, puzzles: list[Puzzle], subsets: Subsets) -> str:
    results = Search(model, "fast", subsets=subsets)([puzzle.sentences for puzzle in puzzles])
    found = estimate(as_predictions(puzzles, (result.order for result in results)), "tau")
    return f"{found.value:.2f} ± {(found.high - found.low) / 2:.2f}"


def main(data: Path, folder: Path) -> None:
    model, rows = load_folder(folder), {method: {"Method": method} for method in METHODS}
    if model.hardware.device.type == "cuda":
        model.runtime.decoding.tokens = BATCH_TOKENS_ON_GPU
    counts = []
    for length, sample in SAMPLES.items():
        puzzles = [p for corpus in CORPORA for p in puzzles_of(data, corpus, sample, length)]
        counts.append(str(len(puzzles)))
        for method, subsets in METHODS.items():
            applies = (length > subsets.above) != (method == "One pass")
            rows[method][f"τ at {length}"] = tau(model, puzzles, subsets) if applies else "–"
    print(markdown_table(list(rows.values())))
    print(f"{', '.join(counts)} validation documents. {measured_on(model.hardware)}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
