"""Time and memory of the poster's sixteen fits, and of its longest search (Linux).

python benchmarks/poster.py DATA > book/guide/measured/poster.md
"""

import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from reporting import measured_on

from rebart.data.names import CATEGORIES
from rebart.experiments.execution import Machine, execute
from rebart.experiments.plan import poster_run
from rebart.experiments.profiles import load_profile
from rebart.experiments.store import Store
from rebart.models.hardware import choose_hardware
from rebart.poster.sequence_search import by_neighbours

FRAGMENTS = 180  # of the longest article


def main(data: Path, results: Path) -> None:
    store, started = Store(load_profile("cpu"), results), time.perf_counter()
    for category in CATEGORIES:
        execute(poster_run(store.profile, category), store, Machine(data))
    fitted = time.perf_counter()
    by_neighbours(np.random.RandomState(0).randn(FRAGMENTS, FRAGMENTS))
    searched = time.perf_counter()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(
        f"The sixteen fits and all their predictions take {fitted - started:.0f} s and "
        f"{peak:.1f} GB. Ordering {FRAGMENTS} fragments, as the longest article has, takes "
        f"{searched - fitted:.2f} s. {measured_on(choose_hardware('cpu'))}"
    )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
