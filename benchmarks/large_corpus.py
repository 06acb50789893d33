"""Peak memory of preparing a corpus of arXiv's size and starting to train on it (Linux).

    python benchmarks/large_corpus.py [DOCUMENTS] > book/guide/measured/large_corpus.md

The model is tiny, so the peak is the libraries' and the data's. It needs 4 GB of temporary disk.
"""

import json
import os
import random
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from reporting import measured_on

from rebart.data.toy import toy_words
from rebart.models.hardware import choose_hardware

PROFILE = """
[recipe]
backbone = "tiny-bart"
[corpora]
arxiv = { epochs = 3, batch_size = 2 }
"""


def write_download(path: Path, documents: int) -> None:
    """Like arXiv's: five or six sentences of 24 words, and a quarter more to be held out."""
    rng, words = random.Random(0), re.findall(r"\w+", toy_words().lower())
    sentences = [" ".join(rng.choices(words, k=24)).capitalize() + "." for _ in range(10_000)]
    with path.open("w") as file:
        for i in range(documents * 5 // 4):
            abstract = " ".join(rng.choices(sentences, k=5 + i % 2))
            file.write(json.dumps({"id": f"1501.{i}", "abstract": abstract}) + "\n")


def train_a_little(folder: Path) -> None:
    """Prepare the download, and stop `rebart run` once its progress bar has counted a step."""
    (folder / "large.toml").write_text(PROFILE)
    command = [sys.executable, "-m", "rebart", "run", "marker-arxiv", "--profile", "large.toml"]
    command += ["--data", ".", "--results", "results"]
    environment = os.environ | {"HF_DATASETS_CACHE": "arrow", "REBART_CACHE": "cache"}
    prepare = [sys.executable, "-m", "rebart", "prepare", "arxiv", "arxiv.json", "--data", "."]
    subprocess.run(prepare, cwd=folder, env=environment, check=True, capture_output=True)
    with subprocess.Popen(
        command, cwd=folder, env=environment, stderr=subprocess.PIPE, text=True
    ) as process:
        said = ""
        while process.stderr and (character := process.stderr.read(1)):
            said += character
            if re.search(r"\| [1-9]\d*/\d+ $", said):
                process.terminate()
                return
    sys.exit(f"Training did not start: {said}")


def main() -> None:
    documents = int(sys.argv[1]) if len(sys.argv) > 1 else 885_000
    with tempfile.TemporaryDirectory() as scratch:
        write_download(Path(scratch) / "arxiv.json", documents)
        started = time.monotonic()
        train_a_little(Path(scratch))
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9
    seconds = time.monotonic() - started
    took = f"{documents:,} training documents take {seconds:.0f} s and {peak:.1f} GB."
    print(took, measured_on(choose_hardware("cpu")))


if __name__ == "__main__":
    main()
