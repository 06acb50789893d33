"""Where subsets should take over from one pass, and how they should be combined.

    python benchmarks/long_documents.py takeover DATA MODEL > book/development/measured/takeover.md
    python benchmarks/long_documents.py subsets DATA MODEL > book/development/measured/subsets.md

The documents are the first sentences of held-out Wikipedia articles.
"""

import sys
from pathlib import Path

from reporting import markdown_table, measured_on
from validation import predictions_of, puzzles_of

from rebart.analysis.estimates import estimate, paired_difference
from rebart.documents import Puzzle
from rebart.experiments.records import Prediction
from rebart.ordering.folders import load_folder
from rebart.ordering.long_documents import Subsets
from rebart.ordering.search import Search
from rebart.report.numbers import format_number
from rebart.runtime.model import Model

CORPORA = ("wikipedia_any", "wikipedia_people", "wikipedia_cities")
SAMPLE = 32  # of each
# The most units in a subset, the rounds of random subsets, and the sweeps of windows.
DIVISIONS = [(10, 3, 3), (20, 3, 0), (20, 3, 3), (20, 6, 0), (20, 6, 3), (40, 3, 3), (40, 6, 0)]


def articles(data: Path, sentences: int) -> list[Puzzle]:
    return [puzzle for corpus in CORPORA for puzzle in puzzles_of(data, corpus, SAMPLE, sentences)]


def predict(model: Model, puzzles: list[Puzzle], subsets: Subsets) -> list[Prediction]:
    return predictions_of(Search(model, "fast", subsets=subsets), puzzles)


def takeover(model: Model, data: Path) -> list[dict[str, str]]:
    rows = []
    for sentences in (30, 40):
        puzzles = articles(data, sentences)
        whole = predict(model, puzzles, Subsets(above=sentences))
        divided = predict(model, puzzles, Subsets(above=sentences - 1))
        rows.append(
            {
                "Sentences": str(sentences),
                "τ in one pass": f"{estimate(whole, 'tau').value:.3f}",
                "τ in subsets": f"{estimate(divided, 'tau').value:.3f}",
                "Gain": format_number(paired_difference(divided, whole, "tau"), "+.3f"),
                "Articles": str(len(puzzles)),
            }
        )
    return rows


def subsets(model: Model, data: Path) -> list[dict[str, str]]:
    puzzles, rows = articles(data, 100), []
    for size, rounds, sweeps in DIVISIONS:
        tau = estimate(predict(model, puzzles, Subsets(size, size, rounds, sweeps)), "tau")
        rows.append(
            {"Subset's size": str(size), "Rounds": str(rounds), "Sweeps": str(sweeps)}
            | {"τ at 100 sentences": f"{tau.value:.3f} ± {(tau.high - tau.low) / 2:.3f}"}
        )
    return rows


if __name__ == "__main__":
    tables = {"takeover": takeover, "subsets": subsets}
    if len(sys.argv) != 4 or sys.argv[1] not in tables:
        sys.exit(__doc__)
    model = load_folder(Path(sys.argv[3]))
    print(markdown_table(tables[sys.argv[1]](model, Path(sys.argv[2]))))
    print(measured_on(model.hardware))
