"""The downloads that have an open address. pooch retries, checks, and never leaves half a file."""

import re
from dataclasses import dataclass
from pathlib import Path

import pooch

from rebart.errors import UserError, summarize
from rebart.progress import say

RETRIES = 3
NSEG = "DeepLearnXMU/NSEG/5e6d623e333766e88c15dc6fa7236bac81d987ea"


@dataclass(frozen=True)
class Download:
    address: str  # of the folder
    files: dict[str, str | None]  # each with its SHA-256, if that is known


DOWNLOADS = {
    "neurips": Download(
        f"https://raw.githubusercontent.com/{NSEG}/nips/",
        {
            "train.lower": "d42582368635d0fb423738530c86e7d11e633b191dae5aa380b15e65427124e1",
            "val.lower": "ce8f232bb4a5becfefab728de6b1f8f20a8d1bc19142335c9e55da7344155401",
            "test.lower": "c5dfd0728055e738fab11c7915a3498063b8e7dd67c97ccaf75318937f2fc3a0",
        },
    ),
    "sind": Download(
        "https://visionandlanguage.net/VIST/json_files/story-in-sequence/",
        {"SIS-with-labels.tar.gz": None},
    ),
    "glove": Download(
        "https://nlp.stanford.edu/data/",
        {"glove.6B.zip": "617afb2fe6cbd085c235baf7a465b96f4112bd7f7ccb2b2cbd649fed9cbcf2fb"},
    ),
}
FETCHED_BY_HAND = {
    "aan": "https://github.com/EagleW/ACL_titles_abstracts_dataset",
    "nsf": "https://archive.ics.uci.edu/ml/datasets/NSF+Research+Award+Abstracts+1990-2003",
    "arxiv": "https://www.kaggle.com/datasets/Cornell-University/arxiv",
    "rocstories": "https://cs.rochester.edu/nlp/rocstories, after a form",
    "movie_plots": "https://www.kaggle.com/datasets/jrobischon/wikipedia-movie-plots",
    "wikipedia": "the Hugging Face hub, by giving wikimedia/wikipedia as the SOURCE, or from "
    "WikiExtractor",
}


def locate(corpus: str, source: str | None, data_dir: Path) -> Path:
    """Where a corpus's files are, once downloaded. `source` may be the address of a mirror."""
    if source and not re.match("https?://", source):
        path = Path(source).expanduser()
        if not path.exists():
            raise UserError(f"There is no {path}: give the path of the download.")
        return path
    if corpus not in DOWNLOADS:
        raise UserError(
            f"{corpus} cannot be downloaded for you. Get it from {FETCHED_BY_HAND[corpus]}, "
            f"and run `rebart prepare {corpus} SOURCE` with its path."
        )
    download, folder = DOWNLOADS[corpus], data_dir / ".downloads" / corpus
    pooch.get_logger().setLevel("ERROR")
    for name, checksum in download.files.items():
        if not checksum:  # then nothing tells an earlier download from a bad one
            (folder / name).unlink(missing_ok=True)
        address = f"{(source or download.address).removesuffix(name).rstrip('/')}/"
        store = pooch.create(folder, address, registry=download.files, retry_if_failed=RETRIES)
        if not (folder / name).exists():
            say(f"Downloading {address}{name}")
        try:
            store.fetch(name, downloader=pooch.HTTPDownloader(progressbar=True, chunk_size=2**16))
        except (OSError, ValueError) as error:
            raise UserError(
                f"Cannot download {address}{name} ({summarize(error)[:200]}). Try again, or fetch "
                f"it yourself and run `rebart prepare {corpus} SOURCE` with its path."
            ) from None
    return folder
