"""Reading the file that `rebart score` is given: JSON lines, gzipped or not."""

import gzip
import json
import sys
import zlib
from pathlib import Path

from rebart.analysis.metrics import Outcome, judge
from rebart.errors import UserError, summarize

GZIP_MAGIC = b"\x1f\x8b"


def judge_file(path: Path, field: str = "predicted") -> list[Outcome]:
    """The outcome of each line's `field` against its `gold`. The path `-` is standard input."""
    name = "standard input" if str(path) == "-" else str(path)
    outcomes = []
    for number, line in enumerate(_read_text(path, name).split("\n"), start=1):
        if line.strip():
            place = f"{name}, line {number}"
            try:
                row = json.loads(line)
                outcomes.append(judge(row["gold"], row[field], place))
            except (ValueError, KeyError, TypeError, RecursionError):
                example = json.dumps({"gold": [1, 0], field: [1, 0]})
                raise UserError(f"{place}: each line must be JSON like {example}.") from None
    if not outcomes:
        raise UserError(f"{name} holds no prediction: write one JSON object a line into it.")
    return outcomes


def _read_text(path: Path, name: str) -> str:
    try:
        content = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
        if content.startswith(GZIP_MAGIC):
            content = gzip.decompress(content)
        return content.decode(json.detect_encoding(content))
    except (OSError, EOFError, UnicodeError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or summarize(error)
        raise UserError(f"Cannot read {name} ({cause}): give a file of JSON lines.") from None
