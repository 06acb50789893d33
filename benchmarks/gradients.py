"""How far rounding turns the first gradient of each backbone, against fp32.

python benchmarks/gradients.py DATA > book/guide/measured/gradients.md

Without bf16 and VNNI, int8 is other arithmetic: that table is measured/gradients_7_bits.md.
"""

import sys
from dataclasses import replace
from pathlib import Path

import torch
from reporting import markdown_table, measured_on
from torch import Tensor

from rebart.data.corpora import documents, load_corpus
from rebart.data.documents import Puzzle, shuffle
from rebart.experiments.evaluation import sample_rows
from rebart.experiments.profiles import load_profile
from rebart.models.cpu.int8 import PackedLinear
from rebart.models.hardware import choose_hardware
from rebart.models.loading import load_model
from rebart.models.sampler import chunks
from rebart.models.settings import Precision, Recipe

BATCHES, BATCH_SIZE = 3, 4
CASES: list[tuple[str, str, Precision, bool]] = [
    ("BART-large", "both passes", "int8", False),
    ("T5-large", "neither pass (plain bf16)", "bf16", False),
    ("T5-large", "the backward pass", "int8", False),
    ("T5-large", "both passes (not offered)", "int8", True),
]


def gradients(
    puzzles: list[Puzzle], recipe: Recipe, precision: Precision, round_t5: bool = False
) -> Tensor:
    """A row for each batch. `round_t5` treats T5's forward pass as int8 treats BART's."""
    model = load_model(recipe, choose_hardware("cpu", precision)).train()
    for name, layer in model.named_modules():
        if round_t5 and isinstance(layer, PackedLinear):
            layer.int8_forward = ".wo." not in name
    rows = []
    for batch in chunks([model.format.example(puzzle) for puzzle in puzzles], BATCH_SIZE):
        model.zero_grad()
        model(model.collate(batch)).backward()
        found = [weight.grad for weight in model.trainable().values()]
        rows.append(torch.cat([gradient.flatten() for gradient in found if gradient is not None]))
    return torch.stack(rows).double()


def main(data: Path) -> None:
    hardware = choose_hardware("cpu")
    conditions = measured_on(hardware)
    profile = load_profile("cpu")
    bart = profile.recipes["rocstories"]
    t5 = profile.probes["t5"]
    recipes = {
        "BART-large": bart,
        "T5-large": replace(bart, backbone=t5.backbone, revision=t5.revision),
    }
    split = load_corpus("rocstories", data)["validation"]
    puzzles = [shuffle(d) for d in documents(split, sample_rows(len(split), BATCHES * BATCH_SIZE))]
    exact = {name: gradients(puzzles, recipe, "fp32") for name, recipe in recipes.items()}
    rows = []
    for name, rounded, precision, round_t5 in CASES:
        if precision == "bf16" and hardware.precision == "fp32":
            continue
        found = gradients(puzzles, recipes[name], precision, round_t5)
        cosines = torch.cosine_similarity(found, exact[name], dim=1).tolist()
        shown = ", ".join(f"{cosine:.3f}" for cosine in cosines)
        rows.append({"Backbone": name, "Rounded": rounded, "Cosine with fp32's gradient": shown})
    print(markdown_table(rows))
    print(f"{BATCHES} batches of {BATCH_SIZE} validation stories, before any step. {conditions}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
