"""What drafts save a text-to-text model: the same documents, written with them and without.

    python benchmarks/drafts.py DATA WEIGHTS > book/guide/measured/drafts.md

WEIGHTS is the weights.safetensors that the cpu profile's text-neurips leaves in the cache.
"""

import sys
import time
from pathlib import Path

import torch
from reporting import markdown_table, measured_on

from rebart.data.corpora import documents, load_corpus
from rebart.data.documents import shuffle
from rebart.experiments.evaluation import sample_rows
from rebart.experiments.plan import fine_tunings
from rebart.experiments.profiles import load_profile
from rebart.models.checkpoints import load_weights
from rebart.models.decoding import ready, write_stepwise
from rebart.models.drafting import write_with_drafts
from rebart.models.hardware import choose_hardware
from rebart.models.network import ReBart

DOCUMENTS = 16
WRITERS = {"A token a pass": write_stepwise, "With drafts": write_with_drafts}


@torch.no_grad()
def main(data: Path, weights: Path) -> None:
    hardware = choose_hardware("cpu", "int8")
    conditions = measured_on(hardware)
    model = ReBart(fine_tunings(load_profile("cpu"))["text-neurips"].recipe, hardware)
    load_weights(weights, model)
    model.finish()
    split = load_corpus("neurips", data)["validation"]
    puzzles = map(shuffle, documents(split, sample_rows(len(split), DOCUMENTS)))
    sources = [model.format.source(puzzle.sentences) for puzzle in puzzles]
    texts, rows = [], []
    with ready(model):
        states, mask = model.encode(sources)
        for name, write in WRITERS.items():
            write(model, [model.format.source(["Warm up."])], states[:1], mask[:1])
            start = time.perf_counter()
            texts.append(write(model, sources, states, mask))
            speed = sum(map(len, texts[-1])) / (time.perf_counter() - start)
            same = sum(a == b for a, b in zip(texts[0], texts[-1], strict=True))
            rows.append({"Decoder": name, "Tokens/s": f"{speed:.0f}", "Same text": str(same)})
    print(markdown_table(rows))
    print(f"{len(sources)} NeurIPS validation abstracts in one batch, in int8. {conditions}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
