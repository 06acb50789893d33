"""One adapter for the numbers and the text, against an adapter for each.

    python benchmarks/adapters.py DATA BOTH NUMBERS TEXT > book/guide/measured/adapters.md

The three are the folders that `rebart export` writes for the cpu profile's mixtures
trial-both-targets, trial-numbers-target and trial-text-target.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

from reporting import markdown_table, measured_on
from validation import as_predictions, puzzles_of

from rebart.analysis.statistics import estimate, paired_difference
from rebart.data.documents import Query
from rebart.models.beam import Beam, beam_search
from rebart.models.formats import Source
from rebart.models.inference import encode_in_parts
from rebart.models.loading import load_folder
from rebart.models.network import Encoded, ReBart
from rebart.models.reranking import rerank_by_text
from rebart.models.search import BEAM_WIDTH
from rebart.report.numbers import format_number

CORPORA = ("rocstories", "sind", "arxiv", "aan", "neurips")
SAMPLE = 2000  # of each


def main(data: Path, *folders: Path) -> None:
    both, numbers, text = map(load_folder, folders)
    puzzles = [puzzle for corpus in CORPORA for puzzle in puzzles_of(data, corpus, SAMPLE)]
    queries = [Query(puzzle.sentences, {}) for puzzle in puzzles]

    def by_second_adapter(
        _model: ReBart, sources: Sequence[Source], _encoded: Encoded, beams: list[Beam]
    ) -> list[Beam]:
        return rerank_by_text(text, sources, encode_in_parts(text, sources), beams)

    beams = {
        "Numbers alone, greedy": beam_search(numbers, queries, 1),
        "Both targets, greedy": beam_search(both, queries, 1),
        "Numbers, reranked by a second adapter": beam_search(
            numbers, queries, BEAM_WIDTH, rerank=by_second_adapter
        ),
        "Both targets, reranked by itself": beam_search(
            both, queries, BEAM_WIDTH, rerank=rerank_by_text
        ),
    }
    found = {
        system: as_predictions(puzzles, (first.order for first, *_ in each))
        for system, each in beams.items()
    }
    last = list(found.values())[-1]
    rows = [
        {
            "System": system,
            "PMR": format_number(estimate(predicted, "pmr")),
            "Minus the last": format_number(paired_difference(predicted, last, "pmr"), "+.1%"),
        }
        for system, predicted in found.items()
    ]
    print(markdown_table(rows))
    print(f"{len(puzzles):,} validation documents. {measured_on(both.hardware)}")


if __name__ == "__main__":
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
