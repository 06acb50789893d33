"""The seconds of every command and public function, on a small and a large input from AAN.

python benchmarks/interfaces.py DATA > book/development/measured/interfaces.md
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from reporting import CPU, markdown_table, measured_on

import rebart
from rebart.progress import say

PLAIN, ORDERED, SEARCHED, TRAINED = (10, 10_000), (1, 64), (1, 16), (10, 40)  # documents
# A command reads `true.txt` or `true.jsonl`, `shuffled.jsonl`, or two systems' `a` and `b.jsonl`.
COMMANDS = {
    "order true.txt": ORDERED,
    "order shuffled.jsonl --quality best": ORDERED,
    "order shuffled.jsonl --hold 0": ORDERED,
    "order shuffled.jsonl --top 3": SEARCHED,
    "probability true.jsonl": ORDERED,
    "train true.jsonl --out model": TRAINED,
    "shuffle true.txt": PLAIN,
    "prepare mine true.jsonl --data corpora": PLAIN,
    "score a.jsonl": PLAIN,
    "compare a.jsonl b.jsonl": PLAIN,
    "show a.jsonl --sort worst": PLAIN,
    "export --format transformers --out model": (),
    "runs": (),
    "run marker-aan --profile smoke --results results": (),
    "reproduce --out book": (),
}


def seconds(work: Callable[[Any], object], given: object) -> float:
    started = time.perf_counter()
    work(given)
    return time.perf_counter() - started


def time_command(line: str, documents: list[list[str]]) -> float:
    rows = list(rebart.shuffle(documents))
    files: dict[str, list[Any]] = {
        "true": documents,
        "shuffled": rows,
        "a": [row | {"predicted": row["gold"]} for row in rows],
        "b": [row | {"predicted": sorted(row["gold"])} for row in rows],
    }
    with TemporaryDirectory() as folder, chdir(folder):
        Path("true.txt").write_text("\n\n".join(map(" ".join, documents)), encoding="utf-8")
        for name, values in files.items():
            Path(f"{name}.jsonl").write_text("\n".join(map(json.dumps, values)), encoding="utf-8")
        command = [sys.executable, "-m", "rebart", *line.split()]
        return seconds(partial(subprocess.run, check=True, capture_output=True), command)


def functions() -> dict[str, tuple[Callable[[list[list[str]]], object], tuple[int, ...]]]:
    def answered(documents: list[list[str]]) -> list[dict[str, object]]:
        return [row | {"predicted": sorted(row["gold"])} for row in rebart.shuffle(documents)]

    model = rebart.load()
    rebart.order(["A first call loads the model.", "That is not timed."])
    return {
        "load": (lambda _: rebart.load(), ()),
        "order": (lambda each: [rebart.order(d) for d in each], SEARCHED),
        "order_many": (lambda each: list(model.order_many(each)), ORDERED),
        "top_orders": (lambda each: [model.top_orders(d, 3) for d in each], SEARCHED),
        "log_probability": (lambda each: [model.log_probability(d) for d in each], SEARCHED),
        "log_probabilities": (lambda each: list(model.log_probabilities(each)), ORDERED),
        "split_sentences": (
            lambda each: [rebart.split_sentences(" ".join(d)) for d in each],
            PLAIN,
        ),
        "load_corpus": (lambda _: rebart.load_corpus("aan"), ()),
        "shuffle": (lambda each: list(rebart.shuffle(each)), PLAIN),
        "score": (lambda each: rebart.score(answered(each)), PLAIN),
        "compare": (lambda each: rebart.compare(answered(each), answered(each)), PLAIN),
    }


def main() -> None:
    splits = (rebart.load_corpus("aan", split)["sentences"] for split in ("train", "test"))
    # A text file with a NUL is refused as binary, and a few abstracts have one.
    documents = [each for split in splits for each in split if "\0" not in "".join(each)]

    def row(name: str, timed: Callable[[list[list[str]]], float], sizes: tuple[int, ...]) -> None:
        cells = [f"{timed(documents[:size]):.2f} ({size:,})" for size in sizes]
        small, large = cells or [f"{timed([]):.2f}", ""]
        rows.append({"Seconds (documents)": f"`{name}`", "Small": small, "Large": large})
        say(" | ".join(rows[-1].values()))

    rows: list[dict[str, str]] = []
    for name, (function, sizes) in functions().items():
        row(name, partial(seconds, function), sizes)
    for line, sizes in COMMANDS.items():
        row(f"rebart {line}", partial(time_command, line), sizes)
    print(markdown_table(rows))
    print(
        "Each is timed once. A command includes its start, and a function does not; `score` and "
        f"`compare` include a `shuffle`. {measured_on(CPU)}"
    )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    os.environ["REBART_DATA"] = str(Path(sys.argv[1]).absolute())
    main()
