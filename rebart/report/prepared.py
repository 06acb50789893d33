"""What `rebart prepare` prints: a corpus's counts beside the paper's Table 1."""

from contextlib import suppress
from pathlib import Path

from rebart.analysis.published import published_by_corpus
from rebart.data.corpora import fingerprint, load_corpus
from rebart.data.names import CORPORA, splits_of
from rebart.data.preparation import Tally
from rebart.experiments.profiles import load_profile
from rebart.experiments.records import fingerprints
from rebart.experiments.store import DamagedRecord, Store


def describe_prepared(corpus: str, tally: Tally, data_dir: Path) -> str:
    lines = [
        f"{data_dir / corpus}",
        f"{'split':<12}{'documents':>10}{'published':>11}  fingerprint",
    ]
    splits, books = load_corpus(corpus, data_dir), _books_fingerprints(corpus)
    for split in splits_of(corpus):
        text, theirs = fingerprint(splits[split]), "-"
        if corpus in CORPORA:
            column = "dev" if split == "validation" else split
            theirs = f"{published_by_corpus('table1').loc[corpus, column]:,}"
        same = "the book's" if books.get((corpus, split)) == text else "not the book's"
        lines.append(f"{split:<12}{tally.kept[split]:>10,}{theirs:>11}  {text}, {same}")
    lines += [f"dropped {count:,}: {reason}" for reason, count in tally.dropped.most_common()]
    if corpus == "sind":
        lines.append("Table 1 misprints SIND's sizes: they are 40,155, 4,990 and 5,055.")
    return "\n".join(lines)


def _books_fingerprints(corpus: str) -> dict[tuple[str, str], str]:
    with suppress(DamagedRecord):
        name = f"census-{corpus}" if corpus in CORPORA else f"poster-{corpus}"
        if record := Store(load_profile("cpu")).read(name):
            return fingerprints(record)
    return {}
