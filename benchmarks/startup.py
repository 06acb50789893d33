"""How long `rebart order` takes on two sentences, beside the imports that it cannot avoid.

python benchmarks/startup.py > book/development/measured/startup.md
"""

import os
import subprocess
import sys
from statistics import median
from tempfile import TemporaryDirectory

ROUNDS = 3
SENTENCES = ["He called a locksmith.", "Omar lost his keys."]
COMMANDS = {
    "`import torch, transformers`": ["-c", "import torch, transformers"],
    "The same, and BART's class": ["-c", "from transformers import BartForConditionalGeneration"],
    "`rebart order`, the first time": ["-m", "rebart", "order", "-"],
    "`rebart order`": ["-m", "rebart", "order", "-"],
    "`rebart.order` in a new Python": ["-c", f"import rebart; rebart.order({SENTENCES})"],
}


def measure(arguments: list[str], cache: str) -> tuple[float, float]:
    """A new process's CPU seconds, and its peak resident memory in GB (on Linux)."""
    command, environment = [sys.executable, *arguments], os.environ | {"HF_ASSETS_CACHE": cache}
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, env=environment
    ) as process:
        assert process.stdin
        process.stdin.write(" ".join(SENTENCES).encode())
        process.stdin.close()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6


def main() -> None:
    rounds = []
    for _ in range(ROUNDS):
        with TemporaryDirectory() as cache:
            rounds.append([measure(arguments, cache) for arguments in COMMANDS.values()])
    by_command = zip(*rounds, strict=True)
    medians = [tuple(map(median, zip(*timings, strict=True))) for timings in by_command]
    rows = [
        {"A new process": name, "CPU seconds": f"{seconds:.1f}"}
        | {"Ratio": f"{seconds / medians[0][0]:.2f}", "GB": f"{memory:.2f}"}
        for name, (seconds, memory) in zip(COMMANDS, medians, strict=True)
    ]
    # Imported last: a child's peak memory would otherwise start from that of this process.
    from reporting import CPU, markdown_table, measured_on

    print(markdown_table(rows))
    print(f"Medians of {ROUNDS} interleaved rounds. {measured_on(CPU)}")


if __name__ == "__main__":
    main()
