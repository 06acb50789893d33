"""`rebart prepare`: making corpora, and comparing them with Table 1 and with the book's."""

from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rebart.cli.shared import DataOption, reads_documents
from rebart.corpora.data_folder import data_folder
from rebart.corpora.names import CORPORA, TITLES, splits_of
from rebart.experiments.store import books_fingerprints
from rebart.readers.user_files import ReadOptions

NAMES = f"{', '.join(CORPORA)}, wikipedia, glove, or a name for a corpus of your own."


@reads_documents
def prepare(
    corpus: Annotated[str, Argument(help=NAMES)],
    source: Annotated[
        str | None, Argument(help="A file, archive or folder. Some need none.")
    ] = None,
    data: DataOption = None,
    replace: Annotated[bool, Option("--replace", help="Replace an earlier copy.")] = False,
    limit: Annotated[int | None, Option(min=1, help="Articles in each Wikipedia category.")] = None,
    *,
    reading: ReadOptions,
) -> None:
    """Turn an official download, or your own files, into a corpus."""
    from rebart.corpora import preparation

    folder = data_folder(data)
    if corpus == "glove":
        print(*preparation.prepare_glove(source, folder, replace), sep="\n")
        return
    prepared = preparation.prepare(corpus, source, folder, replace, limit, reading).items()
    print(*(_describe(name, c.kept, c.dropped, folder) for name, c in prepared), sep="\n\n")


def _describe(corpus: str, kept: Counter[str], dropped: Counter[str], data_dir: Path) -> str:
    from rebart.corpora.splits import fingerprint, load_split
    from rebart.published import published_sizes

    lines = [
        f"{data_dir / corpus}",
        f"{'split':<12}{'documents':>10}{'published':>11}  fingerprint",
    ]
    books = books_fingerprints(corpus)
    for split in splits_of(corpus):
        published, ours = "-", "none, so nothing can be trained on this corpus"
        if corpus in CORPORA:
            published = f"{published_sizes(corpus)[split]:,}"
        if kept[split]:
            ours = fingerprint(load_split(corpus, split, data_dir))
            if corpus in TITLES:
                ours += ", the book's" if books.get((corpus, split)) == ours else ", not the book's"
        lines.append(f"{split:<12}{kept[split]:>10,}{published:>11}  {ours}")
    lines += [f"dropped {count:,}: {reason}" for reason, count in dropped.most_common()]
    if corpus == "sind":
        lines.append("The published sizes are SIND's own, which Table 1 misprints.")
    return "\n".join(lines)
