"""`rebart prepare`: making corpora, and comparing them with Table 1 and with the book's."""

from contextlib import suppress
from pathlib import Path

from rebart.analysis.published import published_by_corpus
from rebart.data.corpora import fingerprint, load_split
from rebart.data.names import CORPORA, TITLES, splits_of
from rebart.data.preparation import Counts, prepare, prepare_glove
from rebart.data.user_files import ReadOptions
from rebart.experiments.profiles import load_profile
from rebart.experiments.store import DamagedRecord, Store


def prepare_and_describe(
    corpus: str,
    source: str | None,
    data_dir: Path,
    replace: bool,
    limit: int | None,
    read_options: ReadOptions,
) -> str:
    if corpus == "glove":
        return "\n".join(map(str, prepare_glove(source, data_dir, replace)))
    prepared = prepare(corpus, source, data_dir, replace, limit, read_options)
    return "\n\n".join(_describe(name, counts, data_dir) for name, counts in prepared.items())


def _describe(corpus: str, counts: Counts, data_dir: Path) -> str:
    lines = [
        f"{data_dir / corpus}",
        f"{'split':<12}{'documents':>10}{'published':>11}  fingerprint",
    ]
    books = _books_fingerprints(corpus)
    for split in splits_of(corpus):
        published, ours = "-", "none, so nothing can be trained on this corpus"
        if corpus in CORPORA:
            column = "dev" if split == "validation" else split
            published = f"{published_by_corpus('table1').loc[corpus, column]:,}"
        if counts.kept[split]:
            ours = fingerprint(load_split(corpus, split, data_dir))
            if corpus in TITLES:
                ours += ", the book's" if books.get((corpus, split)) == ours else ", not the book's"
        lines.append(f"{split:<12}{counts.kept[split]:>10,}{published:>11}  {ours}")
    lines += [f"dropped {count:,}: {reason}" for reason, count in counts.dropped.most_common()]
    if corpus == "sind":
        lines.append("Table 1 misprints SIND's sizes: they are 40,155, 4,990 and 5,055.")
    return "\n".join(lines)


def _books_fingerprints(corpus: str) -> dict[tuple[str, str], str]:
    with suppress(DamagedRecord):
        name = f"census-{corpus}" if corpus in CORPORA else f"poster-{corpus}"
        if record := Store(load_profile("cpu")).read(name):
            return record.split_fingerprints
    return {}
