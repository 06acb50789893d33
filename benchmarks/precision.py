"""What bf16 and int8 cost in accuracy: the released model, decoding in each precision.

python benchmarks/precision.py DATA > book/development/measured/precision.md
"""

import sys
from pathlib import Path

from processes import new_process
from reporting import CPU, markdown_table, measured_on
from validation import predictions_of, puzzles_of

from rebart.analysis.estimates import estimate, paired_difference
from rebart.documents import Puzzle
from rebart.experiments.records import Prediction
from rebart.ordering.folders import load_folder
from rebart.ordering.search import Search
from rebart.progress import say
from rebart.report.numbers import format_number
from rebart.resources import RELEASED_MODEL
from rebart.runtime.options import Precision

DOCUMENTS = {"rocstories": 1000, "sind": 400, "arxiv": 400}
PRECISIONS: tuple[Precision, ...] = ("fp32", "bf16", "int8")


def predict(puzzles: list[Puzzle], precision: Precision) -> list[Prediction]:
    say(f"Ordering in {precision}.")
    search = Search(load_folder(RELEASED_MODEL, "cpu", precision), "fast")
    return predictions_of(search, puzzles)


def main(data: Path) -> None:
    conditions = measured_on(CPU)
    puzzles = [p for corpus, count in DOCUMENTS.items() for p in puzzles_of(data, corpus, count)]
    found = {str(precision): predict(puzzles, precision) for precision in PRECISIONS}
    with new_process(avx2_only=True) as process:
        found["int8, held to AVX2"] = process.submit(predict, puzzles, "int8").result()
    rows = []
    for precision, predicted in found.items():
        same = sum(a == b for a, b in zip(predicted, found["fp32"], strict=True))
        change = paired_difference(predicted, found["fp32"], "pmr")
        row = {
            "Precision": precision,
            "PMR": format_number(estimate(predicted, "pmr")),
            "Minus fp32": format_number(change, "+.1%"),
            "Same order as fp32": f"{same / len(puzzles):.1%}",
        }
        rows.append(row)
    print(markdown_table(rows))
    print(f"{len(puzzles):,} validation documents, with 95% intervals. {conditions}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
