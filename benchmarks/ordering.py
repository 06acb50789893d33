"""The released model's speed and scores on a CPU, beside the same weights in CTranslate2.

python benchmarks/ordering.py DATA [--avx2] > book/development/measured/ordering.md
"""

import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path

import torch
from processes import new_process
from reporting import CPU, markdown_table, measured_on
from timing import Work, time_in_turns
from validation import as_predictions, puzzles_of

from rebart.analysis.estimates import estimate
from rebart.corpora.names import CORPORA
from rebart.documents import Puzzle, arrange, chunks
from rebart.method.backbones import load_backbone
from rebart.method.formats import ADDED_TOKENS
from rebart.metrics import repair
from rebart.ordering.folders import WEIGHTS, load_folder, read_card
from rebart.ordering.queries import UNITS_PER_PASS, Quality, Query
from rebart.ordering.search import Search, canonical_order
from rebart.ordering.stock import save_stock_checkpoint
from rebart.progress import say
from rebart.resources import RELEASED_MODEL

DOCUMENTS = {"rocstories": 256, "movie_plots": 32}
ROUNDS = 3  # for the close rivals
CTRANSLATE2_SETTINGS = ((4, True), (16, True), (16, False))  # batch size; a worker a thread?


def ours(quality: Quality) -> Work:
    search = Search(load_folder(RELEASED_MODEL, "cpu", "int8"), quality)
    return lambda puzzles: [
        found.order for found in search([Query(p.sentences, {}) for p in puzzles])
    ]


def convert(scratch: Path) -> None:
    from ctranslate2.converters import TransformersConverter

    save_stock_checkpoint(
        read_card(RELEASED_MODEL).recipe, RELEASED_MODEL / WEIGHTS, scratch / "stock"
    )
    converter = TransformersConverter(str(scratch / "stock"))
    converter.convert(str(scratch / "converted"), quantization="int8")
    # A vocabulary map lets it score the numbers alone, as we do.
    numbers = " ".join(f"Ġ{number}" for number in range(UNITS_PER_PASS))
    (scratch / "converted" / "vmap.txt").write_text(f"\t{numbers}\n", encoding="utf-8")


def ctranslate2(scratch: Path, batch_size: int, in_parallel: bool) -> Work:
    """It gets our tokens, may repeat no number, and is spared the last one, which is forced."""
    from ctranslate2 import Translator

    workers = torch.get_num_threads() if in_parallel else 1
    threads = {"inter_threads": workers, "intra_threads": torch.get_num_threads() // workers}
    translator = Translator(str(scratch / "converted"), compute_type="int8", **threads)
    form = load_backbone(read_card(RELEASED_MODEL).recipe)[1]
    tokenizer = form.tokenizer
    vocabulary = [*tokenizer.convert_ids_to_tokens(range(form.vocab_size)), *ADDED_TOKENS]

    def order(puzzles: Sequence[Puzzle]) -> list[list[int]]:
        shown = [canonical_order(puzzle.sentences) for puzzle in puzzles]
        sources = [
            form.source(arrange(p.sentences, s)) for p, s in zip(puzzles, shown, strict=True)
        ]
        longest_first = sorted(range(len(sources)), key=lambda row: -len(sources[row].input_ids))
        pending = []
        for rows in chunks(longest_first, batch_size):
            pending += translator.translate_batch(
                [[vocabulary[token] for token in sources[row].input_ids] for row in rows],
                target_prefix=[[tokenizer.bos_token]] * len(rows),
                beam_size=1,
                no_repeat_ngram_size=1,
                use_vmap=True,
                max_decoding_length=max(sources[row].num_sentences for row in rows),
                asynchronous=True,
            )
        orders = {}
        for row, result in zip(longest_first, pending, strict=True):
            written = tokenizer.convert_tokens_to_ids(result.result().hypotheses[0])
            orders[row] = arrange(shown[row], repair(sources[row].places(written), len(shown[row])))
        return [orders[row] for row in range(len(puzzles))]

    return order


def main(data: Path, scratch: Path, avx2_only: bool) -> None:
    with new_process() as process:
        process.submit(convert, scratch).result()
    rivals: dict[str, Callable[[], Work]] = {
        f"CTranslate2, batches of {size}{', in parallel' * in_parallel}": partial(
            ctranslate2, scratch, size, in_parallel
        )
        for size, in_parallel in CTRANSLATE2_SETTINGS
    }
    rivals["ours, `fast`"] = partial(ours, "fast")
    search = {"ours, `best`": partial(ours, "best")}
    for corpus, count in DOCUMENTS.items():
        puzzles = puzzles_of(data, corpus, count + count // 8)
        timed, warm_up = puzzles[:count], puzzles[count:]
        timings = time_in_turns(rivals, warm_up, timed, ROUNDS, avx2_only)
        timings |= time_in_turns(search, warm_up, timed, 1, avx2_only)
        peer = min(each.seconds for name, each in timings.items() if "CTranslate2" in name)
        rows = []
        for name, (seconds, _, orders) in timings.items():
            predictions = as_predictions(timed, orders)
            rows.append(
                {
                    f"{CORPORA[corpus]}, {count} documents": name,
                    "Documents/s": f"{count / seconds:.2f}",
                    "Ratio": f"{peer / seconds:.2f}",
                    "PMR": f"{100 * estimate(predictions, 'pmr').value:.1f}",
                    "τ": f"{estimate(predictions, 'tau').value:.3f}",
                }
            )
            say(" | ".join(rows[-1].values()))
        print(markdown_table(rows))
    print(measured_on(CPU, f"CTranslate2 {version('ctranslate2')}"))
    if avx2_only:
        print("Every system was held to AVX2.")


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[2:] not in ([], ["--avx2"]):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder), avx2_only="--avx2" in sys.argv)
