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
from rebart.models.cpu.speculative import speculative_decode
from rebart.models.decoding import greedy_decode
from rebart.models.hardware import choose_hardware
from rebart.models.loading import load_model

DOCUMENTS = 16
WRITERS = {"A token a pass": greedy_decode, "With drafts": speculative_decode}


@torch.no_grad()
def main(data: Path, weights: Path) -> None:
    hardware = choose_hardware("cpu", "int8")
    conditions = measured_on(hardware)
    recipe = fine_tunings(load_profile("cpu"))["text-neurips"].recipe
    model = load_model(recipe, hardware, weights, inference_only=True)
    split = load_corpus("neurips", data)["validation"]
    puzzles = map(shuffle, documents(split, sample_rows(len(split), DOCUMENTS)))
    sources = [model.format.source(puzzle.sentences) for puzzle in puzzles]
    texts, rows = [], []
    encoded = model.encode(sources)
    for name, decode in WRITERS.items():
        decode(model, [model.format.source(["Warm up."])], encoded.select(torch.tensor([0])))
        start = time.perf_counter()
        texts.append(decode(model, sources, encoded))
        speed = sum(map(len, texts[-1])) / (time.perf_counter() - start)
        same = sum(a == b for a, b in zip(texts[0], texts[-1], strict=True))
        rows.append({"Decoder": name, "Tokens/s": f"{speed:.0f}", "Same text": str(same)})
    print(markdown_table(rows))
    print(f"{len(sources)} NeurIPS validation abstracts in one batch, in int8. {conditions}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
