"""Users' text on a terminal, which takes control characters for commands."""

import re

UNPRINTABLE = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\ud800-\udfff]")  # a tab is harmless


def printable(line: str) -> str:
    """The line, with control characters and lone surrogates spelt out as in JSON."""
    return UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", line)
