"""What `best` should be: a beam, a vote over shuffles, or the text's likelihood at some weight.

    python benchmarks/reranking.py DATA MODEL

MODEL is the folder of a model that has the text target.
"""

import sys
from functools import partial
from pathlib import Path

from reporting import markdown_table, measured_on
from validation import likeliest, queries_of, short_puzzles

from rebart.analysis.statistics import estimate, paired_difference
from rebart.models.beam import beam_search
from rebart.models.loading import load_folder
from rebart.models.reranking import rerank_by_text
from rebart.models.search import BEAM_WIDTH, SHUFFLES
from rebart.report.numbers import format_number

# The beam's width, the shuffles that vote, and the text's weight.
DECODINGS = [
    (1, 1, 0),
    (BEAM_WIDTH, 1, 0),
    *((BEAM_WIDTH, 1, weight) for weight in (0.5, 1, 2)),
    (BEAM_WIDTH, SHUFFLES, 0),
    (BEAM_WIDTH, SHUFFLES, 1),
]


def main(data: Path, folder: Path) -> None:
    model, puzzles, found = load_folder(folder), short_puzzles(data), []
    for width, shuffles, weight in DECODINGS:
        rerank = partial(rerank_by_text, weight=weight) if weight else None
        beams = beam_search(model, queries_of(puzzles), width, shuffles, rerank)
        found.append(likeliest(puzzles, beams))
    rows = [
        dict(zip(("Beam", "Shuffles", "Text's weight"), map(str, decoding), strict=True))
        | {
            "PMR": format_number(estimate(predicted, "pmr")),
            "Minus greedy": format_number(paired_difference(predicted, found[0], "pmr"), "+.1%"),
        }
        for decoding, predicted in zip(DECODINGS, found, strict=True)
    ]
    print(markdown_table(rows))
    print(f"{len(puzzles):,} validation documents. {measured_on(model.hardware)}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
