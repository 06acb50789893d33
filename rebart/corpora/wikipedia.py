"""The poster's articles, from WikiExtractor, Parquet or the hub, and their categories."""

import hashlib
import html
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import datasets

from rebart.corpora.official import DropReason, SplitDocument
from rebart.documents import Document
from rebart.errors import UserError, summarize
from rebart.readers.archives import files_in, members
from rebart.readers.rows import json_values, parquet_rows, peek
from rebart.readers.segmentation import CLOSED, split_sentences
from rebart.readers.streams import Input, Line, read_lines

HUB_NAME, HUB_EDITION = "wikimedia/wikipedia", "20231101.en"
FEWEST_SENTENCES = 15
HELD_OUT_ONE_IN = 5
_IS_A = r"\b(is|was) (an?|the) ((?!(of|in|by|for|from|who|that|which) )[^\s,;]+,? ){0,7}?"
_PLACE = (
    "city|town|village|capital|municipality|commune|community|borough|township|hamlet|settlement"
    "|census-designated place"
)
# What may follow a phrase's last word. "A film award" and "a town hall" go on with another noun.
_ENDS = r"(?=[.,;]| [(]| (\w+ed|\w+ing|written|made|by|about|that|which|from|in|of|and|on|near)\b)"
# The first that matches an article's first sentence gives its category.
RULES = {
    "wikipedia_people": r"\([^()]*(\b(born|died)\b|\d{3,4}[^()]*[–—-][^()]*\d{3,4})[^()]*\)"
    r"(, [^,]+)?,? (is|was) an? ",
    "wikipedia_film": f"{_IS_A}(film|movie){_ENDS}",
    "wikipedia_cities": f"{_IS_A}({_PLACE}){_ENDS}",
}


def read_wikipedia(
    source: str, limit: int | None
) -> Iterator[tuple[str, SplitDocument | DropReason]]:
    """Each article with a corpus that it goes to, until each corpus has `limit`."""
    counts: Counter[str] = Counter()
    for name, text in _articles(source):
        # A line that does not end as a sentence does is a title, a heading or an item of a list.
        paragraphs = [line for line in map(str.strip, text.splitlines()) if CLOSED.search(line)]
        sentences = tuple(split_sentences("\n".join(paragraphs)))
        if len(sentences) < FEWEST_SENTENCES:
            yield "wikipedia_any", f"fewer than {FEWEST_SENTENCES} sentences"
            continue
        lot = int(hashlib.sha256(name.encode()).hexdigest(), 16) % HELD_OUT_ONE_IN
        for corpus in filter(None, ("wikipedia_any", category(sentences[0]))):
            if counts[corpus] != limit:
                counts[corpus] += 1
                yield corpus, SplitDocument(Document(name, sentences), "train" if lot else "test")
        if all(counts[corpus] == limit for corpus in RULES):
            return


def category(first_sentence: str) -> str | None:
    opening = first_sentence[:600]
    return next((corpus for corpus, rule in RULES.items() if re.search(rule, opening)), None)


def _articles(source: str) -> Iterator[tuple[str, str]]:
    if source == HUB_NAME:
        yield from _hub_articles()
    elif tables := [file for file in files_in(Path(source)) if file.suffix == ".parquet"]:
        for table in tables:
            yield from (_article(*row) for row in parquet_rows(table))
    else:
        for file in members(Path(source)):
            head, lines = peek(read_lines(file), 1)
            if head and head[0][1].startswith("{"):  # WikiExtractor's --json
                yield from (_article(*row) for row in json_values(file, lines))
            else:
                yield from _doc_elements(file, lines)


def _hub_articles() -> Iterator[tuple[str, str]]:
    try:
        rows = datasets.load_dataset(HUB_NAME, HUB_EDITION, split="train", streaming=True)
        yield from (_article(f"{HUB_NAME}, row {n}", row) for n, row in enumerate(rows, start=1))
    except (OSError, ValueError) as error:
        raise UserError(
            f"Cannot load {HUB_NAME} ({summarize(error)}): check the network."
        ) from None


def _article(location: str, row: Any) -> tuple[str, str]:
    if not (isinstance(row, dict) and "id" in row and isinstance(row.get("text"), str)):
        raise UserError(f"{location} is no article: it needs an `id` and a `text`.")
    return str(row["id"]), row["text"]


def _doc_elements(file: Input, lines: Iterable[Line]) -> Iterator[tuple[str, str]]:
    name, body, number = None, list[str](), 0
    for number, line in lines:
        if name is None and (opening := re.match(r'<doc id="(\d+)"', line)):
            name, body = opening[1], []
        elif name is not None and line.strip() == "</doc>":
            yield name, html.unescape("\n".join(body[1:]))  # the first line is the title
            name = None
        elif name is not None:
            body.append(line)
        elif line.strip():
            raise UserError(f"{file.location(number)} is in no <doc>: give WikiExtractor's output.")
    if name is not None:
        raise UserError(f"{file.location(number)} breaks off inside a <doc>: extract it again.")
