"""What `rebart score` prints."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict

from rebart.analysis.metrics import RATIOS, Outcome, total


def scores_as_json(outcomes: Mapping[str, Sequence[Outcome]], by_file: bool) -> str:
    """A line for each file."""
    rows = (
        ({"file": name} if by_file else {}) | asdict(total(scored))
        for name, scored in outcomes.items()
    )
    return "\n".join(map(json.dumps, rows))


def scores_as_text(outcomes: Mapping[str, Sequence[Outcome]], by_file: bool) -> str:
    """A line for each metric of one file, or for each file of a folder."""
    from rebart.analysis.intervals import estimate

    if not by_file:
        [scored] = outcomes.values()
        lines = [f"{'documents':<12}{len(scored):>7}  95% interval"]
        for metric in RATIOS:
            mean = estimate(scored, metric)
            lines.append(f"{metric:<12}{mean.value:>7.4f}  {mean.low:.4f} to {mean.high:.4f}")
        return "\n".join(lines)
    table = [["file", "documents", *(f"{metric} [95% interval]" for metric in RATIOS)]]
    for name, scored in outcomes.items():
        means = (estimate(scored, metric) for metric in RATIOS)
        cells = (f"{mean.value:.4f} [{mean.low:.3f}, {mean.high:.3f}]" for mean in means)
        table.append([name, str(len(scored)), *cells])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in table)
