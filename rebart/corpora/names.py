"""The names of corpora: the paper's seven, the poster's four, and what a user may call one."""

import re

from rebart.errors import UserError

CORPORA = {
    "neurips": "NeurIPS",
    "aan": "AAN",
    "nsf": "NSF",
    "arxiv": "arXiv",
    "rocstories": "ROCStories",
    "sind": "SIND",
    "movie_plots": "Movie Plots",
}
CATEGORIES = {
    "wikipedia_film": "Film",
    "wikipedia_people": "People",
    "wikipedia_cities": "Cities",
    "wikipedia_any": "Any",
}
TITLES = CORPORA | {name: f"Wikipedia, {title.lower()}" for name, title in CATEGORIES.items()}
GALLERY = "gallery"  # the built-in documents that the book shows
SPLITS = ("train", "validation", "test")
CORPUS_NAME = re.compile(r"(?!mixture$|gallery$|(.*-)?seed\d+$)[a-z0-9][a-z0-9_-]{0,63}")


def splits_of(corpus: str) -> tuple[str, ...]:
    if corpus == GALLERY:
        return ("test",)
    return ("train", "test") if corpus in CATEGORIES else SPLITS


def title(corpus: str) -> str:
    """What the book calls a corpus. A user's goes by its name."""
    return TITLES.get(corpus, corpus)


def is_corpus_name(name: object) -> bool:
    """A corpus's name becomes part of the names of folders and of runs."""
    return isinstance(name, str) and bool(CORPUS_NAME.fullmatch(name))


def check_corpus(name: object) -> str:
    if not is_corpus_name(name):
        raise UserError(
            f"{name!r} cannot name a corpus: use lower-case letters, digits, _ and -, such as "
            f"recipes, or one of {', '.join(CORPORA)}."
        )
    return str(name)
