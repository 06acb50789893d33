"""How often the guide's two recipes, for placing a sentence and for finding a stray one, are right.

python benchmarks/sentences.py DATA > book/development/measured/sentences.md
"""

import random
import re
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from validation import puzzles_of

from rebart.documents import arrange
from rebart.report.numbers import format_number
from rebart.resources import project_root
from rebart.statistics import mean_interval

STORIES = 500


def main(data: Path) -> None:
    page = (project_root() / "book" / "guide" / "own_text.md").read_text(encoding="utf-8")
    [code] = re.findall(r"```python\n([^`]*def where_it_belongs[^`]*)```", page)
    guide: dict[str, Any] = {}
    with redirect_stdout(sys.stderr):
        exec(code, guide)

    stories = [arrange(p.sentences, p.gold) for p in puzzles_of(data, "rocstories", STORIES)]
    rng, placed, found = random.Random(0), [], []
    for story, other in zip(stories, [*stories[1:], stories[0]], strict=True):
        i = rng.randrange(len(story))
        placed.append(guide["where_it_belongs"](story[i], story[:i] + story[i + 1 :]) == i)
        i = rng.randrange(len(story) + 1)
        mixed = [*story[:i], rng.choice(other), *story[i:]]
        found.append(guide["which_does_not_belong"](mixed) == i)
    first, second = (format_number(mean_interval(each)) for each in (placed, found))
    print(
        f"On {STORIES} validation stories of ROCStories, the first puts a random sentence back "
        f"in its place in {first} percent of them, where chance is 20. The second finds a random "
        f"sentence of another story in {second} percent, where chance is 17. Brackets are 95% "
        "intervals (`benchmarks/sentences.py`)."
    )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
