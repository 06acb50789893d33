"""What `best` should be: a beam, a vote over shuffles, or the text's likelihood at some weight.

    python benchmarks/reranking.py DATA MODEL > book/guide/measured/reranking.md

MODEL is the folder of a model that has the text target.
"""

import sys
from functools import partial
from pathlib import Path
from typing import NamedTuple

from reporting import markdown_table, measured_on
from validation import likeliest, queries_of, short_puzzles

from rebart.analysis.statistics import estimate, paired_difference
from rebart.data.documents import Puzzle
from rebart.experiments.records import Prediction
from rebart.models.beam import beam_search
from rebart.models.loading import load_folder
from rebart.models.network import ReBart
from rebart.models.reranking import rerank_by_text
from rebart.models.search import BEAM_WIDTH, SHUFFLES
from rebart.report.numbers import format_number


class Decoder(NamedTuple):
    width: int
    shuffles: int
    text_weight: float

    def predict(self, model: ReBart, puzzles: list[Puzzle]) -> list[Prediction]:
        rerank = partial(rerank_by_text, weight=self.text_weight) if self.text_weight else None
        beams = beam_search(model, queries_of(puzzles), self.width, self.shuffles, rerank)
        return likeliest(puzzles, beams)


GREEDY = Decoder(1, 1, 0)
DECODERS = [
    GREEDY,
    *(Decoder(BEAM_WIDTH, 1, weight) for weight in (0, 0.5, 1, 2, 4)),
    *(Decoder(BEAM_WIDTH, SHUFFLES, weight) for weight in (0, 1)),
]


def report(model: ReBart, found: dict[Decoder, list[Prediction]]) -> None:
    rows = [
        dict(zip(("Beam", "Shuffles", "Text's weight"), map(str, decoder), strict=True))
        | {
            "PMR": format_number(estimate(predicted, "pmr")),
            "Minus greedy": format_number(
                paired_difference(predicted, found[GREEDY], "pmr"), "+.1%"
            ),
        }
        for decoder, predicted in found.items()
    ]
    print(markdown_table(rows))
    print(f"{len(found[GREEDY]):,} validation documents. {measured_on(model.hardware)}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    puzzles, model = short_puzzles(Path(sys.argv[1])), load_folder(Path(sys.argv[2]))
    report(model, {decoder: decoder.predict(model, puzzles) for decoder in DECODERS})
