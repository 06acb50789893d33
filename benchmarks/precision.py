"""What bf16 and int8 cost in accuracy: one set of weights, decoded in each precision.

    python benchmarks/precision.py DATA WEIGHTS > book/guide/measured/precision.md

WEIGHTS is the weights.safetensors that the cpu profile's marker-rocstories leaves in the cache.
"""

import sys
from pathlib import Path

from reporting import markdown_table, measured_on
from validation import as_predictions, puzzles_of

from rebart.analysis.statistics import estimate, paired_difference
from rebart.data.documents import Puzzle
from rebart.experiments.profiles import load_profile
from rebart.models.hardware import choose_hardware
from rebart.models.inference import predict_orders
from rebart.models.loading import load_model
from rebart.models.settings import Precision
from rebart.report.numbers import format_number

DOCUMENTS = 2000
PRECISIONS: tuple[Precision, ...] = ("fp32", "bf16", "int8")


def orders(puzzles: list[Puzzle], weights: Path, precision: Precision) -> list[list[int]]:
    recipe = load_profile("cpu").recipes["rocstories"]
    model = load_model(recipe, choose_hardware("cpu", precision), weights, inference_only=True)
    sources = [model.format.source(puzzle.sentences) for puzzle in puzzles]
    return [ordered.order for ordered in predict_orders(model, sources)]


def main(data: Path, weights: Path) -> None:
    conditions = measured_on(choose_hardware("cpu"))
    puzzles = puzzles_of(data, "rocstories", DOCUMENTS)
    found = {precision: orders(puzzles, weights, precision) for precision in PRECISIONS}
    predictions = {precision: as_predictions(puzzles, each) for precision, each in found.items()}
    rows = []
    for precision, predicted in predictions.items():
        same = sum(a == b for a, b in zip(found[precision], found["fp32"], strict=True))
        change = paired_difference(predicted, predictions["fp32"], "pmr")
        row = {
            "Precision": precision,
            "PMR": format_number(estimate(predicted, "pmr")),
            "Minus fp32": format_number(change, "+.1%"),
            "Same order as fp32": f"{same / len(puzzles):.1%}",
        }
        rows.append(row)
    print(markdown_table(rows))
    print(f"{len(puzzles):,} validation stories, with 95% intervals. {conditions}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
