"""`rebart compare`: the difference between two files of predictions, as text."""

from rebart.comparison import Comparison
from rebart.metrics import RATIOS


def describe_comparison(comparison: Comparison) -> str:
    lines = [f"A minus B on the {comparison.documents:,} documents that both have"]
    for name, unpaired in {"A": comparison.only_a, "B": comparison.only_b}.items():
        if unpaired:
            lines.append(f"Left out: {unpaired:,} that only {name} has")
    lines.append(f"{'':<12}{'difference':>10}  95% interval")
    for metric in RATIOS:
        gap = getattr(comparison, metric)
        lines.append(f"{metric:<12}{gap.difference:>+10.4f}  {gap.low:+.4f} to {gap.high:+.4f}")
    return "\n".join(lines)
